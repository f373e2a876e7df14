"""How long one comparison takes, and how that grows with the size of the documents.

    python benchmarks/document_speed.py ENACTED.xml.gz REVISED.xml.gz

The two files are versions of one act in CLML. By default they are the UK Data Protection Act 2018
from the public test data, which PARIBUS_TEST_DATA may point to.
"""

import copy
import os
import sys
import tempfile
import time
from pathlib import Path

from lxml import etree

from paribus.contract import Case
from paribus.suites.documents.grading import grade_reply
from paribus.suites.documents.reading.formats import read_document
from paribus.suites.documents.reading.sources import read_source

DATA = Path(os.environ.get("PARIBUS_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
DEFAULT_FILES = [
    DATA / "law" / "uk_clml_legalize" / f"sample-dpa-2018-{version}.xml.gz"
    for version in ("enacted", "pit-2023")
]
FACTOR = 10
ROUNDS = 3


def enlarged(path: Path, factor: int) -> bytes:
    """The act with all its contents repeated, each copy with ids and numbers of its own."""
    root = etree.fromstring(read_source(path).data)
    holders = root.iter("{*}Body", "{*}Schedules", "{*}Commentaries", "{*}Metadata")
    for holder in list(holders):
        originals = list(holder)
        for number in range(1, factor):
            for part in map(copy.deepcopy, originals):
                _renumber(part, f"Z{number}")
                holder.append(part)
    return etree.tostring(root, encoding="utf-8")


def _renumber(part: etree._Element, mark: str) -> None:
    for element in part.iter(etree.Element):
        if "id" in element.attrib:
            element.set("id", f"{element.get('id')}-{mark}")
    for element in part.iter("{*}P1", "{*}Part", "{*}Schedule"):
        for label in element.iterchildren("{*}Pnumber", "{*}Number"):
            etree.SubElement(label, "Span").text = mark


def without_headings(path: Path, factor: int) -> bytes:
    """The act as one long text, which leaves no sections to align by."""
    words = " ".join(str(unit.wording) for unit in read_document(path).units).split()
    copies = (
        " ".join(f"{word}{number}" if len(word) > 5 else word for word in words)
        for number in range(factor)
    )
    return " ".join(copies).encode()


def measure(candidate: Path, oracle: Path, comparator: str) -> tuple[float, float, float]:
    """The best CPU and wall seconds to read, align, score and explain, and the error found."""
    truth = {"oracle": str(oracle), "candidate": str(candidate)}
    case = Case("act", {}, truth, {"comparator": comparator})
    times = []
    for _ in range(ROUNDS):
        cpu, wall = time.process_time(), time.perf_counter()
        grade = grade_reply(case, None)
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    error = max(grade.structural_err or 0, grade.text_err or 0)
    return min(cpu for cpu, _ in times), min(wall for _, wall in times), error


def main() -> None:
    files = [Path(argument) for argument in sys.argv[1:]] or DEFAULT_FILES
    if len(files) != 2 or not all(path.is_file() for path in files):
        sys.exit(__doc__)
    print("| Documents | Comparator | MB | Error | CPU s | Wall s | CPU against 1× |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    kinds = [
        ("CLML", "uk", enlarged, ".xml"),
        ("CLML", "generic", enlarged, ".xml"),
        ("Text with no headings", "generic", without_headings, ".txt"),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for title, comparator, make, suffix in kinds:
            first = None
            for factor in (1, FACTOR):
                pair = [Path(folder, f"{side}{suffix}") for side in ("candidate", "oracle")]
                for made, source in zip(pair, files, strict=True):
                    made.write_bytes(make(source, factor))
                sizes = " + ".join(f"{path.stat().st_size / 1e6:.1f}" for path in pair)
                cpu, wall, error = measure(*pair, comparator)
                first = first or cpu
                print(
                    f"| {title}, {factor}× | `{comparator}` | {sizes} | {error:.4f} | {cpu:.2f} "
                    f"| {wall:.2f} | {cpu / first:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
