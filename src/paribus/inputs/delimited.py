"""CSV, TSV and their relatives."""

import csv
from collections.abc import Iterator, Sequence

from paribus.errors import InputError
from paribus.inputs import limits
from paribus.inputs.dialect import QUOTED_CELL, detect_dialect
from paribus.inputs.grid import GridTable
from paribus.inputs.headers import Matcher
from paribus.inputs.layout import NumberedCells, take_sample
from paribus.inputs.text import TextFile

_FENCE = "```"


class DelimitedTable(GridTable):
    def __init__(self, file: TextFile, matcher: Matcher, headerless: Sequence[str]) -> None:
        super().__init__(file.path, matcher, "line")
        # The csv module has one limit for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
        self._file = file
        self._dialect = detect_dialect(file, matcher)
        if self._dialect.quotes_are_text:
            self.note("its double quotes do not enclose cells, so they are kept as text")
        if self._dialect.space_after_separator:
            self.note("spaces after each separator are skipped, as in the header")
        self._settle_columns(take_sample(self._cells()), headerless)

    def _cells(self) -> Iterator[NumberedCells]:
        lines = self._file.lines()
        skipped = int(self._dialect.has_separator_line)
        if skipped:
            next(lines, None)
        split = self._split_plainly if self._dialect.quotes_are_text else self._split_quoted
        rows = split(lines, skipped)
        return self._unfenced(rows) if self._file.start(8).startswith(_FENCE) else rows

    def _unfenced(self, rows: Iterator[NumberedCells]) -> Iterator[NumberedCells]:
        """A table that was copied from a chat comes in a Markdown code block."""
        self.note("the Markdown fences around the table are skipped")
        return (row for row in rows if not (len(row[1]) == 1 and row[1][0].startswith(_FENCE)))

    def _split_plainly(self, lines: Iterator[str], skipped: int) -> Iterator[NumberedCells]:
        for number, line in enumerate(lines, skipped + 1):
            cells = line.removesuffix("\n").split(self._dialect.separator)
            if self._dialect.space_after_separator:
                cells = [cell.lstrip(" ") for cell in cells]
            if '""' in line:
                cells = [self._unescape(cell, number) for cell in cells]
            yield number, cells

    def _unescape(self, cell: str, number: int) -> str:
        """A file with stray quotes may still hold cells that a spreadsheet quoted properly."""
        if '""' not in cell[1:-1] or not QUOTED_CELL.fullmatch(cell):
            return cell
        self.note("cells in quotes that hold doubled quotes are unquoted all the same", number)
        return cell[1:-1].replace('""', '"')

    def _split_quoted(self, lines: Iterator[str], skipped: int) -> Iterator[NumberedCells]:
        reader = csv.reader(
            lines,
            delimiter=self._dialect.separator,
            skipinitialspace=self._dialect.space_after_separator,
            strict=True,
        )
        number = skipped + 1
        try:
            for cells in reader:
                last = skipped + reader.line_num
                if last > number and self._may_hide_rows(cells):
                    self.note(
                        "a quoted cell spans lines that look like rows; check its quotes", number
                    )
                yield number, cells
                number = last + 1
        except csv.Error as error:
            raise InputError(
                f"{self.place(number)}: a cell opens with a double quote but does not end with "
                'one; close the quote, and write a quote inside quoted text twice ("")'
            ) from error

    def _may_hide_rows(self, cells: list[str]) -> bool:
        """Two stray quotes can join rows into one that is still valid CSV."""
        separator = self._dialect.separator
        lines = separator.join(cells).split("\n")
        return len(cells) > 1 and all(line.count(separator) == len(cells) - 1 for line in lines)
