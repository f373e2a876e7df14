"""Puts the report together, in the order in which it is read."""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from paribus import __version__
from paribus.analysis.audit import differences
from paribus.analysis.columns import Columns
from paribus.analysis.summary import Findings, header_of
from paribus.contract import Status
from paribus.reports import findings as layout
from paribus.reports import wording
from paribus.reports.cases import as_text
from paribus.reports.document import Table, printable
from paribus.reports.files import writing_text
from paribus.reports.html import views
from paribus.reports.html.case_list import case_entries
from paribus.store.reader import RunReader

_FOLDER = Path(__file__).parent


def write_report(
    run: RunReader, folder: Path, columns: Columns, findings: Findings, out: Path
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    script = (_FOLDER / "search.js").read_text(encoding="utf-8")
    page = environment.get_template("report.html.jinja").render(
        name=folder.resolve().name,
        version=__version__,
        style=Markup((_FOLDER / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        findings=findings,
        # A report is sent to others, who need not see where the data lay.
        scope=layout.scope(findings, Path(run.header.data or "").name),
        remarks=list(layout.remarks(findings)),
        verdicts=wording.verdicts(findings),
        differences=list(_differences(findings)),
        difference_figures=list(views.difference_figures(findings)),
        comparisons=list(layout.comparison_tables(findings)),
        coverage=_coverage(columns, findings),
        metrics=list(layout.arm_tables(findings, "Metrics, with 95% intervals", findings.arms)),
        slices=list(layout.breakdown_blocks(findings)),
        figures=[*views.tradeoff_figures(findings), *views.threshold_figures(columns, findings)],
        confusion=list(views.confusion_tables(findings)),
        residue=list(views.residue_tables(findings)),
        grids=list(views.grids(columns, findings)),
        cases=case_entries(run, columns, folder),
    )
    with writing_text(out) as file:
        file.write(page)


def _shown(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _differences(findings: Findings) -> Iterator[Table]:
    arms = {arm.label: arm for arm in header_of(findings).arms}
    if not findings.comparisons:
        return
    baseline, rows = findings.comparisons[0].baseline, []
    for label in (label for label in arms if label != baseline):
        found = differences(arms[baseline], arms[label]) or {"nothing recorded": ("", "")}
        for what, values in found.items():
            rows.append([label, what, *("not set" if v is None else as_text(v) for v in values)])
    yield Table("What differed", ("arm", "in", f"baseline ({baseline})", "this arm"), rows, 4)


def _coverage(columns: Columns, findings: Findings) -> Table:
    rows = []
    for (label, arm), series in zip(findings.arms.items(), columns.planned, strict=True):
        planned = findings.cases * len(series)
        counted = arm.counts[Status.SCORED] + arm.counts[Status.CRASH]
        counts = [*arm.counts.values(), planned - sum(arm.counts.values())]
        share = f"{counted / planned:.1%}" if planned else wording.UNKNOWN
        rows.append([label, share, *(f"{count:,}" for count in counts)])
    statuses = (status.lower().replace("_", " ") for status in Status)
    return Table("Statuses", ("arm", "coverage", *statuses, "not run"), rows)
