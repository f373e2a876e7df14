"""Decides whose fault a failure is, and words it for the row."""

from pathlib import Path

from paribus.arms.outages import as_outage
from paribus.contract import HARNESS_ERROR, ArmFault, Grade, Status, Unavailable
from paribus.text import storable, without_middle

_DETAIL_CHARACTERS = 8000
_PACKAGE = str(Path(__file__).parent.parent)


def crash(reason: str, detail: str) -> Grade:
    return Grade(status=Status.CRASH, reason=reason, detail=_shortened(detail))


def _shortened(detail: str) -> str:
    return storable(without_middle(detail, _DETAIL_CHARACTERS))


def users_traceback(error: BaseException) -> str:
    """A traceback that starts at the first frame that is not ours."""
    import traceback

    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith((_PACKAGE, "<frozen")):
        trace = trace.tb_next
    return "".join(traceback.format_exception(type(error), error, trace or error.__traceback__))


def failure(error: BaseException, arms_own: bool) -> Grade:
    """The grade for an exception, from the arm's own code or else from a suite's."""
    if isinstance(error, ArmFault):
        return crash(error.reason, str(error))
    outage = as_outage(error) if arms_own or isinstance(error, Unavailable) else None
    if outage is not None:
        detail = _shortened(str(outage))
        return Grade(status=Status.SOURCE_UNAVAILABLE, reason=outage.reason, detail=detail)
    if arms_own:
        return crash("exception", users_traceback(error))
    import traceback

    return crash(HARNESS_ERROR, "".join(traceback.format_exception(error)))
