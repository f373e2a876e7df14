"""What `paribus doctor` found."""

from collections.abc import Iterator

from paribus.diagnosis import Diagnosis
from paribus.reports.document import Block, Table


def diagnosis_document(found: Diagnosis) -> Iterator[Block]:
    groups = {
        "Sandboxes": found.sandboxes,
        "Toolchains": found.toolchains,
        "Agent CLIs": found.agents,
        "Extras": found.extras,
    }
    for title, checks in groups.items():
        rows = [
            (one.name, "yes" if one.ok else "no", "; ".join(filter(None, (one.detail, one.remedy))))
            for one in checks
        ]
        yield Table(title, ("", "", ""), rows, text_columns=3)
