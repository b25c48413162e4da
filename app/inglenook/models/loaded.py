"""Which models are loaded: each on first use, side by side while they fit."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from inglenook.folders import Folders
from inglenook.models.drafters import draft_models_for
from inglenook.models.engine_host import EngineHost, LoadConfig, load_config_for, states_folder
from inglenook.models.expected_context import ExpectedContexts
from inglenook.models.hardware import Hardware
from inglenook.models.headers import ModelKind
from inglenook.models.library import Library
from inglenook.models.library_model import LibraryModel
from inglenook.models.memory_budget import fits_beside, needs_more_room
from inglenook.models.model_entry import ModelEntry
from inglenook.models.remote import RemoteModels
from inglenook.models.sharing import rpc_servers_held, share_memory, share_threads
from inglenook.models.survey import HardwareSurvey
from inglenook.settings import SettingsFile
from inglenook.tasks import Tasks
from inglenook_engine.batching.disk_cache import delete_saved_states
from inglenook_engine.connector import Connector
from inglenook_engine.errors import CrashError, UnavailableError
from inglenook_engine.requests import Request
from inglenook_engine.status import ModelState, Watched
from inglenook_engine.weights.file_watch import FileWatch


class LoadedModel(Struct, frozen=True):
    name: str
    state: ModelState
    busy: bool
    drafter_crashed: bool = False


class LoadedModels:
    def __init__(
        self, folders: Folders, settings: SettingsFile, library: Library, host: EngineHost
    ) -> None:
        self.status = Watched[tuple[LoadedModel, ...]](())
        self.remote = RemoteModels(settings)
        """Remote models take no local memory, so they are not in `status`."""
        self.expected = ExpectedContexts(self, settings)
        self._folders, self._settings = folders, settings
        self.library, self._host = library, host
        self._entries: dict[str, ModelEntry] = {}
        """The loaded models by name, least recently used first."""
        self._gpu_crashes: set[str] = set()
        self._drafter_crashes: set[str] = set()
        """The models that crashed with a drafter. They load with none until the app restarts."""
        self._one_load = asyncio.Lock()
        self._leaving: ModelEntry | None = None
        """The model that is being evicted to make room for a load. New requests for it
        queue behind that load, or it might never become idle."""
        self._tasks = Tasks()
        self._survey = HardwareSurvey(host, settings, self._entries.values(), self._tasks)
        self._closed = False
        self._stop_listening = settings.listen(lambda _: self._settings_changed())

    @asynccontextmanager
    async def use(
        self,
        name: str,
        on_progress: Callable[[float], object] | None = None,
        kind: ModelKind = "chat",
        tokens: int = 0,
        beside: Collection[str] = (),
    ) -> AsyncIterator[Connector]:
        """The model's connector, which is kept loaded until the block ends.

        `tokens` is a rough length of the coming prompt. Idle models give way to a long one.
        The models named in `beside` never give way: with no other room, this raises.
        """
        if remote := self.remote.named(name):
            yield await self.remote.connect(remote)
            return
        model = await self.library.find(name, kind)
        if (loaded := self._entries.get(model.name)) and await loaded.file_replaced():
            await self.library.scan()
            model = await self.library.find(name, kind)
        async with AsyncExitStack() as using:
            blamed_before = model.name in self._drafter_crashes
            try:
                entry = await self._borrow(model, on_progress, using, beside)
            except CrashError:  # If a drafter has just been blamed, load again without one.
                if blamed_before or model.name not in self._drafter_crashes:
                    raise
                entry = await self._borrow(model, on_progress, using, beside)
            await self._make_room_to_grow(entry, tokens, beside)
            yield entry.connector

    def ready(self, name: str) -> Connector | None:
        entry = self._entries.get(name)
        if entry and entry.state.phase == "ready":
            return entry.connector
        return self.remote.ready(name)

    def is_outdated(self, model: LibraryModel) -> bool:
        """Whether the model is loaded in a way that its next request will not keep."""
        return model.name in self._entries and not self._current(model)

    def connectors(self) -> dict[str, Connector]:
        return {name: entry.connector for name, entry in self._entries.items()}

    async def eject(self, name: str) -> None:
        """Unload a model or cancel its load. Its replies in progress end, and keep their text."""
        if entry := self._entries.get(name):
            await entry.connector.stop()

    async def forget(self, chat: str) -> None:
        """Delete a chat's KV cache from every model, in memory and on disk."""
        for entry in list(self._entries.values()):
            try:
                if entry.state.phase != "loading":
                    await entry.connector.forget(chat)
            except UnavailableError:
                await entry.connector.stop()  # It may still be saving its cache.
        await asyncio.to_thread(delete_saved_states, states_folder(self._folders), chat)

    def crashed_on_gpu(self, name: str) -> bool:
        return name in self._gpu_crashes

    async def use_cpu(self, name: str) -> None:
        models = self._settings.value.models_with_load(name, devices=(), gpu_layers=None)
        self._settings.change(models=models)
        await self._settings.keep_quietly("models")

    async def hardware(self) -> Hardware:
        return await self._survey.hardware()

    async def close(self) -> None:
        self._closed = True
        self._stop_listening()
        await asyncio.gather(*(entry.connector.stop() for entry in list(self._entries.values())))
        await self.remote.close()
        await self._tasks.close()

    def rpc_servers_in_use(self) -> set[str]:
        return rpc_servers_held(self._entries.values())

    async def _borrow(
        self,
        model: LibraryModel,
        on_progress: Callable[[float], object] | None,
        using: AsyncExitStack,
        beside: Collection[str],
    ) -> ModelEntry:
        async with AsyncExitStack() as loading:
            entry = await self._wait_for_old_replies(model)
            if not entry or entry is self._leaving:
                # A reply that holds its own model may ask for an embedding model, which must
                # then wait neither for room nor behind a load that waits for room.
                if model.can_chat:
                    await loading.enter_async_context(self._one_load)
                entry = await self._make_room(model, beside)
            entry.users += 1
            using.callback(self._release, entry)
            if on_progress:
                watch = entry.connector.status.model.listen
                loading.callback(watch(lambda s: s.phase == "loading" and on_progress(s.progress)))
            await self._start(entry)
        return entry

    def _current(self, model: LibraryModel) -> ModelEntry | None:
        entry = self._entries.get(model.name)
        alive = entry and not entry.outdated and entry.state.phase in ("loading", "ready")
        return entry if entry and alive and entry.config == self._config(model) else None

    def _config(self, model: LibraryModel) -> LoadConfig:
        return load_config_for(model, self._settings.value, self._folders)

    async def _wait_for_old_replies(self, model: LibraryModel) -> ModelEntry | None:
        """Wait, without holding up other loads, for replies that began under other settings."""
        while not (entry := self._current(model)):
            if not (old := self._entries.get(model.name)) or not old.users:
                break
            await self.status.after(self.status.snapshot.version)
        return entry

    async def _make_room(self, model: LibraryModel, beside: Collection[str]) -> ModelEntry:
        draft_models = None
        if not self._current(model) and model.name not in self._drafter_crashes:
            draft_models = await draft_models_for(model, self.library, self._settings.value)
        while not (entry := self._current(model)):
            seen = self.status.snapshot.version
            if outdated := self._entries.get(model.name):
                in_the_way = [outdated]
            elif model.can_chat and self._entries and not await self._fits(model):
                in_the_way = [each for name, each in self._entries.items() if name not in beside]
                if self._entries and not in_the_way:
                    raise UnavailableError(f"{model.name} does not fit beside the loaded models.")
            else:
                return self._add(model, draft_models)
            if idle := next((entry for entry in in_the_way if not entry.users), None):
                await idle.connector.stop()
            elif in_the_way:
                self._leaving = in_the_way[0]
                try:
                    await self.status.after(seen)
                finally:
                    self._leaving = None
        return entry

    async def _make_room_to_grow(
        self, entry: ModelEntry, tokens: int, beside: Collection[str]
    ) -> None:
        """Unload idle models before they cost this one its speed, or its chat's older turns."""
        for other in [each for name, each in self._entries.items() if name not in beside]:
            if not (entry.info and needs_more_room(entry.info, tokens)):
                return
            if other.model.can_chat and not other.users and other.state.phase == "ready":
                await other.connector.stop()
                # Wait until `entry.info` reflects the freed memory. The engine works through
                # commands in order, so any later call will do.
                await entry.connector.count_tokens(Request(raw_prompt="."))

    async def _fits(self, model: LibraryModel) -> bool:
        if self.rpc_servers_in_use().intersection(self._config(model).options.rpc_servers):
            return False
        devices = (await self.hardware()).devices
        loaded = [entry.info for entry in self._entries.values() if entry.info]
        header, options = self.library.header(model), self._config(model).options
        return await asyncio.to_thread(fits_beside, header, options, devices, loaded)

    def _add(self, model: LibraryModel, draft_models: tuple[Path, ...] | None) -> ModelEntry:
        if self._closed:
            raise UnavailableError("Inglenook is closing.")
        config = self._config(model)
        connector = self._host.connect(replace(config, draft_models=draft_models))
        entry = ModelEntry(model, config, connector, may_draft=draft_models is not None)
        self._entries[model.name] = entry
        entry.connector.status.model.listen(lambda _: self._state_changed(entry))
        entry.connector.status.queue.listen(lambda _: self._share_threads())
        self._gpu_crashes.discard(model.name)
        self._share_threads()
        return entry

    async def _start(self, entry: ModelEntry) -> None:
        entry.cancel_idle_timer()
        started = entry.connector.start()
        self._publish()
        try:
            await started
            entry.file = entry.file or await asyncio.to_thread(FileWatch, entry.model.path)
        except CrashError:
            if entry.config.options.devices != () and await self._survey.may_have_gpu():
                self._gpu_crashes.add(entry.model.name)
            raise

    def _release(self, entry: ModelEntry) -> None:
        entry.users -= 1
        name = entry.model.name
        if self._entries.get(name) is entry:
            self._entries[name] = self._entries.pop(name)
            self._unload_if_idle(entry)
            self._publish()

    def _unload_if_idle(self, entry: ModelEntry) -> None:
        """Unload an idle model: now if its settings have changed, or else in a while."""
        entry.cancel_idle_timer()
        if entry.users:
            return
        if entry.config != self._config(entry.model):
            entry.connector.stop()
        elif minutes := self._settings.value.unload_after_minutes:
            entry.unload_after(minutes * 60)

    def _settings_changed(self) -> None:
        for entry in list(self._entries.values()):
            self._unload_if_idle(entry)
        self._share_threads()
        self._drop_unwanted_states()

    def _drop_unwanted_states(self) -> None:
        if not self._settings.value.disk_cache_gb:
            folder = states_folder(self._folders)
            self._tasks.start(asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True))

    def _state_changed(self, entry: ModelEntry) -> None:
        state, name = entry.state, entry.model.name
        entry.info = state.info or entry.info
        if state.phase in ("stopped", "failed"):
            del self._entries[name]
            self._drop_unwanted_states()
            entry.cancel_idle_timer()
            if state.failure and entry.info and entry.info.gpu_layers:
                self._gpu_crashes.add(name)
            if entry.crashed_with_drafter:
                self._drafter_crashes.add(name)
        share_memory(self._entries.values())
        self._publish()

    def _share_threads(self) -> None:
        share_threads(self._entries.values(), self._settings.value)

    def _publish(self) -> None:
        entries = self._entries.items()
        self.status.set(
            tuple(
                LoadedModel(name, entry.state, entry.users > 0, name in self._drafter_crashes)
                for name, entry in entries
            )
        )
