"""The public names for packages that add a comparator, and for arms that want their types."""

from paribus.suites.documents.arms import Base
from paribus.suites.documents.comparing.differences import Comparison, Difference
from paribus.suites.documents.reading.formats import read_document
from paribus.suites.documents.scoring import Comparator, NoTruth, Score
from paribus.suites.documents.tree import Document, Node, Unit

__all__ = [
    "Base",
    "Comparator",
    "Comparison",
    "Difference",
    "Document",
    "NoTruth",
    "Node",
    "Score",
    "Unit",
    "read_document",
]
