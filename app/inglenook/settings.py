"""The app's settings, and the file that keeps them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from filelock import FileLock
from msgspec import Meta, Struct

from inglenook.atomic_write import write_atomically
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import LiveSettings, LoadOptions
from inglenook_engine.status import Watched

FORMAT = 1


class ModelSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the user has overridden for one model."""

    load: LoadOptions = LoadOptions()
    threads: Annotated[int, Meta(ge=1, le=512)] | None = None


class ServerSettings(Struct, frozen=True, kw_only=True):
    """The server that runs inside the app. Its key is in the keyring."""

    on: bool = False
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 4653
    hosts: tuple[str, ...] = ()
    """Further values of the Host header that the server accepts."""
    origins: tuple[str, ...] = ()
    """Origins of the web pages that may call the server."""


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
    send_key: Literal["enter", "ctrl+enter"] = "enter"
    write_titles: bool = True
    read_ahead: bool = True
    """Let a loaded model read the chat and the draft before Send is pressed."""
    engine: LiveSettings = LiveSettings()
    helper_process: bool = True
    unload_after_minutes: Annotated[int, Meta(ge=0, le=10_000)] = 30
    """How long a model may be idle before it is unloaded. Zero keeps it loaded."""
    disk_cache_gb: Annotated[int, Meta(ge=0, le=1000)] = 4
    """The size limit of the prompt cache on disk, which lets a chat resume at once. Zero
    disables it."""
    rpc_servers: tuple[str, ...] = ()
    server: ServerSettings = ServerSettings()
    remotes: tuple[Remote, ...] = ()
    last_model: str | None = None
    download_folder: str | None = None
    model_paths: tuple[str, ...] = ()
    """Files and folders that the user added to the library."""
    models: dict[str, ModelSettings] = {}
    """The user's overrides for each model, by the model's name."""


class SettingsFile(Watched[Settings]):
    """The settings on disk. Saving merges, since the window and the command line may both write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        super().__init__(self._read())

    def change(self, **values: Any) -> None:
        """Apply `values` at once. `save` then keeps them."""
        self.set(msgspec.structs.replace(self.value, **values))

    def save(self, *names: str) -> None:
        """Write the named settings. It waits for the disk, so the window calls it on a thread."""
        with FileLock(self.path.with_suffix(".lock")):
            values = {name: getattr(self.value, name) for name in names}
            merged = msgspec.structs.replace(self._read(), **values)
            write_atomically(self.path, msgspec.json.format(msgspec.json.encode(merged)))

    def _read(self) -> Settings:
        try:
            settings = msgspec.json.decode(self.path.read_text("utf-8-sig"), type=Settings)
        except FileNotFoundError:
            return Settings()
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InglenookError(
                f"{self.path} cannot be read: {error}. Mend it, or delete it to get the defaults."
            ) from None
        if settings.format > FORMAT:
            raise InglenookError(f"{self.path} is from a newer Inglenook. Update the app.")
        return settings
