"""Finding the passages that bear on a question, by keywords and, given a model, by meaning."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import islice, zip_longest
from typing import TYPE_CHECKING

from msgspec import Struct

from inglenook.documents import ranking
from inglenook.documents.index import PassageIndex, Passages
from inglenook.documents.passages import located, spans
from inglenook.documents.records import Document, SourcePassage, Way
from inglenook.folders import Folders
from inglenook.models.hub import specs
from inglenook.models.library import Library
from inglenook.models.library_model import LibraryModel
from inglenook_engine.embedding import CHARACTERS_AT_ONCE, split_by_size
from inglenook_engine.errors import InglenookError

if TYPE_CHECKING:
    from inglenook.models.loaded import LoadedModels

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
"""The embedding model that the app offers to download, and prefers when it is present."""
MOST_EMBEDDED = 10_000
"""The most passages to embed (about 2,500 pages). Past this, only keywords are searched."""
WINDOW = 320
"""Passages are embedded in pieces of this many bytes, since one vector for all blurs the facts."""

OnProgress = Callable[[float], object]


class SearchResult(Struct, frozen=True):
    sources: list[SourcePassage]
    """The passages that were found, best first."""
    passages: dict[str, int]
    """How many passages each document has in all."""
    way: Way
    warning: str = ""


def embedder_in(library: Library) -> LibraryModel | None:
    """The preferred embedding model, or else the smallest. Rerankers are ruled out by name."""
    usable = (m for m in library.models.value if m.can_embed and "rerank" not in m.name.lower())
    offered = specs.parse(EMBEDDER)
    return min(usable, key=lambda model: (not model.is_from(offered), model.size), default=None)


class PassageSearch:
    def __init__(self, folders: Folders, models: "LoadedModels") -> None:
        self.index = PassageIndex(folders.cache)
        self._models = models
        self._embedding = asyncio.Lock()

    async def find(
        self,
        question: str,
        documents: Sequence[Document],
        count: int,
        on_progress: OnProgress = lambda _: None,
    ) -> SearchResult:
        """Find the best passages. If none matches, as for "Sum this up", return the first ones."""
        passages = [await self.index.passages(document, on_progress) for document in documents]
        matched = await self.index.match(question, passages)
        best, warning = list(matched), ""
        way: Way = "keywords" if best else "opening"
        if model := embedder_in(self._models.library):
            try:
                vectors = await self.vectors(model, documents, passages, on_progress)
                if question:
                    asked = (await self._embed(model, [question]))[0]
                    best, way = await asyncio.to_thread(rank, vectors, asked, matched), "meaning"
            except InglenookError as error:
                warning = f"Only keywords were used. {error}"
        openings = (key for keys in zip_longest(*passages) for key in keys if key is not None)
        chosen = list(islice(best or openings, count))
        sources = {
            key: source
            for document, each in zip(documents, passages, strict=True)
            for keys in [sorted(each.keys() & chosen)]
            for key, source in zip(keys, located(document, [each[k] for k in keys]), strict=True)
        }
        totals = {d.attachment.document: len(p) for d, p in zip(documents, passages, strict=True)}
        return SearchResult([sources[key] for key in chosen], totals, way, warning)

    async def vectors(
        self,
        model: LibraryModel,
        documents: Sequence[Document],
        passages: Sequence[Passages],
        on_progress: OnProgress,
    ) -> dict[int, bytes]:
        """Return each passage's vectors, computing missing ones and storing them as it goes."""
        if (total := sum(map(len, passages))) > MOST_EMBEDDED:
            raise InglenookError(f"Search by meaning has a limit of {MOST_EMBEDDED:,} passages.")
        name, found, missing = f"{model.name} {model.size} {WINDOW}", dict[int, bytes](), []
        async with self._embedding:  # Two panes may ask about one file.
            for document, each in zip(documents, passages, strict=True):
                found |= await self.index.vectors(each, name)
                missing += [(k, document.text[a:b]) for k, (a, b) in each.items() if k not in found]
            for lot in split_by_size(missing, lambda passage: len(passage[1]), CHARACTERS_AT_ONCE):
                on_progress(len(found) / total)
                pieces = [(k, text[a:b]) for k, text in lot for a, b in spans(text, WINDOW)]
                made = {key: b"" for key, _ in lot}
                vectors = await self._embed(model, [text for _, text in pieces])
                for (key, _), vector in zip(pieces, vectors, strict=True):
                    made[key] += vector
                await self.index.add_vectors(made, name)
                found |= made
        return found

    async def _embed(self, model: LibraryModel, texts: list[str]) -> list[bytes]:
        async with self._models.use(model.name, kind="embedding") as connector:
            return [embedding.vector.tobytes() for embedding in await connector.embed(texts)]


def rank(vectors: dict[int, bytes], question: bytes, matched: dict[int, float]) -> list[int]:
    """The passages' keys, best first. A passage scores as its piece nearest to the question."""
    import numpy as np

    asked, keys = np.frombuffer(question, np.float32), list(vectors)
    pieces = np.frombuffer(b"".join(vectors.values()), np.float32).reshape(-1, len(asked))
    firsts = np.cumsum([0, *(len(blob) // len(question) for blob in vectors.values())])[:-1]
    cosines = np.maximum.reduceat(pieces @ asked, firsts)
    shares = {at: matched[key] for at, key in enumerate(keys) if key in matched}
    return [keys[at] for at in np.argsort(-ranking.fused(cosines, shares), kind="stable")]
