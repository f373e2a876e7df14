"""Reads a Dockerfile into its instructions."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec import Struct

# Quoted text and arithmetic are matched only to be passed over.
_HEREDOC = re.compile(
    r"""\$\(\(.*?\)\)|'[^']*'|"(?:\\.|[^"\\])*"|\\.|<<<"""
    r"""|<<(?P<dash>-?)\s*(?P<quote>['"]?)(?P<name>[\w.-]+)(?P=quote)"""
)
_FLAGS = re.compile(r"(?:--\S+\s+)*")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")


class Heredoc(Struct):
    marker: str
    name: str
    expands: bool
    body: str


class Instruction(Struct):
    keyword: str
    flags: list[str]
    rest: str
    heredocs: list[Heredoc]

    def __str__(self) -> str:
        return " ".join([self.keyword, *self.flags, self.rest])


def read_stages(text: str) -> list[list[Instruction]]:
    """What comes before the first FROM, and then each stage."""
    if re.match(r"(#.*\n)*#\s*escape\s*=\s*`", text, re.I):
        raise ValueError("the escape directive is not supported; continue lines with a backslash")
    stages: list[list[Instruction]] = [[]]
    lines = iter(re.split(r"\r?\n" if "\n" in text else "\r", text))
    code = (line for line in lines if line.strip() and not line.lstrip().startswith("#"))
    for line in code:
        while line.rstrip().endswith("\\"):
            line = line.rstrip()[:-1] + next(code, "")
        keyword, rest = [*line.split(None, 1), "", ""][:2]
        flags = "".join(_FLAGS.findall(rest)[:1])
        step = Instruction(keyword.upper(), flags.split(), rest[len(flags) :].strip(), [])
        if step.keyword in ("RUN", "COPY", "ADD"):
            found = (match for match in _HEREDOC.finditer(step.rest) if match["name"])
            step.heredocs = [_read_heredoc(match, lines) for match in found]
        if step.keyword == "FROM":
            stages.append([])
        stages[-1].append(step)
    return stages


def _read_heredoc(start: re.Match[str], lines: Iterator[str]) -> Heredoc:
    body = ""
    for line in lines:
        line = line.lstrip("\t") if start["dash"] else line
        if line == start["name"]:
            return Heredoc(start[0], line, not start["quote"], body)
        body += line + "\n"
    raise ValueError(f"no line ends the heredoc {start[0]}")


def assignments(step: Instruction, known: Mapping[str, str]) -> dict[str, str]:
    words = shlex.split(step.rest)
    if step.keyword == "ENV" and words and "=" not in words[0]:
        words = [f"{words[0]}={' '.join(words[1:])}"]
    pairs = (word.partition("=") for word in words)
    return {name: expand(value, known) for name, _, value in pairs}


def expand(text: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: values.get(found[1] or found[2]) or found[3] or "", text)


def exec_form(text: str) -> list[str] | None:
    with suppress(ValueError, RecursionError):
        words = json.loads(text)
        if words and isinstance(words, list) and all(isinstance(word, str) for word in words):
            return words
    return None
