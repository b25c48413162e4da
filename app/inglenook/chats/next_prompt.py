"""The prompt that Send would make now: counted for the meter, and read ahead by an idle model."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from inglenook.chats.attachments import ChatFiles
from inglenook.chats.calls.runner import with_file_tools
from inglenook.chats.project import with_project_files
from inglenook.chats.prompt.builder import PromptSource, build
from inglenook.chats.prompt.context_sizes import ContextSizes
from inglenook.chats.prompt.history_cut import CountTokens, estimate_tokens, prompt_budget
from inglenook.chats.prompt.passage_count import most_passages
from inglenook.chats.records import Chat, Message, Usage, plain_steps
from inglenook.chats.state import ChatState
from inglenook.chats.summaries import Summaries
from inglenook.chats.workspace import Workspace
from inglenook.documents.prompt_text import PASSAGE_TOKENS
from inglenook.documents.records import Attachment, Document
from inglenook.documents.search import embedder_in
from inglenook.tasks import LatestTask
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import DEFAULT_CONTEXT, ModelInfo
from inglenook_engine.requests import Priority


class NextPrompt:
    def __init__(
        self, workspace: Workspace, state: ChatState, files: ChatFiles, summaries: Summaries
    ) -> None:
        self._summaries = summaries
        self._workspace, self._state, self._files = workspace, state, files
        self._lead: NextPrompt | None = None
        """Of the compared chat whose draft is to be sent here too."""
        self._borrowed: set[Attachment] = set()
        """The files of that draft which this chat's model has read ahead."""
        self._reading = LatestTask(partial(workspace.start, state.id))
        self._indexing = LatestTask(partial(workspace.start, state.id))
        self._indexed: object = None
        """The files and the embedding model for which indexing was last started."""
        stopped = state.tree.branch and state.tree.branch[-1].state == "stopped"
        self._paused_at: object = self._inputs() if stopped else None
        """The value of `_inputs` when the user pressed Stop, or opened a chat that ends so."""

    def use_draft_of(self, lead: "NextPrompt | None") -> None:
        """Go by the draft of another chat, while the two share a message box.

        Call this again when that draft changes.
        """
        self._lead = None if lead is self else lead
        if not self._borrowed <= {*self._drafting.attached}:
            self._borrowed.clear()
            # An empty chat is not listed, so the user could not delete what was cached of a file.
            if not self._workspace.listing.get(chat := self._state.id):
                self._reading.cancel()
                self._workspace.start(chat, self._workspace.models.forget(chat))

    async def usage(self) -> Usage:
        """For the context meter, which measures against the most that the context can reach."""
        name, models = self._state.model or "", self._workspace.models
        await self._state.loaded()
        if connector := models.ready(name):
            with suppress(InglenookError):
                info = await connector.describe()
                return await self._usage(ContextSizes.of(info), connector.count_tokens, info)
        context = ContextSizes(DEFAULT_CONTEXT, DEFAULT_CONTEXT, DEFAULT_CONTEXT)
        if model := models.library.named(name):
            context = ContextSizes.of(await models.expected.of(model, survey=False))
        return await self._usage(context, estimate_tokens, None)

    def read_ahead(self) -> None:
        """Have the model, if it is loaded, read the branch and the draft while it is idle.

        If the chat is about to outgrow the context, the model also prepares its summary.
        """
        workspace = self._workspace
        if not (workspace.settings.value.read_ahead and self._state.chat.value.settings.summarise):
            self._summaries.cancel()
        if self._paused_at != self._inputs() and not self._state.replying:
            self._paused_at = None
            if workspace.settings.value.read_ahead:
                self._reading.start(self._read_ahead())

    def cancel(self) -> None:
        """Make way for a reply. What the engine is reading ahead is of use to it, and goes on."""
        self._paused_at = None
        self._reading.cancel()
        self._indexing.cancel()
        self._summaries.cancel()

    def pause(self) -> None:
        """Stop reading ahead, and start no more until the user changes what would be sent."""
        self.cancel()
        self._paused_at, self._indexed = self._inputs(), None
        for connector in self._workspace.models.connectors().values():
            connector.stop_reading_ahead(self._state.id)

    async def ended(self) -> None:
        await self._reading.ended()
        await self._indexing.ended()
        await self._summaries.ended()

    @property
    def _drafting(self) -> Chat:
        """The record that holds the draft."""
        return (self._lead or self)._state.chat.value

    def _inputs(self) -> object:
        chat, draft = self._state.chat.value, (self._drafting.draft, self._drafting.attached)
        return chat.leaf, draft, chat.model, chat.settings, chat.project, self._summaries.edits

    async def _load_files(self, files: Sequence[Attachment]) -> list[Document]:
        drafted, lead = {*self._drafting.attached}, self._lead or self
        holders = {file: (lead if file in drafted else self)._files for file in files}
        loaded: dict[Attachment, Document] = {}
        for holder in {*holders.values()}:
            held = [file for file in holders if holders[file] is holder]
            loaded.update(zip(held, await holder.load(held), strict=True))
        return [loaded[file] for file in files]

    def _source(self, loaded: ModelInfo | None) -> PromptSource:
        chat, branch = self._state.chat.value, list(self._state.tree.branch)
        project, settings = self._workspace.project(chat.project), self._workspace.in_force(chat)
        text, files = self._drafting.draft, self._drafting.attached
        if text or files or (project and project.files and not branch):
            draft = Message(
                id="draft",
                parent=chat.leaf,
                role="user",
                steps=plain_steps(text),
                created=chat.updated,
                attachments=files,
            )
            branch.append(draft)
        branch, names = with_project_files(branch, project), settings.tools
        offer = with_file_tools(self._workspace.tools.known(names), names, branch)
        tools = tuple(tool.for_model for tool in offer.tools)
        sight = self._workspace.images.sight(self._state.model, loaded)
        return PromptSource(
            branch, settings, self._load_files, chat.id, Priority.BACKGROUND, tools, sight
        )

    async def _usage(
        self, context: ContextSizes, count: CountTokens, loaded: ModelInfo | None
    ) -> Usage:
        source, exact = self._source(loaded), loaded is not None
        built = await build(source, context, count)
        selection, tokens, too_long = built.selection, built.selection.tokens, len(built.too_long)
        if too_long:  # Which passages will be sent is not known yet, so allow the usual amount.
            budget = prompt_budget(selection.request, context.most)
            passages = most_passages(source.branch, context.reading_speed)
            tokens = max(tokens, min(tokens + passages * PASSAGE_TOKENS, budget))
        exact = exact and not too_long
        return Usage(
            tokens, context.most, exact, selection.left_out, too_long, selection.summarised
        )

    async def _read_ahead(self) -> None:
        # Send would meet the same error, and reports it where the user is looking.
        with suppress(InglenookError):
            await self._state.loaded()
            if connector := self._workspace.models.ready(self._state.model or ""):
                context = ContextSizes.of(info := await connector.describe())
                if self._lead:
                    self._borrowed.update(self._drafting.attached)
                built = await build(source := self._source(info), context, connector.count_tokens)
                wanted = built.too_long, embedder_in(self._workspace.models.library)
                if wanted != self._indexed:
                    self._indexed = wanted
                    self._indexing.start(self._index(built.too_long))
                preparing = await self._summaries.prepare(source, built, context, connector)
                # The coming summary will change the prompt, and needs the cache as it is now.
                if preparing and built.selection.left_out:
                    connector.stop_reading_ahead(self._state.id)
                elif built.selection.sent and built.selection.tokens < context.most:
                    await connector.read_ahead(built.selection.request)

    async def _index(self, files: list[Attachment]) -> None:
        with suppress(InglenookError):
            # The chat that holds the draft indexes its files.
            await self._files.index([file for file in files if file not in self._borrowed])
