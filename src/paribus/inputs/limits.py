"""How much the readers take. docs/input-files.md states the same figures."""

from typing import Any

MIB = 1 << 20

STREAMED_BYTES = 4096 * MIB
IN_MEMORY_BYTES = 512 * MIB
UNPACKED_WORKBOOK_BYTES = 2048 * MIB
LINE_CHARACTERS = 32_000_000
NESTING = 100


def size_in_words(size: int) -> str:
    if size >= 1024 * MIB:
        return f"{size / (1024 * MIB):g} GiB"
    return f"{size / MIB:g} MiB"


TOO_DEEP = f"values are nested more than {NESTING} levels deep; flatten them"


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
