"""The canonical export: a stored format, which never gains a field without a new version."""

from typing import Any, Final, Literal

import msgspec

from paribus.contract import Result, Status

FORMAT: Final = "paribus-canonical"
VERSION: Final = 1


class _Closed(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class CanonicalMetric(_Closed, frozen=True):
    name: str
    unit: Literal["share", "ms", "usd", "number"]
    better: Literal["higher", "lower"]


class CanonicalFigure(_Closed, frozen=True):
    value: float | None
    low: float | None
    high: float | None
    n: int


class CanonicalArm(_Closed, frozen=True):
    label: str
    models: list[str | None]
    counts: dict[Status, int]
    metrics: dict[str, CanonicalFigure]


class CanonicalComparison(_Closed, frozen=True):
    baseline: str
    arm: str
    metric: str
    pairs: int
    clusters: int
    difference: float | None
    low: float | None
    high: float | None
    p_adjusted: float | None
    verdict: Literal["better", "worse", "inconclusive"]


class CanonicalCase(_Closed, frozen=True):
    id: str
    digest: str
    cluster: str | None
    tags: dict[str, str]


class CanonicalRow(_Closed, frozen=True):
    unit_id: str
    arm: str
    model: str | None
    repeat: int
    status: Status
    reason: str | None
    structural_err: float | None
    text_err: float | None
    residue_buckets: dict[str, int]
    witnesses: tuple[str, ...]
    measures: dict[str, Any]
    output_sha256: str | None

    def as_result(self) -> Result:
        shared = self.__struct_fields__[:-1]
        return Result(**{name: getattr(self, name) for name in shared})


class Canonical(_Closed, frozen=True):
    format: Literal["paribus-canonical"]
    version: Literal[1]
    suite: str
    seed: int
    repeats: int
    primary_metric: str
    caveats: tuple[str, ...]
    metrics: list[CanonicalMetric]
    arms: list[CanonicalArm]
    comparisons: list[CanonicalComparison]
    cases: list[CanonicalCase]
    results: list[CanonicalRow]
