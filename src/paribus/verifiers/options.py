"""The options of every suite that uses verifiers."""

from typing import Annotated

from msgspec import Meta, Struct


class VerifierOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    #: Seconds for one mechanical check.
    verify_timeout: Annotated[float, Meta(gt=0, le=120)] = 5.0
    #: The model that `llm_judge` and a rubric's sentences are put to.
    judge: str | None = None
