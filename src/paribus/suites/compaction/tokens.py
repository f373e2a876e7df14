"""Counts tokens, by estimate or with a real tokenizer."""

import re
from functools import cache
from typing import Any

from paribus.errors import InputError, missing_extra
from paribus.hub import hub_file
from paribus.inputs.paths import user_path
from paribus.suites.compaction.raw_bytes import to_bytes

_TOKEN = re.compile(r"\w+|[^\w\s]")


def estimate_tokens(text: str) -> int:
    """One for each run of word characters, and one for each other character but a space."""
    return _TOKEN.subn("", text)[1]


def count_tokens(text: str, tokenizer: str | None) -> int:
    if tokenizer is None:
        return estimate_tokens(text)
    valid = to_bytes(text).decode(errors="replace")
    return len(_load(tokenizer).encode(valid, add_special_tokens=False).ids)


@cache
def _load(name: str) -> Any:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise missing_extra("counting with a tokenizer", "embedding") from None
    try:
        tokenizer = Tokenizer.from_file(_tokenizer_file(name))
    except Exception as error:  # both libraries raise bare exceptions
        raise InputError(
            f'the tokenizer "{name}" cannot be loaded ({str(error).strip().splitlines()[0]}); name '
            "a tokenizer.json file, its folder, or a Hugging Face model that has one"
        ) from error
    # Either would make a count depend on the model's window and not on the text.
    tokenizer.truncation = tokenizer.padding = None
    return tokenizer.compile()


def _tokenizer_file(name: str) -> str:
    path = user_path(name)
    if path.is_dir():
        return str(path / "tokenizer.json")
    if path.exists() or path.suffix == ".json":
        return str(path)
    return str(hub_file(name, "tokenizer.json"))
