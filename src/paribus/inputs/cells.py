"""The meaning of one cell, whichever format it came from."""

import re
import unicodedata

_FLAG_WORDS = {
    **dict.fromkeys(("1", "yes", "y", "true"), True),
    **dict.fromkeys(("0", "no", "n", "false"), False),
}
# "1,000" may be a thousand, so three zeros are not taken for decimals.
_DECIMAL_FLAG = re.compile(r"([01])(?:\.0+|,00?)?(?:e[-+]?0+)?")


def as_text(value: object) -> str | None:
    """A cell as text, or None if it is empty. A list or an object raises ValueError."""
    if isinstance(value, str):
        return value or None
    if value is None:
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return str(value)
    kind = "an object" if isinstance(value, dict) else "a list"
    raise ValueError(f"expected text, found {kind}")


def as_flag(value: object) -> bool | None:
    """A cell as yes or no, or None if it is neither."""
    if isinstance(value, str):
        word = unicodedata.normalize("NFKC", value).strip().lower()
        flag = _FLAG_WORDS.get(word)
        if flag is None and (decimal := _DECIMAL_FLAG.fullmatch(word)):
            return decimal[1] == "1"
        return flag
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    return None
