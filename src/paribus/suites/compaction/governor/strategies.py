"""The registered strategies. Each names the families of lines that are routine for it.

Patterns match a line's shape, which is in lower case and has 0 for every digit.
"""

import re

# What a logger or a CI service puts before each line.
_PREFIX = (
    rb"(?:\[?0000-00-00[t ][0:.,]++z?\]? ++)?+"
    rb"(?:\[?(?:debug|info)\]?:? ++(?:[\w./-]++:0++:)?+)?+[ \t]*+"
)

# One name, then only sizes and versions: "Verifying x: wrong signature" is not routine.
_ONE_ITEM = rb" ++\S++(?: ++(?:[(\[v]?0\S*+|[kmg]i?b\)?|\.\.\.|over|\(from [^)]*+\)))*+ *+$"

_BUILD = {
    "compiler_command": rb"(?:\[[ 0/%]++\] )?+(?:libtool: \w++: ++"
    rb"|(?:/[\w/]*/)?(?:ba)?sh \S*libtool )"
    rb"|(?:\[[ 0/%]++\] )?+(?:ccache )?(?:/[\w/.-]*/)?+(?:\w++-(?:\w++-)?linux-gnu-)?+"
    rb"(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+|gfortran|nvcc|rustc|javac)(?:-0++)? ++-",
    "build_step": rb"\[[ 0/%]++\] (?:building|compiling|linking|generating|built target) "
    rb"|(?:cc|cxx|ccld|cxxld|ar|gen) {2,}\S++$",
    "compiling": rb"(?:compiling|checking|fresh|documenting) \S++ v0",
    "directory": rb"g?make(?:\[0++\])?: (?:entering|leaving) directory|making \w++ in \S++$",
    "probe": rb"checking .*\.\.\. (?:\(cached\) )?yes$|config\.status: creating "
    rb"|-- (?:looking for \S++(?: - found)?|detecting .*|performing test \w++(?: - success)?)$",
    "download": rb"(?:downloading|downloaded|using cached|collecting|fetching|go: downloading)"
    + _ONE_ITEM
    + rb"|get:0++ |download(?:ing|ed) from \S++ https?://",
    "progress_bar": rb"[^%|]{0,120}+%(?:\|| \|[ 0.]++[kmg]?i?b/s| ?\[[=#>.])|(?:\xe2\x94\x81){5}",
    "transfer": rb"(?:remote: )?(?:counting|compressing|receiving|resolving|unpacking) "
    rb"(?:objects|deltas): ++0++%|progress \(0++\)",
    "satisfied": rb"requirement already satisfied: ",
    "install": rb"(?:\[[ 0/]++\] )?(?:installing|unpacking|setting up|verifying|preparing to unpack"
    rb"|selecting previously unselected package|-- installing:)" + _ONE_ITEM,
    "package": rb"[\w+.-]++ ++(?:x00_00|aarch00|noarch|i000|ppc00le|s000x) ++0"
    rb"|[\w+.~^:-]++(?<=\.x00_00|\.noarch|aarch00|ppc00le)$",
    "file_operation": rb"(?:copying \S++ (?:->|to) \S++|(?:creating|adding|removed|byte-compiling"
    rb"|inflating:|extracting:) '?[\w.-]*+/\S*+(?: to \S++)?) *+$",
}
_TESTS = {
    "passed_test": rb"\S++(?<!:) passed(?: ++\[[ 0]++%\])?$|\[gw0++\] \[[ 0]++%\] passed "
    rb"|[^\s:]++::.* passed ++\[[ 0]++%\]$"
    rb"|test.* \.\.\. ok$|--- pass: |ok 0++ (?!.*# (?:skip|todo))|\xe2\x9c[\x93\x94] "
    rb"|[0/]++ test ++#0++: \S++ \.*+ ++passed |\[ ++ok \] |pass:? ++\S++$",
    "passed_file": rb"(?:\S++ )?\.++ *+\[[ 0]++%\]$",
    "started_test": rb"=== (?:run|pause|cont) |start ++0++: |\[ run ++\] |# subtest: ",
}


class Strategy:
    """Every strategy folds repeats and templates; `families` are what else this one folds."""

    def __init__(self, name: str, families: dict[str, bytes]) -> None:
        self.name, self._has_families = name, bool(families)
        named = (b"(?P<%s>%s)" % (family.encode(), rule) for family, rule in families.items())
        self._pattern = _PREFIX + b"(?:%s)" % b"|".join(named)

    def families_of(self, shapes: list[bytes]) -> list[str | None]:
        if not self._has_families:
            return [None] * len(shapes)
        matches = map(re.compile(self._pattern).match, shapes)  # compiled on use, to start sooner
        return [match and match.lastgroup for match in matches]


REPETITIVE_LOG = Strategy("repetitive_log", {})
BUILD_OUTPUT = Strategy("build_output", _BUILD)
TEST_OUTPUT = Strategy("test_output", _TESTS | _BUILD)  # tests are often built first

TEST_FAMILIES = frozenset(_TESTS)
BUILD_FAMILIES = frozenset(_BUILD)
