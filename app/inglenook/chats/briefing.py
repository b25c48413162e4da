"""Choosing how a chat's files reach the model: whole, as passages, or as notes on their parts."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats import context
from inglenook.chats.context import Count, Selection
from inglenook.chats.records import Activity, ChatSettings, Message
from inglenook.documents import reading
from inglenook.documents.parts import Notes, PartReader
from inglenook.documents.ranking import keywords
from inglenook.documents.records import Attachment, Coverage, Document
from inglenook.documents.search import PassageSearch
from inglenook_engine.requests import MESSAGE_LIMIT, Request, Turn

if TYPE_CHECKING:
    from inglenook_engine.connector import Connector

Load = Callable[[Sequence[Attachment]], Awaitable[list[Document]]]

_WORTH_COUNTING = 3
"""A file's estimated tokens are never this many times too many."""


class Arrangement(Struct, frozen=True):
    branch: list[Message]
    """With the files that fit written into their messages."""
    selection: Selection
    whole: list[Document]
    too_long: list[Attachment]


class Briefing:
    """A file stays in its message, which is never left out, so later turns reuse what was read."""

    def __init__(
        self, branch: Sequence[Message], settings: ChatSettings, size: int, count: Count, load: Load
    ) -> None:
        self._branch, self._settings, self._size = list(branch), settings, size
        self._count, self._load = count, load
        self._budget = context.budget(settings, size)
        self._files: dict[str, list[Attachment]] = {}
        """By their message. A text that is attached again is sent only once."""
        seen: set[str] = set()
        for message in branch:
            if new := [file for file in message.attachments if file.document not in seen]:
                self._files[message.id] = new
                seen.update(file.document for file in new)

    async def arrange(self) -> Arrangement:
        """All the files if they fit. Otherwise, the small ones of the newest messages, in half."""
        files = self._all_files()
        if not files or self._may_fit(files, self._budget):
            arranged = await self._with_whole(files)
            if not files or arranged.selection.tokens <= self._most_for_whole():
                return arranged
        kept, room = list[Attachment](), self._budget // 2
        for together in reversed(self._files.values()):
            small = [file for file in together if file.tokens <= room]
            if small and len(kept) + len(small) < len(files) and self._may_fit(small, room):
                tokens = await self._tokens(reading.with_files("", await self._load(small)))
                if tokens <= room:
                    kept += small
                    room -= tokens
        return await self._with_whole(kept)

    async def compose(
        self,
        connector: "Connector",
        search: PassageSearch,
        chat: str | None,
        active: Callable[[Activity], object],
    ) -> tuple[Selection, Coverage | None]:
        """What to send for the reply that ends the branch, and what that holds of the files."""
        arranged = await self.arrange()
        whole = reading.covered_whole(arranged.whole)
        if not arranged.too_long:
            return arranged.selection, whole if arranged.whole else None
        if self._branch[-1].read_all:
            branch, asking = self._branch, await self._in_parts(connector, chat, active)
        else:
            branch, asking = arranged.branch, await self._in_passages(arranged, search, active)
            found = asking.coverage
            shares, sources = found.shares + whole.shares, found.sources + whole.sources
            asking = replace(asking, coverage=replace(found, shares=shares, sources=sources))
        return await self._select(_asking(branch, asking.text)), asking.coverage

    async def _in_passages(
        self, arranged: Arrangement, search: PassageSearch, active: Callable[[Activity], object]
    ) -> reading.Asking:
        async def fits(text: str) -> bool:
            return (await self._select(_asking(arranged.branch, text))).tokens <= self._budget

        *earlier, query = _questions(self._branch)
        if earlier and len(keywords(query)) < 2:  # Such as "Why?"
            query = f"{earlier[-1]}\n{query}"
        active(Activity("searching"))
        return await reading.with_passages(
            _questions(arranged.branch)[-1],
            query,
            await self._load(arranged.too_long),
            search,
            fits,
            lambda share: active(Activity("searching", share)),
        )

    async def _in_parts(
        self, connector: "Connector", chat: str | None, active: Callable[[Activity], object]
    ) -> reading.Asking:
        question, documents = _questions(self._branch)[-1], await self._load(self._all_files())
        report = self._branch[-1].report
        if report and (before := report.coverage) and before.notes:
            notes = Notes(before.notes, before.parts, before.cut_notes)
        else:
            room = self._budget - await self._tokens(self._settings.system_prompt + question)
            reader = PartReader(connector, chat, question, lambda p: active(Activity("parts", p)))
            notes = await reader.read(documents, room * 3 // 4)
        return reading.with_notes(question, documents, notes)

    async def _with_whole(self, files: list[Attachment]) -> Arrangement:
        branch, whole, chosen = [], [], set(files)
        for message in self._branch:
            if own := [file for file in self._files.get(message.id, ()) if file in chosen]:
                whole += (documents := await self._load(own))
                text = reading.with_files(message.text, documents)
                message = replace(message, text=text, pinned=True)
            branch.append(message)
        others = [file for file in self._all_files() if file not in chosen]
        return Arrangement(branch, await self._select(branch), whole, others)

    def _most_for_whole(self) -> int:
        """What the model has read already is not given up until the reply's room is halved."""
        report = next((m.report for m in reversed(self._branch) if m.report), None)
        shares = report.coverage.shares if report and report.coverage else ()
        read = sum(not share.of_passages for share in shares) == len(self._all_files())
        return (self._budget + self._size) // 2 if read else self._budget

    def _all_files(self) -> list[Attachment]:
        return [file for files in self._files.values() for file in files]

    def _may_fit(self, files: list[Attachment], room: int) -> bool:
        tokens = sum(file.tokens for file in files)
        return tokens <= min(room * _WORTH_COUNTING, MESSAGE_LIMIT // 5)

    async def _select(self, branch: list[Message]) -> Selection:
        return await context.select(branch, self._settings, self._size, self._count)

    async def _tokens(self, text: str) -> int:
        return await self._count(Request(messages=(Turn("user", text),)))


def _questions(branch: Sequence[Message]) -> list[str]:
    return [message.text for message in branch if message.role == "user"] or [""]


def _asking(branch: list[Message], text: str) -> list[Message]:
    last = next((message for message in reversed(branch) if message.role == "user"), None)
    return [replace(message, text=text) if message is last else message for message in branch]
