"""Text as it is compared, so that layout and inline markup make no difference."""

import re
import unicodedata
from itertools import accumulate

#: Stands where inline markup began or ended. An indenter may add or remove white space there,
#: so a seam matches a space as well as none.
SEAM = "\u200b"

_INVISIBLE = re.compile("[\xad\u2060\ufeff]")
_SPACE_BESIDE_PUNCTUATION = re.compile(r" (?:(?!\w)|(?<!\w ))")
_GAP_WITH_SEAM = re.compile(f" *{SEAM}[ {SEAM}]*")

_NUMBERING_WORDS = re.compile(
    r"^(?i:(?:sub)?(?:section|part|chapter|title|division|clause)|sec\.|schedule|article|art\."
    r"|regulation|rule|annex|appendix|book)s?(?![a-z])"
    r"|(?i:luku|osasto|osa|kap\.?|avdelning(?:en)?|peatükk|jagu|(?:all)?jaotis)$"
)
_NUMBERING_MARKS = "§()[].:—–-“”‘’\"'"


def tidy(raw: str) -> str:
    """Collapse white space and drop invisible characters. Seams inside the text are kept."""
    text = " ".join(raw.split()).strip(f" {SEAM}")
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def readable(marked: str) -> str:
    """A text without its seams."""
    return " ".join(marked.replace(SEAM, "").split())


def bare_label(printed: str) -> str:
    """A number without its decoration: "Sec. 4a." and "4 a §" are both "4a"."""
    if printed.isalnum() and len(printed) < 3:
        return printed
    squeezed = "".join(printed.replace(SEAM, "").split()).lstrip(_NUMBERING_MARKS)
    return _NUMBERING_WORDS.sub("", squeezed).strip(_NUMBERING_MARKS)


class Wording:
    """Some text. `key` is the form that is compared: it has spaces only between two words."""

    __slots__ = ("key", "marked")

    def __init__(self, marked: str) -> None:
        self.marked = marked
        self.key = _key(marked)

    def __str__(self) -> str:
        return readable(self.marked)

    @property
    def letters(self) -> str:
        """The text with no spaces at all."""
        return self.key.replace(" ", "")

    def matches(self, other: "Wording") -> bool:
        """Whether the two read the same."""
        if self.key == other.key:
            return True
        return self.letters == other.letters and all(
            _spaces(_key(_GAP_WITH_SEAM.sub("", one.marked))) <= _spaces(two.key)
            for one, two in ((self, other), (other, self))
        )


def same_text(one: str, other: str) -> bool:
    return one == other or Wording(one).matches(Wording(other))


def _key(marked: str) -> str:
    return _SPACE_BESIDE_PUNCTUATION.sub("", " ".join(marked.replace(SEAM, " ").split()))


def _spaces(key: str) -> set[int]:
    """After how many letters each space comes."""
    return set(accumulate(map(len, key.split(" "))))
