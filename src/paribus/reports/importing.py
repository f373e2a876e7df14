"""What an import made."""

import shlex
from collections.abc import Iterator

from paribus.contract import Status
from paribus.importers.storing import Account
from paribus.reports.document import Block, Paragraph, Table
from paribus.reports.wording import counted


def account_document(account: Account) -> Iterator[Block]:
    sizes = [counted(account.cases, "case"), counted(len(account.arms), "arm")]
    sizes += [counted(len(account.models), "model")] * bool(account.models)
    sizes += [counted(account.repeats, "repeat")] * (account.repeats > 1)
    yield Paragraph(f"Imported {counted(account.rows, 'row')}: {', '.join(sizes)}.", "strong")
    shown = [one for one in Status if any(counts[one] for counts in account.arms.values())]
    rows = [[arm, *(f"{counts[one]:,}" for one in shown)] for arm, counts in account.arms.items()]
    yield Table("", ("arm", *shown), rows)
    yield Paragraph(f"For the verdict: paribus compare {shlex.quote(account.run)}", "quiet")
