"""Memories that search: each ranks items by their best passage, and returns them whole."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paribus.encoder import DEFAULT_MODEL, Encoder, Vectors
from paribus.errors import missing_extra
from paribus.memory.protocol import Item

# Short enough for an encoder that reads 256 tokens.
_PASSAGE_WORDS = 120
# The constant of reciprocal rank fusion, at its customary value.
_FUSION = 60


def _passages(item: Item) -> list[str]:
    """A turn or a commit message, or the overlapping pieces of a long one."""
    step, passages = _PASSAGE_WORDS // 2, []
    for text in [turn.text for turn in item.turns] or [item.text]:
        words = text.split()
        starts = range(0, max(1, len(words) - step), step)
        passages += [" ".join(words[start : start + _PASSAGE_WORDS]) for start in starts]
    return passages


class _Search:
    _items: Sequence[Item] = ()

    def _index(self, passages: list[str]) -> None:
        raise NotImplementedError

    def _scores(self, query: str) -> NDArray[Any]:
        raise NotImplementedError

    def ingest(self, items: Sequence[Item]) -> None:
        groups = [_passages(item) for item in items]
        self._items, self._starts = items, np.cumsum([0, *map(len, groups[:-1])])
        if items:
            self._index([passage for group in groups for passage in group])

    def recall(self, query: str, k: int) -> list[Item]:
        if not self._items:
            return []
        best = np.maximum.reduceat(self._scores(query), self._starts)
        return [self._items[at] for at in np.argsort(-best, kind="stable")[:k] if best[at] > 0]


class BM25(_Search):
    """Keyword search, with English stemming and stop words."""

    def __init__(self) -> None:
        try:
            import bm25s
            import Stemmer
        except ImportError:
            raise missing_extra("keyword search", "memory") from None
        self._bm25s, self._stemmer = bm25s, Stemmer.Stemmer("english")

    def _words(self, texts: list[str]) -> Any:
        return self._bm25s.tokenize(
            [text.replace("_", " ") for text in texts],
            stopwords="en",
            stemmer=self._stemmer,
            return_ids=False,
            show_progress=False,
        )

    def _index(self, passages: list[str]) -> None:
        words = self._words(passages)
        self._count, self._known = len(passages), {word for some in words for word in some}
        self._retriever = self._bm25s.BM25()
        if self._known:
            self._retriever.index(words, show_progress=False)

    def _scores(self, query: str) -> NDArray[Any]:
        words = [word for word in self._words([query])[0] if word in self._known]
        return np.asarray(self._retriever.get_scores(words)) if words else np.zeros(self._count)


class StoreEncoder:
    """Remembers the vectors of stored texts, since most of them are in every task's store."""

    def __init__(self, model: str, folder: Path | None) -> None:
        self._encode = Encoder(model, folder, threads=1)
        self._vectors: dict[str, Vectors] = {}

    def stored(self, texts: Sequence[str]) -> Vectors:
        if new := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(new, self._encode(new), strict=True))
        return np.stack([self._vectors[text] for text in texts])

    def query(self, text: str) -> Vectors:
        """Never remembered, as it is timed."""
        vector: Vectors = self._encode([text])[0]
        return vector


shared_encoder = cache(StoreEncoder)


class Embedding(_Search):
    """Search by the cosine of sentence embeddings."""

    def __init__(self, encoder: str = DEFAULT_MODEL, folder: Path | None = None) -> None:
        self._encoder = shared_encoder(encoder, folder)

    def _index(self, passages: list[str]) -> None:
        self._vectors = self._encoder.stored(passages)

    def _scores(self, query: str) -> NDArray[Any]:
        return self._vectors @ self._encoder.query(query)


class Hybrid:
    """`BM25` and `Embedding`, joined by reciprocal rank fusion."""

    def __init__(self, encoder: str = DEFAULT_MODEL, folder: Path | None = None) -> None:
        self._searches = (BM25(), Embedding(encoder, folder))
        self._items: dict[str, Item] = {}

    def ingest(self, items: Sequence[Item]) -> None:
        self._items = {item.id: item for item in items}
        for search in self._searches:
            search.ingest(items)

    def recall(self, query: str, k: int) -> list[Item]:
        scores: dict[str, float] = {}
        for search in self._searches:
            for rank, item in enumerate(search.recall(query, len(self._items)), start=1):
                scores[item.id] = scores.get(item.id, 0.0) + 1 / (_FUSION + rank)
        return [self._items[name] for name in sorted(scores, key=lambda name: -scores[name])[:k]]
