"""Puts a chat's attached files in its prompt: whole, as passages, or as notes on their parts."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.prompt.context_sizes import ContextSizes
from inglenook.chats.prompt.history_cut import CountTokens, History, Selection, prompt_budget
from inglenook.chats.prompt.images import ImagesInPrompt, Sight
from inglenook.chats.prompt.passage_count import most_passages
from inglenook.chats.records import Activity, Message, last_report, plain_steps
from inglenook.documents import prompt_text
from inglenook.documents.part_reader import Notes, PartReader
from inglenook.documents.ranking import keywords
from inglenook.documents.records import Attachment, Coverage, Document
from inglenook.documents.search import PassageSearch
from inglenook_engine.requests import MESSAGE_LIMIT, Request, Turn

if TYPE_CHECKING:
    from inglenook_engine.connector import Connector

LoadDocuments = Callable[[Sequence[Attachment]], Awaitable[list[Document]]]

_MOST_OVERESTIMATE = 3
"""`Attachment.tokens` is an estimate. It never exceeds the true count by more than this factor."""


class FileReader(Struct, frozen=True):
    """What it takes to read files that do not fit: a search, or the model itself."""

    connector: "Connector"
    search: PassageSearch
    on_activity: Callable[[Activity], object]


class Placement(Struct, frozen=True):
    branch: list[Message]
    """The branch, with the text of the `whole` files written into their messages."""
    selection: Selection
    whole: list[Document]
    too_long: list[Attachment]


class FilesInPrompt:
    """A whole file goes in the message that it was attached to, and that message is never cut.

    So the prompt's start stays the same from turn to turn, and the KV cache is reused.
    """

    def __init__(
        self,
        branch: Sequence[Message],
        base: Request,
        context: ContextSizes,
        count: CountTokens,
        load: LoadDocuments,
        sight: Sight,
    ) -> None:
        self._branch, self._base, self._context = list(branch), base, context.most
        self._count, self._load, self._speed = count, load, context.reading_speed
        self._budget = prompt_budget(base, context.most)
        asked = bool(branch) and branch[-1].read_all
        self._files_budget = prompt_budget(
            base, context.for_asked_files if asked else context.for_files
        )
        self._by_message: dict[str, list[Attachment]] = {}
        """A text that is attached more than once is listed only under its first message."""
        seen: set[str] = set()
        for message in branch:
            if new := [
                file
                for file in message.attachments
                if file.characters and file.document not in seen
            ]:
                self._by_message[message.id] = new
                seen.update(file.document for file in new)
        self._files = [file for files in self._by_message.values() for file in files]
        # Scanned pages leave some of the files' room for their labels, and more for any text.
        room = self._files_budget * (2 if self._files else 3) // 4
        self.images = ImagesInPrompt(branch, sight, room)

    async def place_whole(self) -> Placement:
        """Include every file whole if all fit.

        Otherwise include the newest messages' small files, up to half of the prompt budget.
        """
        files = self._files
        if not files or (self._may_fit(files, self._budget) and await self._quick_to_read()):
            placed = await self._with_whole(files)
            if not files or placed.selection.tokens <= self._budget_for_whole():
                return placed
        kept, room = list[Attachment](), self._files_budget // 2
        for together in reversed(self._by_message.values()):
            small = [file for file in together if file.tokens <= room]
            if small and len(kept) + len(small) < len(files) and self._may_fit(small, room):
                tokens = await self._tokens(prompt_text.with_files("", await self._load(small)))
                if tokens <= room:
                    kept += small
                    room -= tokens
        return await self._with_whole(kept)

    async def place_excerpts(
        self, placed: Placement, reader: FileReader
    ) -> tuple[Selection, Coverage]:
        """Add passages of the long files, or notes on all the files, to the last question."""
        if self._branch[-1].read_all:
            asking = await self._as_notes(reader)
            return await self._select(_with_question(self._branch, asking.text)), asking.coverage
        asking = await self._as_passages(placed, reader)
        found, whole = asking.coverage, prompt_text.covered_whole(placed.whole)
        both = replace(
            found, shares=found.shares + whole.shares, sources=found.sources + whole.sources
        )
        return await self._select(_with_question(placed.branch, asking.text)), both

    async def _as_passages(
        self, placed: Placement, reader: FileReader
    ) -> prompt_text.QuestionWithFiles:
        least = placed.selection

        async def fits(text: str, needed: bool) -> bool:
            """Old messages make way for the passages that are needed, and not for any more."""
            nonlocal least
            history = self._history(_with_question(placed.branch, text))
            if needed:
                least = await history.select()
                return least.tokens <= self._budget
            # A reply that is yet to call its tools keeps half of the free room for their results.
            may_call = self._base.tools and not self._branch[-1].calls
            limit = (least.tokens + self._budget) // 2 if may_call else self._budget
            return (await history.cut_at(least.start, bool(least.summarised))).tokens <= limit

        *earlier, query = _questions(self._branch)
        if earlier and len(keywords(query)) < 2:  # "Why?" is searched with the question before it.
            query = f"{earlier[-1]}\n{query}"
        reader.on_activity(Activity("searching"))
        return await prompt_text.with_passages(
            _questions(placed.branch)[-1],
            query,
            await self._load(placed.too_long),
            reader.search,
            most_passages(self._branch, self._speed),
            fits,
            lambda share: reader.on_activity(Activity("searching", share)),
        )

    async def _as_notes(self, reader: FileReader) -> prompt_text.QuestionWithFiles:
        question, documents = _questions(self._branch)[-1], await self._load(self._files)
        report = self._branch[-1].report
        if report and (before := report.coverage) and before.notes:  # The reply is being continued.
            notes = Notes(before.notes, before.parts, before.cut_notes)
        else:
            instructions = "".join(turn.content for turn in self._base.messages)
            room = self._budget - await self._tokens(instructions + question)
            room = min(room, self._files_budget)
            notes = await PartReader(
                reader.connector,
                self._base.chat,
                question,
                lambda share: reader.on_activity(Activity("parts", share)),
            ).read(documents, room * 3 // 4)
        return prompt_text.with_notes(question, documents, notes)

    async def _with_whole(self, files: list[Attachment]) -> Placement:
        branch, whole, chosen = [], [], set(files)
        for message in self._branch:
            if own := [file for file in self._by_message.get(message.id, ()) if file in chosen]:
                whole += (documents := await self._load(own))
                steps = plain_steps(prompt_text.with_files(message.text, documents))
                message = replace(message, steps=steps, pinned=True)
            branch.append(message)
        others = [file for file in self._files if file not in chosen]
        return Placement(branch, await self._select(branch), whole, others)

    def _budget_for_whole(self) -> int:
        """Files that the last reply read whole may also take half of the room kept for a reply.

        Changing to passages would make the model read the whole prompt again.
        """
        return self._budget if self._unread() else (self._budget + self._context) // 2

    def _unread(self) -> list[Attachment]:
        """The files that the last reply's prompt did not hold whole."""
        report = last_report(self._branch)
        coverage = report.coverage if report else None
        shares = coverage.shares if coverage and not coverage.notes else ()
        read = {share.file.document for share in shares if not share.of_passages}
        return [file for file in self._files if file.document not in read]

    async def _quick_to_read(self) -> bool:
        if self._files_budget == self._budget or not (unread := self._unread()):
            return True
        if not self._may_fit(unread, self._files_budget):
            return False
        text = prompt_text.with_files("", await self._load(unread))
        return await self._tokens(text) <= self._files_budget

    def _may_fit(self, files: list[Attachment], room: int) -> bool:
        """False if the files are too long to be worth loading and counting exactly."""
        tokens = sum(file.tokens for file in files)
        return tokens <= min(room * _MOST_OVERESTIMATE, MESSAGE_LIMIT // 5)

    async def _select(self, branch: list[Message]) -> Selection:
        return await self._history(branch).select()

    def _history(self, branch: list[Message]) -> History:
        return History(branch, self._base, self._context, self._count, self.images)

    async def _tokens(self, text: str) -> int:
        return await self._count(Request(messages=(Turn("user", text),)))


def _questions(branch: Sequence[Message]) -> list[str]:
    return [message.text for message in branch if message.role == "user"] or [""]


def _with_question(branch: list[Message], text: str) -> list[Message]:
    """The branch with `text` in place of the user's last message."""
    last = next((message for message in reversed(branch) if message.role == "user"), None)
    return [replace(each, steps=plain_steps(text)) if each is last else each for each in branch]
