"""One chat in the terminal: shows its replies, asks about their calls, and follows the window."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from inglenook.chats.calls.step import CallStep
from inglenook.chats.chats import Chats
from inglenook.chats.conversation import Conversation
from inglenook.chats.records import Message
from inglenook.cli.activity import doing
from inglenook.cli.approval import ask_about
from inglenook.cli.chatting.keyboard import Keyboard
from inglenook.cli.chatting.reply_view import ReplyView
from inglenook.cli.chatting.screen import Screen
from inglenook.models.destinations import Destination, warning
from inglenook.models.library_model import LibraryModel
from inglenook.models.remote import RemoteModel
from inglenook.services import ModelServices
from inglenook.tasks import Tasks
from inglenook_engine.errors import InglenookError

FRAME_SECONDS = 0.08
SHOWN_ON_RESUME = 10


class ChatSession:
    def __init__(
        self,
        services: ModelServices,
        chats: Chats,
        conversation: Conversation,
        model: LibraryModel | RemoteModel,
        keyboard: Keyboard,
    ) -> None:
        self.services, self.chats, self.conversation = services, chats, conversation
        self.model, self.keyboard = model, keyboard
        self.screen = Screen()
        self.tasks = Tasks()
        self.failed = False
        """Whether any message or command has failed."""
        self._news = asyncio.Event()
        self._notices: list[str] = []
        self._awaits_reply = False
        """Whether the last thing printed was a question that was asked elsewhere."""

    def begin(self) -> None:
        branch = self.conversation.branch
        if earlier := branch[:-SHOWN_ON_RESUME]:
            self.screen.mark_shown(earlier)
            self.screen.note(f"Earlier messages, which the window shows: {len(earlier):,}.\n")
        self.screen.show(self.screen.unseen(branch))
        if files := self.conversation.chat.value.attached:
            self.screen.note(f"To go with your next message: {', '.join(f.name for f in files)}")

    def use(self, model: LibraryModel | RemoteModel) -> None:
        """Choose the model. A local one loads while the user types."""
        self.model = model
        if isinstance(model, RemoteModel):
            self.screen.note(warning([Destination(model.server)]), "yellow")
            return
        if servers := ", ".join(self.services.settings.value.rpc_servers):
            words = f"What you send may leave this computer, for these RPC servers: {servers}."
            self.screen.note(words, "yellow")
        self.tasks.start(self._load(model.name))

    def notify(self, words: str) -> None:
        """Show a notice at the prompt, where it cannot break into a reply."""
        self._notices.append(words)
        self._news.set()

    async def next_message(self, start: str) -> str | None:
        """Wait for the user, and meanwhile print what other programs add to the chat."""
        with self._watching(lambda _: self._news.set()):
            self._show_news()
            following = self.tasks.start(self._follow())
            try:
                return await self.keyboard.message(start)
            finally:
                following.cancel()

    async def reply(self, start: Callable[[], Awaitable[None]]) -> None:
        """Call `start`, which begins a reply, and show that reply until it ends."""
        conversation = self.conversation
        await self.chats.catch_up()
        self._show_news()
        # The window may have given the chat another model, even one on another computer.
        conversation.state.set_model(self.model.name)
        await start()
        if not conversation.activity.value:
            raise InglenookError("There is no reply to go on with.")
        self.screen.mark_shown(conversation.branch)
        if self.screen.console.is_terminal:
            self.screen.console.print()
        reply = conversation.branch[-1].id
        view = self.screen.begin(conversation.branch[-1])
        with self._watching(lambda each: view.take(each) if each and each.id == reply else None):
            try:
                with self.keyboard.stoppable(conversation.stop):
                    await self._draw_until_ended(reply, view)
            finally:
                view.close()
        if ended := conversation.state.tree.messages.get(reply):
            self.screen.mark_shown([ended])
            self.screen.show_ending(ended)
            self.failed |= ended.state == "failed"
        self._read_ahead()

    async def _draw_until_ended(self, reply: str, view: ReplyView) -> None:
        conversation, asked = self.conversation, set[str]()
        while (seen := conversation.activity.snapshot).value:
            calls = conversation.state.tree.messages[reply].calls
            if call := next((c for c in calls if c.state == "asking" and c.id not in asked), None):
                view.close()
                asked.add(call.id)
                await self._ask(call)
                continue
            view.draw(f"{doing(seen.value)} · Ctrl+C stops")
            with suppress(TimeoutError):
                await asyncio.wait_for(conversation.activity.after(seen.version), FRAME_SECONDS)

    async def _ask(self, call: CallStep) -> None:
        decision = await ask_about(call, self.keyboard.answer)
        self.conversation.waiting_call.decide(call.id, decision)

    @contextmanager
    def _watching(self, on_change: Callable[[Message | None], object]) -> Iterator[None]:
        leave = self.conversation.state.watch(lambda: on_change(None), on_change)
        try:
            yield
        finally:
            leave()

    async def _follow(self) -> None:
        while await self._news.wait():
            self._news.clear()
            if self._notices or self.screen.unseen(self.conversation.branch):
                async with self.keyboard.aside():
                    self._show_news()

    def _show_news(self) -> None:
        while self._notices:
            self.screen.note(self._notices.pop(0), "yellow")
        if unseen := self.screen.unseen(self.conversation.branch):
            if not (self._awaits_reply and unseen[0].role == "assistant"):
                self.screen.note("From the window, or another terminal:")
            self.screen.show(unseen)
            self._awaits_reply = unseen[-1].role == "user"

    async def _load(self, model: str) -> None:
        with suppress(InglenookError):  # The first reply meets the same error, and shows it.
            async with self.services.models.use(model):
                self._read_ahead()

    def _read_ahead(self) -> None:
        """Have a local model read the chat while the user types."""
        if isinstance(self.model, LibraryModel) and self.conversation.model == self.model.name:
            self.conversation.next_prompt.read_ahead()
