"""Makes any text fit to store, and long text or lists fit to show."""

from collections.abc import Sequence


def storable(text: str) -> str:
    """Valid UTF-8: a lone surrogate, as in the name of an undecodable file, becomes its escape."""
    return text.encode(errors="backslashreplace").decode()


def without_middle(text: str, characters: int) -> str:
    if (excess := len(text) - characters) <= 0:
        return text
    half = characters // 2
    return f"{text[:half]}\n[{excess} characters left out]\n{text[-half:]}"


def some_of(names: Sequence[str], shown: int = 3) -> str:
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more > 0 else "")
