"""Reading files that no prompt can hold: notes on every part, combined until they fit."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from inglenook.documents.passages import located, place, quoted, spans
from inglenook.documents.records import Document
from inglenook_engine.embedding import split_by_size
from inglenook_engine.errors import InglenookError, PromptTooLongError, UnavailableError
from inglenook_engine.generation import Scope
from inglenook_engine.requests import Request, Sampling, Turn

if TYPE_CHECKING:
    from inglenook_engine.connector import Connector

AT_ONCE = 4
"""The most parts read at once. They share the context, so each gets this fraction of it."""
SMALLEST, LARGEST = 1024, 4096
"""Bounds on the tokens of one part and its note together."""

# The prompt asks a question, since a small model that is told to take notes copies the part.
_NOTE = (
    'This is one part of a longer file:\n\n"""\n{text}\n"""\n\nRequest: {question}\n\n'
    'What does this part say that helps with the request? Answer briefly, or with "Nothing".'
)
_COMBINE = (
    'These are notes on parts of a longer file:\n\n"""\n{text}\n"""\n\nRequest: {question}\n\n'
    "Combine them briefly, keeping every name and number that helps with the request."
)


class Notes(Struct, frozen=True):
    text: str
    parts: int
    cut: int
    """How many notes were cut off by their token limit."""


class PartReader:
    def __init__(
        self,
        connector: "Connector",
        chat: str | None,
        question: str,
        on_progress: Callable[[float], object],
    ) -> None:
        self._connector, self._question, self._on_progress = connector, question, on_progress
        self._like = Request(chat=chat, thinking=False)
        self._size = self._at_once = self._cut = self._asked = self._answered = 0

    async def read(self, documents: Sequence[Document], room: int) -> Notes:
        """Notes of at most `room` tokens. Cancelling its task cancels every request."""
        context = (await self._connector.describe()).context
        self._size = min(max(context // AT_ONCE, SMALLEST), LARGEST, context - 1)
        self._at_once = min(context // self._size, AT_ONCE)
        longest = max(1, min(self._size // 5, room * 3 // 4))
        sampling = Sampling(temperature=0, repeat_penalty=1.1, max_tokens=longest)
        self._like = replace(self._like, sampling=sampling)
        self._size -= longest
        if (free := self._size - await self._count(_NOTE, "")) < 2 * longest:
            raise PromptTooLongError(
                "The question leaves too little room to read the files in parts. "
                "Shorten it, or raise the context."
            )
        # Convert the part's size from tokens to bytes, using a sample of the text.
        sample = documents[0].text[:4000]
        size = free * len(sample.encode()) * 9 // 10 // max(await self._count("{text}", sample), 1)
        parts = await asyncio.to_thread(lambda: list(_parts(documents, max(size, 200))))
        async with Scope() as scope:
            notes = await self._round(_NOTE, parts, scope)
            while len(notes) > 1 and not await self._fit(notes, room):
                groups = list(split_by_size(notes, lambda note: len(note.encode()), size))
                if len(groups) == len(notes):
                    groups = [notes[at : at + 2] for at in range(0, len(notes), 2)]
                notes = await self._round(_COMBINE, [*map(_joined, groups)], scope)
        if self._cut and not notes:
            raise InglenookError(
                "The model used up its room for notes without writing any, perhaps by thinking. "
                "Choose another model."
            )
        return Notes(_joined(notes) or "Nothing in the files bears on this.", len(parts), self._cut)

    async def _round(self, ask: str, texts: list[str], scope: Scope) -> list[str]:
        """Ask the model for a note on each text. Return the notes that are not empty, in order."""
        notes, waiting = [""] * len(texts), iter(enumerate(texts))
        self._asked += len(texts)

        async def work() -> None:
            for at, text in waiting:
                notes[at] = await self._note(ask, text, scope)
                self._answered += 1
                self._on_progress(self._answered / self._asked)

        self._on_progress(self._answered / self._asked)
        # Not `Tasks`: these end with this call, and their errors must reach its caller.
        workers = [asyncio.ensure_future(work()) for _ in range(self._at_once)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
        return [note for note in notes if note]

    async def _note(self, ask: str, text: str, scope: Scope) -> str:
        if ask is _NOTE and await self._count(ask, text) > self._size:
            # This part has more tokens per byte than the sample had, so split it further.
            size = max(len(text.encode()) * 2 // 3, 4)
            halves = [text[start:end] for start, end in spans(text, size)]
            return _joined([await self._note(ask, half, scope) for half in halves])
        async with await self._connector.submit(self._request(ask, text), scope) as generation:
            reply = await generation.result()
        if reply.finish_reason == "cancelled":
            raise UnavailableError("The reading of the files was called off. Try again.")
        self._cut += reply.finish_reason == "length"
        note = reply.text.strip()
        return "" if note.strip(' .*"').lower() == "nothing" else note

    async def _fit(self, notes: list[str], room: int) -> bool:
        text = _joined(notes)
        return len(text) < room * 32 and await self._count("{text}", text) <= room

    async def _count(self, ask: str, text: str) -> int:
        return await self._connector.count_tokens(self._request(ask, text))

    def _request(self, ask: str, text: str) -> Request:
        turn = Turn("user", ask.format(text=text, question=self._question))
        return replace(self._like, messages=(turn,), id=Request().id)


def _parts(documents: Sequence[Document], size: int) -> Iterator[str]:
    """Cut the documents into parts of about `size` bytes. Small files share a part."""
    pieces = (
        f"{place(source)}:\n{quoted(source, document.text)}"
        for document in documents
        for source in located(document, list(spans(document.text, size, by_page=False)))
    )
    return map(_joined, split_by_size(pieces, lambda piece: len(piece.encode()), size))


def _joined(texts: Sequence[str]) -> str:
    return "\n\n".join(filter(None, texts))
