"""The app's settings, and the file that keeps them."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from inglenook.clean_text import json_text
from inglenook.faults import report_fault
from inglenook.salvage import salvage
from inglenook.shared_json import locked, write_json
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import LiveSettings, LoadOptions
from inglenook_engine.requests import Sampling
from inglenook_engine.status import Watched

FORMAT = 1
RETRY_SECONDS = 2.0


class ModelSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the user has overridden for one model."""

    load: LoadOptions = LoadOptions()
    threads: Annotated[int, Meta(ge=1, le=512)] | None = None
    sampling: Sampling = Sampling()
    """For chats that set none of their own. `ask` and the server ignore these values."""


class ServerSettings(Struct, frozen=True, kw_only=True):
    """The server that runs inside the app. Its key is in the keyring."""

    on: bool = False
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 4653
    hosts: tuple[str, ...] = ()
    """Further values of the Host header that the server accepts."""
    origins: tuple[str, ...] = ()
    """Origins of the web pages that may call the server."""
    fallback_model: str | None = None
    """The chat model that answers to names which the library lacks. Some clients fix the name."""


class Remote(Struct, frozen=True, kw_only=True):
    """An OpenAI-compatible server. Its key is in the keyring."""

    address: str
    models: tuple[str, ...] = ()
    """The models that the server last listed, kept so that it is not called until one is used."""


class Settings(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    theme: Literal["system", "light", "dark"] = "system"
    text_size: Annotated[int, Meta(ge=70, le=200)] = 100
    """The text size, as a percentage of the system's."""
    chat_width: Literal["usual", "wide", "full"] = "usual"
    wrap_code: bool = True
    """Whether long lines of code wrap. Otherwise their block scrolls sideways."""
    send_key: Literal["enter", "ctrl+enter"] = "enter"
    write_titles: bool = True
    read_ahead: bool = True
    """Let a loaded model read the chat and the draft before Send is pressed."""
    default_tools: tuple[str, ...] = ()
    """The tools that are on in a new chat in the window. Commands and the server ignore them."""
    engine: LiveSettings = LiveSettings()
    helper_process: bool = True
    unload_after_minutes: Annotated[int, Meta(ge=0, le=10_000)] = 30
    """How long a model may be idle before it is unloaded. Zero keeps it loaded."""
    disk_cache_gb: Annotated[int, Meta(ge=0, le=1000)] = 4
    """The size limit of the prompt cache on disk, which lets a chat resume at once. Zero
    disables it."""
    rpc_servers: tuple[str, ...] = ()
    rpc_servers_off: tuple[str, ...] = ()
    """RPC servers that are listed but never contacted, as a restore leaves them."""
    server: ServerSettings = ServerSettings()
    remotes: tuple[Remote, ...] = ()
    last_model: str | None = None
    download_folder: str | None = None
    model_paths: tuple[str, ...] = ()
    """Files and folders that the user added to the library."""
    models: dict[str, ModelSettings] = {}
    """The user's overrides for each model, by the model's name."""

    def for_model(self, name: str) -> ModelSettings:
        return self.models.get(name, ModelSettings())

    def models_with(self, name: str, own: ModelSettings) -> dict[str, ModelSettings]:
        """A new value for `models`. A model that overrides nothing is left out."""
        every = self.models | {name: own}
        return {key: each for key, each in every.items() if each != ModelSettings()}

    def models_with_load(self, name: str, **options: Any) -> dict[str, ModelSettings]:
        """A new value for `models`, with some of one model's load options changed."""
        own = self.for_model(name)
        return self.models_with(name, replace(own, load=replace(own.load, **options)))


class SettingsFile(Watched[Settings]):
    """The settings on disk. Saving merges, since the window and the command line may both write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem: Watched[str | None] = Watched(None)
        """Why the last `keep` failed. Its settings still apply, and saving is retried."""
        self._unsaved: set[str] = set()
        self._keeping = asyncio.Lock()
        self._retry: asyncio.TimerHandle | None = None
        self._retrying: asyncio.Task[None] | None = None
        try:
            settings, damage = self._read()
        except OSError as error:
            settings, damage = Settings(), f"{error.strerror}, so the defaults apply"
        if damage:
            report_fault(f"The settings file {path} cannot be read whole: {damage}.")
        super().__init__(settings)
        self._stored = settings
        """Each setting as this process last read or wrote it."""

    async def reload(self) -> None:
        """Take in the settings that another process has saved, unless they have changed here."""
        async with self._keeping:
            try:
                stored, damage = await asyncio.to_thread(self._read)
            except (OSError, InglenookError):  # The next save meets it too, and reports it.
                return
            if damage:
                return
            before, now = asdict(self._stored), asdict(self.value)
            self._stored = stored
            values = {n: value for n, value in asdict(stored).items() if now[n] == before[n]}
            # A model that is chosen in a terminal must not replace the one that a window shows.
            values.pop("last_model", None)
            self.change(**values)

    def change(self, **values: Any) -> None:
        """Apply `values` at once. `keep` then saves them."""
        self.set(replace(self.value, **values))

    async def keep(self, *names: str) -> None:
        """Save the named settings, and any that earlier calls could not. On failure, raise,
        and go on trying in the background."""
        async with self._keeping:
            self._unsaved.update(names)
            if self._retry:
                self._retry.cancel()
            if not self._unsaved:
                return
            try:
                await asyncio.to_thread(self.save, *self._unsaved)
            except InglenookError as error:
                self.problem.set(str(error))
                self._retry = asyncio.get_running_loop().call_later(RETRY_SECONDS, self._try_again)
                raise
            self._unsaved.clear()
            self.problem.set(None)

    async def keep_quietly(self, *names: str) -> None:
        """Like `keep`, for a caller that leaves a failure to `problem`."""
        with suppress(InglenookError):
            await self.keep(*names)

    def save(self, *names: str) -> None:
        """Write the named settings, blocking. A damaged file is first copied aside."""
        with locked(self.path, "The settings"):
            stored, damage = self._read()
            values = {name: getattr(self.value, name) for name in names}
            merged = json_text(replace(stored, **values)).encode()
            write_json(self.path, merged, was_damaged=bool(damage))
            self._stored = replace(self._stored, **values)

    def _try_again(self) -> None:
        self._retrying = asyncio.ensure_future(self.keep_quietly())

    def _read(self) -> tuple[Settings, str | None]:
        """The sound part of the stored settings, and what is wrong with the rest."""
        try:
            # The standard decoder also takes UTF-16 and a byte order mark, as editors write them.
            stored = json.loads(self.path.read_bytes())
            settings, lost = salvage(stored, Settings)
        except FileNotFoundError:
            return Settings(), None
        except (ValueError, RecursionError) as error:
            return Settings(), f"{error}. The defaults apply until it is mended"
        if settings.format > FORMAT:
            raise InglenookError(f"{self.path} is from a newer Inglenook. Update the app.")
        return settings, f"the default applies to {', '.join(lost[:5])}" if lost else None
