"""The models on this computer, wherever they are. Other apps' files are only ever read."""

import asyncio
import difflib
import os
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from inglenook.folders import Folders
from inglenook.models import naming, projectors, receipts
from inglenook.models.file_scan import identity, scan_files
from inglenook.models.headers import (
    KIND_WORDS,
    HeaderResult,
    Headers,
    ModelKind,
    kind_of,
    only_ollama_loads,
)
from inglenook.models.hub import specs
from inglenook.models.sources import OLLAMA, OURS, OWN_FILES, FoundFile, in_path
from inglenook.settings import ModelSettings, Settings, SettingsFile
from inglenook_engine.errors import InglenookError, ModelFileError
from inglenook_engine.options import LoadOptions
from inglenook_engine.requests import Effort
from inglenook_engine.status import Watched
from inglenook_engine.weights.header import Header, read_model
from inglenook_engine.weights.projector import Projector

T = TypeVar("T")
STARTER = "HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0"
_TOY = 500_000_000
_FEW = 2
"""Up to this many headers are parsed on a thread, which is quicker than starting a helper."""


class MissingModelError(InglenookError):
    """No model matches the request. The message is worded for the command line."""


class LibraryModel(Struct, frozen=True):
    name: str
    """Unique in any letter case, and the same from one run to the next."""
    title: str
    quantisation: str
    path: Path
    size: int
    context: int
    """The context length that the model was trained for."""
    source: str
    kind: ModelKind = "chat"
    problem: str | None = None
    ours: bool = False
    repo: str = ""
    can_think: bool = False
    """Whether its chat template lets reasoning be switched on and off."""
    efforts: tuple[Effort, ...] = ()
    """The levels of reasoning effort that its chat template tells apart."""
    uses_tools: bool = False
    """Whether its chat template has a format for tool calls. Other models get a general prompt."""
    projector: Path | None = None
    vision: Projector | None = None
    """What the header of `projector` says."""
    usually_sees: bool = False
    """Whether a projector is likely to be published for it."""

    @property
    def sees_images(self) -> bool:
        return self.vision is not None

    def load_options(self, settings: Settings) -> LoadOptions:
        """The user's overrides, with the model's projector."""
        options = settings.models.get(self.name, ModelSettings()).load
        return replace(options, projector=str(self.projector)) if self.projector else options

    @property
    def can_chat(self) -> bool:
        return self.kind == "chat" and not self.problem

    @property
    def can_embed(self) -> bool:
        return self.kind == "embedding" and not self.problem

    def is_from(self, spec: specs.Spec) -> bool:
        """Whether pulling `spec` would only fetch this again."""
        wanted = naming.stem(spec.file.rpartition("/")[2]).upper() or spec.quantisation
        return (
            self.kind in ("chat", "embedding")
            and not self.problem
            and self.repo.casefold() == spec.repo.casefold()
            and wanted in ("", self.quantisation, *naming.labels(self.path.name))
        )


def titled(
    wanted: str, models: Iterable[LibraryModel], kind: ModelKind | None
) -> LibraryModel | None:
    """The one model that the window shows as `wanted`, with or without its quantisation."""
    words = wanted.casefold().split()
    found = [
        model
        for model in models
        if (model.can_chat or model.can_embed) and kind in (None, model.kind)
        for shown in (model.title, f"{model.title} {model.quantisation}")
        if shown.casefold().split() == words
    ]
    if (names := sorted({model.name for model in found}))[1:]:
        raise MissingModelError(f"{wanted} is here as {' and '.join(names)}. Name one.")
    return found[0] if found else None


def download_folder(folders: Folders, settings: Settings) -> Path:
    return Path(settings.download_folder) if settings.download_folder else folders.data / "models"


class Library:
    def __init__(self, folders: Folders, settings: SettingsFile) -> None:
        self.models = Watched[tuple[LibraryModel, ...]](())
        """All models, including broken ones and those that cannot chat. See
        `LibraryModel.can_chat`."""
        self._folders = folders
        self._settings = settings
        self._headers = Headers(folders.cache / "headers")
        self._given: list[Path] = []
        self._fetched: list[Path] = []
        self._present: set[tuple[str, Path]] = set()
        self._turn, self._scanning = asyncio.Lock(), asyncio.Lock()

    @property
    def download_folder(self) -> Path:
        return download_folder(self._folders, self._settings.value)

    @property
    def has_only_starter(self) -> bool:
        repos = {model.repo.casefold() for model in self.models.value if model.can_chat}
        return repos == {specs.parse(STARTER).repo.casefold()}

    def named(self, name: str) -> LibraryModel | None:
        return next((m for m in self.models.value if m.name.casefold() == name.casefold()), None)

    def seeing_model(self, instead_of: LibraryModel | None) -> LibraryModel | None:
        """The model that sees images and is nearest in size to the given one."""
        size = max(instead_of.size, 1) if instead_of else _TOY
        seeing = (m for m in self.models.value if m.sees_images and m != instead_of)
        return min(seeing, key=lambda m: max(m.size / size, size / max(m.size, 1)), default=None)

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
                models, unread = await asyncio.to_thread(self._describe_quickly, files)
                self._show(models)
            if unread:  # Out of turn, so that a `find` need not wait for all.
                await self._headers.parse_in_helper(
                    unread, lambda lot: self._show(self._model(files[p], lot[p]) for p in lot)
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
            return [self._describe(file) for file in files if 0 < _file_size(file.path) <= size]

        async with self._turn:
            models = await asyncio.to_thread(describe, await self._survey())
            self._show(models)
        return models

    async def pulled(self, spec: specs.Spec) -> LibraryModel | None:
        """An intact local copy of `spec`, whichever app downloaded it, or None."""
        async with self._turn:
            files = [f for f in await self._survey() if f.repo.casefold() == spec.repo.casefold()]
            models = await asyncio.to_thread(lambda: [*map(self._describe, files)])
            self._show(models)
        sound = (model for model in models if model.is_from(spec))
        return max(sound, key=lambda model: model.ours, default=None)

    async def register_download(self, download: Path) -> LibraryModel:
        """List a finished download, also if the download folder has changed since it began."""
        self._fetched.append(download)
        return await self._look_up(str(download))

    async def default(self) -> LibraryModel | None:
        """The model used last, or else the smallest above 500 MB, or else the largest."""
        await self.scan()
        last = self.named(self._settings.value.last_model or "")
        if last and last.can_chat:
            return last
        usable = (model for model in self.models.value if model.can_chat)
        return min(usable, key=lambda m: (m.size < _TOY, abs(m.size - _TOY)), default=None)

    async def add(self, path: str | Path) -> tuple[LibraryModel, ...]:
        """List a file or a folder from now on, where it is. Gives the models that it holds."""
        place = await asyncio.to_thread(_absolute, path)
        if not _is_text(place):
            raise InglenookError(f"{str(place)!r} has a name that cannot be kept. Rename it.")
        if not await asyncio.to_thread(os.path.isdir, place):
            await asyncio.to_thread(read_model, place)
        await self._keep_path(place)
        await self.scan()
        return await asyncio.to_thread(_within, place, self.models.value)

    async def pair(self, model: LibraryModel, path: str | Path) -> None:
        """Use the file at `path` as the model's projector from now on."""
        place = await asyncio.to_thread(_absolute, path)
        if not _is_text(place):
            raise InglenookError(f"{str(place)!r} has a name that cannot be kept. Rename it.")
        projector = Projector.of(await asyncio.to_thread(read_model, place))
        if not (projector and projector.suits(self.header(model))):
            cause = "was made for another model" if projector else "is not a projector for images"
            raise ModelFileError(f"{place.name} {cause}. Choose the mmproj file of {model.title}.")
        every = self._settings.value.models
        own = every.get(model.name, ModelSettings())
        own = replace(own, load=replace(own.load, projector=str(place)))
        await self._keep(models={**every, model.name: own})
        await self.scan()

    async def adopt(self, model: LibraryModel) -> None:
        """Add to the library a model that `find` opened by its path."""
        if model.path in self._given and _is_text(model.path):
            await self._keep_path(model.path)

    async def choose_download_folder(self, folder: Path) -> None:
        if not await asyncio.to_thread(os.access, folder, os.W_OK):
            raise InglenookError(f"{folder} cannot be written to. Choose another folder.")
        await self.scan()
        await self._keep(download_folder=str(folder))
        await self.scan()

    async def remove(self, name: str) -> str:
        """Delete a download of ours, or forget a path that the user added. Says which it did."""
        paths = await self._own_paths()
        model, places = None, [str(await asyncio.to_thread(_absolute, name))]
        if places[0] not in paths:
            model = await self._look_up(name)
            self._refuse_if_several(name, model)
            key = await asyncio.to_thread(identity, model.path)
            places = await asyncio.to_thread(lambda: [p for p in paths if identity(Path(p)) == key])
        if model and model.ours:
            await self.delete(model)
        elif model and (model.source != OWN_FILES or not places):
            raise _not_ours(model)
        if places:  # Otherwise nothing is written, so that a full disk can be freed.
            await self._keep(model_paths=tuple(path for path in paths if path not in places))
        self._given = [path for path in self._given if not model or path != model.path]
        await self.scan()
        if model and model.ours:
            return f"Deleted {model.name}."
        return f"{places[0]} is no longer listed. Nothing was deleted."

    async def hide(self, model: LibraryModel) -> None:
        """Hide one of our downloads until `restore` undoes that or `delete` makes it final."""
        await self._change(model, receipts.mark_deleted, time.time())

    async def restore(self, model: LibraryModel) -> None:
        await self._change(model, receipts.mark_deleted, None)

    async def delete(self, model: LibraryModel, *, if_hidden: bool = False) -> None:
        receipt = await asyncio.to_thread(receipts.read, model.path)
        if not if_hidden or (receipt and receipt.deleted_at):
            await self._change(model, receipts.delete_download)

    def _refuse_if_several(self, wanted: str, model: LibraryModel) -> None:
        """Refuse to delete by a repository name that matches several quantisations."""
        if (spec := specs.try_parse(wanted)) and model.is_from(spec):
            names = [one.name for one in self.models.value if one.ours and one.is_from(spec)]
            if names[1:]:
                raise InglenookError(f"{wanted} is here as {' and '.join(names)}. Name one.")

    async def _change(
        self, model: LibraryModel, change: Callable[..., None], *values: object
    ) -> None:
        if not model.ours or not await asyncio.to_thread(receipts.read, model.path):
            raise _not_ours(model)
        await _on_disk(change, model.path, *values)
        await self.scan()

    async def _look_up(self, wanted: str) -> LibraryModel:
        """Reads no header but the one asked for, so that a large library does not delay it."""
        path = await asyncio.to_thread(_absolute, wanted)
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
                model = await asyncio.to_thread(self._describe, file)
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
        files = await _on_disk(scan_files, self._folders.data / "model-names.json", downloads, own)
        files = await asyncio.to_thread(self._with_projectors, files)
        self._present = {(file.name, file.path) for file in files}
        self._show(())
        return files

    def _show(self, models: Iterable[LibraryModel]) -> None:
        every = (*self.models.value, *models)
        merged = {m.name: m for m in every if (m.name, m.path) in self._present}
        self.models.set(tuple(sorted(merged.values(), key=_order)))

    def _describe_quickly(
        self, files: dict[Path, FoundFile]
    ) -> tuple[list[LibraryModel], list[Path]]:
        """The models that need little or no parsing, and the paths of the rest."""
        readings = {path: self._headers.read_if_quick(path) for path in files}
        unread = [path for path, reading in readings.items() if not reading]
        if len(unread) <= _FEW:
            readings |= {path: self._headers.read(path) for path in unread}
            unread = []
        return [self._model(files[path], read) for path, read in readings.items() if read], unread

    def _describe(self, file: FoundFile) -> LibraryModel:
        return self._model(file, self._headers.read(file.path))

    def _model(self, file: FoundFile, reading: HeaderResult) -> LibraryModel:
        model = _model(file, reading)
        if not (model.can_chat and (header := reading.header)):
            return model
        limit = model.load_options(self._settings.value).image_tokens
        path, vision = projectors.first_that_suits(
            header, file.projectors, self._headers.readings, limit
        )
        usual = projectors.usually_sees(header)
        return replace(model, projector=path, vision=vision, usually_sees=usual)

    def _with_projectors(self, files: list[FoundFile]) -> list[FoundFile]:
        overrides = self._settings.value.models.items()
        chosen = {name: own.load.projector for name, own in overrides if own.load.projector}
        files = projectors.with_projectors(files, chosen)
        for path in {path for file in files for path in file.projectors}:
            self._headers.read(path)
        return files

    async def _own_paths(self) -> tuple[str, ...]:
        """The user's added paths, including any that the command line added since the
        window opened."""
        try:
            stored = (await asyncio.to_thread(SettingsFile, self._settings.path)).value.model_paths
        except (InglenookError, OSError):  # Saving reports it.
            stored = ()
        return tuple(dict.fromkeys((*self._settings.value.model_paths, *stored)))

    async def _keep_path(self, place: Path) -> None:
        await self._keep(model_paths=tuple(dict.fromkeys((*await self._own_paths(), str(place)))))

    async def _keep(self, **values: Any) -> None:
        self._settings.change(**values)
        await self._settings.keep(*values)


def _order(model: LibraryModel) -> tuple[str, str]:
    return model.title.casefold(), model.name.casefold()


def _model(file: FoundFile, reading: HeaderResult) -> LibraryModel:
    header, problem = reading.header, reading.problem
    if header and file.source == OLLAMA and (cause := only_ollama_loads(header)):
        problem = (
            f"Only Ollama can load its copy of {file.name}: {cause}. "
            "Download the same model from Hugging Face."
        )
    return LibraryModel(
        name=file.name,
        title=naming.title(file.name, header.metadata.get("general.name") if header else None),
        quantisation=naming.quantisation_in(file.name) or (header.quantisation if header else ""),
        path=file.path,
        size=reading.size,
        context=header.count("context_length") if header else 0,
        source=file.source,
        kind=kind_of(header) if header else "chat",
        problem=problem,
        ours=file.source == OURS,
        repo=file.repo,
        can_think=reading.can_think,
        efforts=reading.efforts,
        uses_tools=reading.native_tools,
    )


async def _on_disk(work: Callable[..., T], *values: object) -> T:
    try:
        return await asyncio.to_thread(work, *values)
    except OSError as error:
        raise InglenookError(
            f"{error.filename or 'The library'} cannot be changed: {error.strerror}. "
            "Check that its disk has room and that no other program has it open."
        ) from None


def _not_ours(model: LibraryModel) -> InglenookError:
    if model.source == OWN_FILES:
        remedy = f"Delete {model.path} yourself, or remove its folder from the library."
    else:
        remedy = f"Remove it where it came from: {model.source}."
    return InglenookError(f"Inglenook deletes only its own downloads, not {model.name}. {remedy}")


def _file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _is_text(path: Path) -> bool:
    """Whether the path is valid Unicode, which it must be to go in the JSON settings."""
    return not re.search("[\\ud800-\\udfff]", str(path))


def _called(name: str, files: list[FoundFile]) -> FoundFile | None:
    aliases = {alias.casefold(): file for file in files for alias in file.aliases}
    return (aliases | {file.name.casefold(): file for file in files}).get(name.casefold())


def _at(key: tuple[int, int], files: list[FoundFile]) -> FoundFile | None:
    return next((file for file in files if identity(file.path) == key), None)


def _within(place: Path, models: Iterable[LibraryModel]) -> tuple[LibraryModel, ...]:
    keys = {identity(file.path) for file in in_path(place)}
    return tuple(model for model in models if identity(model.path) in keys)
