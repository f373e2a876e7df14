"""A run's rows as Parquet, with a typed column for each tag and measure."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, BinaryIO

import msgspec

from paribus.contract import Result
from paribus.errors import missing_extra

_ROWS_PER_GROUP = 50_000


def write_parquet(results: Callable[[], Iterable[Result]], file: BinaryIO) -> None:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise missing_extra("Writing Parquet", "parquet") from None
    schema = _schema(pyarrow, results())
    texts = {field.name for field in schema if field.type == pyarrow.string()}
    rows = (_flat(result, texts) for result in results())
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def _spread(result: Result) -> dict[str, Any]:
    return {
        f"{field}.{key}": value
        for field in ("tags", "measures")
        for key, value in getattr(result, field).items()
    }


def _schema(arrow: Any, results: Iterable[Result]) -> Any:
    seen: dict[str, set[type]] = defaultdict(set)
    for result in results:
        for name, value in _spread(result).items():
            is_huge = type(value) is int and abs(value) > 2**53
            seen[name] |= set() if value is None else {str if is_huge else type(value)}
    text, number = arrow.string(), arrow.float64()
    typed = {
        "repeat": arrow.int64(),
        "structural_err": number,
        "text_err": number,
        "residue_buckets": arrow.map_(text, arrow.int64()),
        "witnesses": arrow.list_(text),
    }
    plain = [name for name in Result.__struct_fields__ if name not in ("tags", "measures")]
    columns = {name: typed.get(name, text) for name in plain}
    choices = (({bool}, arrow.bool_()), ({int}, arrow.int64()), ({int, float}, number))
    for name, kinds in sorted(seen.items()):
        columns[name] = next((kind for fits, kind in choices if kinds and kinds <= fits), text)
    return arrow.schema(columns)


def _flat(result: Result, texts: set[str]) -> dict[str, Any]:
    """What does not fit one plain type is kept as JSON text."""
    row = msgspec.structs.asdict(result) | _spread(result) | {"status": str(result.status)}
    for name in texts & row.keys():
        if row[name] is not None and not isinstance(row[name], str):
            row[name] = msgspec.json.encode(row[name]).decode()
    return row
