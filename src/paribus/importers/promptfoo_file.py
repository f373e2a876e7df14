"""The part of a promptfoo results file that the importer relies on."""

from typing import Any

from msgspec import Struct, field

from paribus.importers.documents import Amount, Count


class Named(Struct):
    id: str | None = None
    label: str | None = None


class TestCase(Struct):
    description: str | None = None
    vars: dict[str, Any] | None = None
    assertions: list[dict[str, Any]] | None = field(default=None, name="assert")
    metadata: dict[str, Any] | None = None


class Usage(Struct):
    prompt: Count | None = None
    completion: Count | None = None


class Response(Struct, rename="camel"):
    output: Any = None
    error: Any = None
    cached: bool | None = None
    cost: Amount | None = None
    token_usage: Usage | None = None


class Grading(Struct, rename="camel"):
    passed: bool | None = field(default=None, name="pass")
    reason: Any = None
    metadata: dict[str, Any] | None = None
    component_results: list["Grading"] | None = None


class Row(Struct, rename="camel"):
    success: bool
    prompt_idx: int
    test_idx: int
    prompt: Named
    provider: Named
    test_case: TestCase
    score: float | None = None
    named_scores: dict[str, float | None] | None = None
    error: str | None = None
    failure_reason: int | None = None
    response: Response | None = None
    grading_result: Grading | None = None
    latency_ms: Amount | None = None


class Results(Struct):
    results: list[Row]


class Config(Struct):
    tests: Any = None


class Options(Struct):
    repeat: Count | None = None


class ResultsFile(Struct, rename="camel"):
    results: Results
    config: Config = field(default_factory=Config)
    runtime_options: Options | None = None
