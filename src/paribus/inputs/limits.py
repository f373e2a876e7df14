"""How much the readers take. docs/input-files.md states the same figures."""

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
