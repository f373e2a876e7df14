"""Chooses a strategy from a command line."""

import re
import shlex
from collections.abc import Iterator

from paribus.suites.compaction.governor.strategies import (
    BUILD_OUTPUT,
    REPETITIVE_LOG,
    TEST_OUTPUT,
    Strategy,
)

_WRAPPER = re.compile(
    r"(?:\w+=\S*|sudo|env|time|nice|nohup|timeout \d\S*|npx|bunx|python[\d.]* -m|bundle exec"
    r"|(?:uv|poetry|pipenv|pdm|hatch) run|(?:pnpm|npm|yarn) exec) "
)
_SILENT = re.compile(r"(?:cd|pushd|popd|export|set|source|\.|mkdir|rm|true|\w+=\S*) ")
_TRIMMING = re.compile(r"(?:tail|head|tee|cat) ")
_TASK_RUNNERS = r"g?make|ninja|meson|cargo|go|npm|pnpm|yarn|bun|mvnw?|gradlew?|dotnet|bazel|swift"
# The first that matches decides.
_PROGRAMS = (
    (
        TEST_OUTPUT,
        r"(?:pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|ctest|rspec|phpunit) "
        rf"|node --test |(?:{_TASK_RUNNERS}) (?:\S+ )*?(?:test\S*|nextest|verify) "
        r"|g?make (?:\S+ )*?check |(?:npm|pnpm|yarn|bun) run (?:spec|unit|e2e)\b",
    ),
    (
        BUILD_OUTPUT,
        r"(?:g?make|ninja|meson|cmake|configure|mvnw?|gradlew?|tsc|webpack|rpmbuild|mock|build"
        r"|gcc|g\+\+|cc|c\+\+|clang|clang\+\+|rustc|javac) "
        r"|(?:cargo|go|dotnet|bazel|swift|vite|docker|podman) (?:build|check|clippy|vet|install) "
        r"|(?:npm|pnpm|yarn|bun) (?:run )?(?:build|compile|install|ci|add|i)\b"
        r"|(?:uv )?pip[\d.]* (?:install|wheel|download) |uv (?:sync|build) "
        r"|(?:apt|apt-get|dnf|yum) (?:-\S+ )*(?:install|upgrade|update|builddep) ",
    ),
    (
        REPETITIVE_LOG,
        r"(?:journalctl|dmesg) |(?:docker|podman|kubectl|docker-compose) (?:\S+ )*?logs "
        r"|(?:tail|head|cat|zcat) (?:\S+ )*?(?:\S*\.(?:log|out)(?:\.\d+)?(?:\.gz)?|/var/log/\S+) ",
    ),
)


def strategy_for_command(command: str) -> Strategy | None:
    """None unless every part of the command line is known, since any part may print source."""
    chosen: list[Strategy] = []
    for is_piped, words in _simple_commands(command):
        line = _without_wrappers(words)
        if not line or _SILENT.match(line) or (is_piped and _TRIMMING.match(line)):
            continue
        strategy = next((one for one, programs in _PROGRAMS if re.match(programs, line)), None)
        if strategy is None:
            return None
        chosen.append(strategy)
    return next((strategy for strategy, _ in _PROGRAMS if strategy in chosen), None)


def _simple_commands(command: str) -> Iterator[tuple[bool, list[str]]]:
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        return
    words: list[str] = []
    is_piped = False
    for token in (*tokens, ";"):
        if token in (";", "&&", "||", "&", "|", "|&", "(", ")"):
            yield is_piped, words
            is_piped, words = token in ("|", "|&"), []
        else:
            words.append(re.sub(r"\s", "_", token))


def _without_wrappers(words: list[str]) -> str:
    """The program without its folder, and its arguments, each followed by a space."""
    line = "".join(f"{word} " for word in words)
    while True:
        line = re.sub(r"^[^\s=]*/", "", line)
        wrapper = _WRAPPER.match(line)
        if wrapper is None:
            return line
        line = line[wrapper.end() :]
