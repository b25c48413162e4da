"""Work done while the user types, so that Send need not wait.

It loads the model, counts the prompt's tokens, and has the engine read the prompt ahead.
"""

from collections.abc import Iterable

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal

from inglenook.chats.conversation import Conversation
from inglenook.chats.records import Usage
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError

PAUSE_MS = 350


class SendPreparer(QObject):
    counted = Signal(Usage)

    def __init__(self, shell: Shell, conversation: Conversation, parent: QObject) -> None:
        super().__init__(parent)
        self._services = shell.services
        self._conversation = conversation
        self._loading = shell.latest_task(self)
        self._counting = shell.latest_task(self)
        self._failed: set[tuple[str, frozenset[str]]] = set()
        """Each model that did not load, with those that it was to load beside."""
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self._catch_up)

    def switch_to(self, conversation: Conversation) -> None:
        if conversation.model != self._conversation.model:
            self._loading.cancel()
        self._conversation = conversation
        self._count()
        # Read ahead only after a pause, since the user may only be passing through this chat.
        self.catch_up_soon()

    def typed(self, compared: Iterable[str] = ()) -> None:
        """Load the chat's model, unless that would unload one of the `compared` models."""
        self.catch_up_soon()
        name, models = self._conversation.model, self._services.models
        if not name or self._loading.running or not self._services.settings.value.read_ahead:
            return
        beside = frozenset(compared) - {name}
        if not (
            (name, beside) in self._failed or models.ready(name) or models.crashed_on_gpu(name)
        ):
            self._loading.start(self._load(name, beside))

    def stop(self) -> None:
        self._pause.stop()
        self._loading.cancel()

    def catch_up_soon(self) -> None:
        self._pause.start()

    def _catch_up(self) -> None:
        self._count()
        self._conversation.next_prompt.read_ahead()

    def _count(self) -> None:
        self._counting.start(self._usage())

    async def _usage(self) -> None:
        name = self._conversation.model
        usage = await self._conversation.next_prompt.usage()
        self.counted.emit(usage if name else replace(usage, tokens=0))

    async def _load(self, name: str, beside: frozenset[str]) -> None:
        try:
            async with self._services.models.use(name, beside=beside):
                self.catch_up_soon()
        except InglenookError:
            # Do not retry on every key press. Send will meet the same error and show its remedy.
            self._failed.add((name, beside))
