"""Which models are on this computer: scanning the folders, and finding a model by name or path."""

import asyncio
import difflib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from inglenook.folders import Folders
from inglenook.models.describing import ModelDescriber
from inglenook.models.file_scan import identity, scan_files
from inglenook.models.headers import (
    KIND_WORDS,
    Headers,
    ModelKind,
)
from inglenook.models.hub import specs
from inglenook.models.library_model import LibraryModel, MissingModelError, titled
from inglenook.models.sources import FoundFile
from inglenook.settings import Settings, SettingsFile
from inglenook_engine.errors import InglenookError, ModelFileError
from inglenook_engine.status import Watched
from inglenook_engine.weights.header import Header, read_model

T = TypeVar("T")


def download_folder(folders: Folders, settings: Settings) -> Path:
    return Path(settings.download_folder) if settings.download_folder else folders.data / "models"


class LibraryIndex:
    """Lists and finds models. `Library` extends it with the operations that change the list."""

    def __init__(self, folders: Folders, settings: SettingsFile) -> None:
        self.models = Watched[tuple[LibraryModel, ...]](())
        """All models, including broken ones and those that cannot chat. See
        `LibraryModel.can_chat`."""
        self._folders = folders
        self._settings = settings
        self._headers = Headers(folders.cache / "headers")
        self._describer = ModelDescriber(self._headers, settings)
        self._given: list[Path] = []
        self._fetched: list[Path] = []
        self._present: set[tuple[str, Path]] = set()
        self._turn, self._scanning = asyncio.Lock(), asyncio.Lock()

    @property
    def download_folder(self) -> Path:
        return download_folder(self._folders, self._settings.value)

    def named(self, name: str) -> LibraryModel | None:
        return next((m for m in self.models.value if m.name.casefold() == name.casefold()), None)

    def header(self, model: LibraryModel) -> Header:
        """Return the model's header from memory, so this is safe to call on the event loop."""
        reading = self._headers.readings.get(model.path)
        if not reading or not reading.header:
            raise ModelFileError(model.problem or f"{model.name} is not in the library. Add it.")
        return reading.header

    async def scan(self) -> None:
        """Look again in every folder. When many files are new, they appear as they are read."""
        async with self._scanning:
            async with self._turn:
                files = {file.path: file for file in await self._survey()}
                models, unread = await asyncio.to_thread(self._describer.describe_quickly, files)
                self._show(models)
            if unread:  # Out of turn, so that a `find` need not wait for all.
                await self._headers.parse_in_helper(
                    unread,
                    lambda lot: self._show(
                        self._describer.from_header(files[p], lot[p]) for p in lot
                    ),
                )

    async def find(self, wanted: str | Path, kind: ModelKind = "chat") -> LibraryModel:
        """The model with this name, or pulled from this repository, or at this path."""
        model = self.named(str(wanted))
        if not model or model.kind != kind or model.problem:
            try:
                model = await self._look_up(str(wanted))
            except MissingModelError:
                await self.scan()  # A title may come from a header, so all must have been read.
                if not (model := titled(str(wanted), self.models.value, kind)):
                    raise
        if model.kind != kind:
            found, wanted = KIND_WORDS[model.kind], KIND_WORDS[kind]
            raise ModelFileError(f"{model.name} is {found}. Choose {wanted}.")
        if model.problem:
            raise ModelFileError(model.problem)
        return model

    async def no_larger_than(self, size: int) -> list[LibraryModel]:
        """The models whose file has at most `size` bytes. No other file's header is read."""

        def describe(files: list[FoundFile]) -> list[LibraryModel]:
            return [
                self._describer.describe(file)
                for file in files
                if 0 < _file_size(file.path) <= size
            ]

        async with self._turn:
            models = await asyncio.to_thread(describe, await self._survey())
            self._show(models)
        return models

    async def pulled(self, spec: specs.Spec) -> LibraryModel | None:
        """An intact local copy of `spec`, whichever app downloaded it, or None."""
        async with self._turn:
            files = [f for f in await self._survey() if f.repo.casefold() == spec.repo.casefold()]
            models = await asyncio.to_thread(lambda: [*map(self._describer.describe, files)])
            self._show(models)
        sound = (model for model in models if model.is_from(spec))
        return max(sound, key=lambda model: model.ours, default=None)

    async def register_download(self, download: Path) -> LibraryModel:
        """List a finished download, also if the download folder has changed since it began."""
        self._fetched.append(download)
        return await self._look_up(str(download))

    async def _look_up(self, wanted: str) -> LibraryModel:
        """Reads no header but the one asked for, so that a large library does not delay it."""
        path = await asyncio.to_thread(absolute_path, wanted)
        key = await asyncio.to_thread(identity, path)
        async with self._turn:
            files = await self._survey()
            file = _called(wanted, files)
            if key and not file:
                file = await asyncio.to_thread(_at, key, files)
            if key and not file:
                await asyncio.to_thread(read_model, path)
                self._given.append(path)
                file = await asyncio.to_thread(_at, key, await self._survey())
            if file:
                model = await asyncio.to_thread(self._describer.describe, file)
                self._show([model])
                return model
        spec = specs.try_parse(wanted)
        if spec and not wanted.lower().endswith(".gguf"):
            if pulled := await self.pulled(spec):
                return pulled
            raise MissingModelError(f"{spec} is not here yet. Run `inglenook models pull {spec}`.")
        if Path(wanted).name != wanted or wanted.lower().endswith(".gguf"):
            await asyncio.to_thread(read_model, path)
        close = difflib.get_close_matches(wanted[:200], [file.name for file in files], 1)
        remedy = f"Did you mean {close[0]}?" if close else "`inglenook models list` shows them."
        raise MissingModelError(f"No model is called {wanted[:200]!r}. {remedy}")

    async def _survey(self) -> list[FoundFile]:
        downloads = [self.download_folder, self._folders.data / "models", *self._fetched]
        own = [*map(Path, await self._own_paths()), *self._given]
        files = await on_disk(scan_files, self._folders.data / "model-names.json", downloads, own)
        files = await asyncio.to_thread(self._describer.with_projectors, files)
        self._present = {(file.name, file.path) for file in files}
        self._show(())
        return files

    def _show(self, models: Iterable[LibraryModel]) -> None:
        every = (*self.models.value, *models)
        merged = {m.name: m for m in every if (m.name, m.path) in self._present}
        self.models.set(tuple(sorted(merged.values(), key=_order)))

    async def _own_paths(self) -> tuple[str, ...]:
        """The user's added paths, including any that the command line added since the
        window opened."""
        try:
            stored = (await asyncio.to_thread(SettingsFile, self._settings.path)).value.model_paths
        except (InglenookError, OSError):  # Saving reports it.
            stored = ()
        return tuple(dict.fromkeys((*self._settings.value.model_paths, *stored)))


async def on_disk(work: Callable[..., T], *values: object) -> T:
    try:
        return await asyncio.to_thread(work, *values)
    except OSError as error:
        raise InglenookError(
            f"{error.filename or 'The library'} cannot be changed: {error.strerror}. "
            "Check that its disk has room and that no other program has it open."
        ) from None


def absolute_path(path: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _order(model: LibraryModel) -> tuple[str, str]:
    return model.title.casefold(), model.name.casefold()


def _file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _called(name: str, files: list[FoundFile]) -> FoundFile | None:
    aliases = {alias.casefold(): file for file in files for alias in file.aliases}
    return (aliases | {file.name.casefold(): file for file in files}).get(name.casefold())


def _at(key: tuple[int, int], files: list[FoundFile]) -> FoundFile | None:
    return next((file for file in files if identity(file.path) == key), None)
