"""Reading a table from any supported file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from paribus.errors import InputError
from paribus.inputs import limits
from paribus.inputs.delimited import DelimitedTable
from paribus.inputs.encoding import WINDOWS_1252, detect_encoding
from paribus.inputs.files import read_start
from paribus.inputs.headers import Field, Matcher
from paribus.inputs.json_tables import open_json_table
from paribus.inputs.rows import OnBadRow, Table, no_rows
from paribus.inputs.text import TextFile

__all__ = ["Field", "Table", "read_table"]

_WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# The byte after the magic opens a Thrift header, which tells it from a CSV header "PAR1".
_PARQUET_MAGIC = b"PAR1\x15"


def read_table(
    path: Path,
    fields: Sequence[Field],
    columns: Mapping[str, str] | None = None,
    headerless: Sequence[str] = (),
    on_bad_row: OnBadRow | None = None,
) -> Table:
    """Open a table, whose format is recognised from its content.

    `columns` maps a field to the header or column number that the user chose for it; it is None
    where the user has no way to choose.
    `headerless` names the fields of a file with no header and exactly that many columns.
    The header and the first row are checked here, and later rows as they are read.
    With `on_bad_row`, a row that cannot be read is passed to it and skipped.
    """
    table = _open_table(path, Matcher(fields, columns), headerless)
    errors: list[InputError] = []
    if on_bad_row is not None:
        table.on_bad_row = lambda _, error: errors.append(error)
    if next(iter(table), None) is None:
        raise errors[0] if errors else no_rows(path)
    table.on_bad_row = on_bad_row
    return table


def _open_table(path: Path, matcher: Matcher, headerless: Sequence[str]) -> Table:
    magic = read_start(path, 8)
    if magic.startswith(_WORKBOOK_MAGICS):
        from paribus.inputs.excel import ExcelTable

        return ExcelTable(path, matcher, headerless)
    if magic.startswith(_PARQUET_MAGIC):
        from paribus.inputs.parquet import ParquetTable

        return ParquetTable(path, matcher)
    file = TextFile(path, detect_encoding(path, limits.STREAMED_BYTES))
    table = open_json_table(file, matcher) or DelimitedTable(file, matcher, headerless)
    if file.encoding == WINDOWS_1252:
        table.note("is not UTF-8, so it is read as Windows-1252")
    return table
