"""The record that `LoadedModels` keeps of one model, from the start of its load to its end."""

import asyncio
from dataclasses import dataclass, field

from inglenook.models.engine_host import LoadConfig
from inglenook.models.library_model import LibraryModel
from inglenook_engine.connector import Connector
from inglenook_engine.errors import CrashError
from inglenook_engine.options import ModelInfo
from inglenook_engine.status import ModelState
from inglenook_engine.weights.file_watch import FileWatch


@dataclass(eq=False)
class ModelEntry:
    model: LibraryModel
    config: LoadConfig
    connector: Connector
    may_draft: bool
    """Whether it was offered a draft model or MTP layers."""
    info: ModelInfo | None = None
    users: int = 0
    """How many callers have borrowed it. It is idle at zero."""
    others: dict[str, int] = field(default_factory=dict)
    """What the engine was last told that the other models hold, by device."""
    file: FileWatch | None = None
    outdated: bool = False
    """Whether its file has been replaced since it was loaded."""
    _idle_timer: asyncio.TimerHandle | None = None

    @property
    def state(self) -> ModelState:
        return self.connector.status.model.value

    @property
    def crashed_with_drafter(self) -> bool:
        crashed = self.state.failure and self.state.failure.kind == CrashError.__name__
        return bool(crashed and (self.info.drafter if self.info else self.may_draft))

    async def file_replaced(self) -> bool:
        if self.file:
            replaced = await asyncio.to_thread(self.file.replaced)
            self.outdated |= replaced
        return self.outdated

    def unload_after(self, seconds: float) -> None:
        self._idle_timer = asyncio.get_running_loop().call_later(seconds, self.connector.stop)

    def cancel_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
