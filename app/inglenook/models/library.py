"""The library: choosing, adding and removing models. Other apps' files are only ever read."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from inglenook.models import receipts
from inglenook.models.file_scan import identity
from inglenook.models.hub import specs
from inglenook.models.library_index import LibraryIndex, absolute_path, on_disk
from inglenook.models.library_model import LibraryModel
from inglenook.models.sources import OWN_FILES, in_path
from inglenook_engine.errors import InglenookError, ModelFileError
from inglenook_engine.weights.header import read_model
from inglenook_engine.weights.projector import Projector

STARTER = "HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0"
_TOY_SIZE = 500_000_000
"""A model of fewer bytes than this is too weak to be anyone's first choice."""


def is_starter(model: LibraryModel) -> bool:
    return model.repo.casefold() == specs.parse(STARTER).repo.casefold()


class Library(LibraryIndex):
    @property
    def starter_is_best(self) -> bool:
        """Whether the starter is here, and any other model that chats is a toy too."""
        models = [model for model in self.models.value if model.can_chat]
        return any(map(is_starter, models)) and all(
            is_starter(model) or model.size < _TOY_SIZE for model in models
        )

    def seeing_model(self, instead_of: LibraryModel | None) -> LibraryModel | None:
        """The model that sees images and is nearest in size to the given one."""
        size = max(instead_of.size, 1) if instead_of else _TOY_SIZE
        seeing = (m for m in self.models.value if m.sees_images and m != instead_of)
        return min(seeing, key=lambda m: max(m.size / size, size / max(m.size, 1)), default=None)

    async def default(self) -> LibraryModel | None:
        """The model used last, or else the smallest above 500 MB, or else the largest."""
        await self.scan()
        last = self.named(self._settings.value.last_model or "")
        if last and last.can_chat:
            return last
        usable = (model for model in self.models.value if model.can_chat)
        return min(
            usable, key=lambda m: (m.size < _TOY_SIZE, abs(m.size - _TOY_SIZE)), default=None
        )

    async def add(self, path: str | Path) -> tuple[LibraryModel, ...]:
        """List a file or a folder from now on, where it is. Gives the models that it holds."""
        place = await _keepable(path)
        if not await asyncio.to_thread(os.path.isdir, place):
            await asyncio.to_thread(read_model, place)
        await self._keep_path(place)
        await self.scan()
        return await asyncio.to_thread(_within, place, self.models.value)

    async def pair(self, model: LibraryModel, path: str | Path) -> None:
        """Use the file at `path` as the model's projector from now on."""
        place = await _keepable(path)
        projector = Projector.of(await asyncio.to_thread(read_model, place))
        if not (projector and projector.suits(self.header(model))):
            cause = "was made for another model" if projector else "is not a projector for images"
            raise ModelFileError(f"{place.name} {cause}. Choose the mmproj file of {model.title}.")
        models = self._settings.value.models_with_load(model.name, projector=str(place))
        await self._keep(models=models)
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
        model, places = None, [str(await asyncio.to_thread(absolute_path, name))]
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
        await on_disk(change, model.path, *values)
        await self.scan()

    async def _keep_path(self, place: Path) -> None:
        await self._keep(model_paths=tuple(dict.fromkeys((*await self._own_paths(), str(place)))))

    async def _keep(self, **values: Any) -> None:
        self._settings.change(**values)
        await self._settings.keep(*values)


def _not_ours(model: LibraryModel) -> InglenookError:
    if model.source == OWN_FILES:
        remedy = f"Delete {model.path} yourself, or remove its folder from the library."
    else:
        remedy = f"Remove it where it came from: {model.source}."
    return InglenookError(f"Inglenook deletes only its own downloads, not {model.name}. {remedy}")


async def _keepable(path: str | Path) -> Path:
    place = await asyncio.to_thread(absolute_path, path)
    if not _is_text(place):
        raise InglenookError(f"{str(place)!r} has a name that cannot be kept. Rename it.")
    return place


def _is_text(path: Path) -> bool:
    """Whether the path is valid Unicode, which it must be to go in the JSON settings."""
    return not re.search("[\\ud800-\\udfff]", str(path))


def _within(place: Path, models: Iterable[LibraryModel]) -> tuple[LibraryModel, ...]:
    keys = {identity(file.path) for file in in_path(place)}
    return tuple(model for model in models if identity(model.path) in keys)
