"""The suite's `--option` keys."""

from paribus.suites.repair.settings import Settings

#: These cannot change a result.
UNKEYED = frozenset({"keep", "pull", "validate_runs"})


class Options(Settings, frozen=True, kw_only=True):
    pass
