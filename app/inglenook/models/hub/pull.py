"""Downloads one model, and converts it if needed. It runs through `run_on_own_loop`."""

import asyncio
import contextlib
import hashlib
import shutil
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from inglenook.models import companions, receipts
from inglenook.models.companions import CompanionKind
from inglenook.models.hub import checking, client, converting, fetch, offers
from inglenook.models.hub.client import Hub, RemoteFile
from inglenook.models.hub.download_paths import local_name, unfinished
from inglenook.models.hub.fetch import DownloadProgress
from inglenook.models.hub.offers import Offer
from inglenook.models.hub.specs import Spec
from inglenook.models.units import size_text
from inglenook_engine.errors import InglenookError, ModelFileError
from inglenook_engine.weights.convert import SMALL_FILES, check_convertible, projector_of
from inglenook_engine.weights.header import Header, read_model

SPARE_BYTES = 200_000_000
"""Disk space to leave free, so that a download never stops the chats from being saved."""
_LARGEST_SMALL_FILE = 200_000_000


class Pull:
    def __init__(self, spec: Spec, folder: Path, locks: Path, progress: DownloadProgress) -> None:
        self._spec, self._folder, self._locks, self._progress = spec, folder, locks, progress
        self._home = folder.joinpath(*map(local_name, spec.repo.split("/")))

    async def run(
        self,
        wanted: Collection[CompanionKind],
        on_begun: Callable[[str, int], object],
        projector_for: Header | None = None,
    ) -> Path:
        """`on_begun` gets the unfinished folder's name and the size, before any weights arrive.

        With `projector_for`, only that model's projector is fetched, as a download of its own.
        """
        try:
            async with client.connect() as server:
                files = await server.files(self._spec)
                offer = offers.choose(self._spec, files)
                if projector_for:
                    offer = await self._only_projector(server, offer, projector_for)
                elif not offer.converted:
                    offer, header, _ = await checking.confirmed(server, self._spec, files)
                    offer = await self._with_companions(server, offer, wanted, header)
                self._progress.quantisation = offer.quantisation
                # Named by content, so that a file that has changed on the Hub starts afresh.
                content = repr((self._spec.repo.casefold(), offer.files)).encode()
                name = hashlib.sha256(content).hexdigest()[:24]
                async with self._alone_in(name) as work:
                    if offer.converted:
                        offer = await self._check_source(server, offer, files, work)
                    extra = sum(file.size for file in offer.companions.values())
                    on_begun(name, offer.download_size + extra)
                    if offer.converted:
                        model = await self._convert(server, offer, work, "mmproj" in wanted)
                    else:
                        model = await self._take(server, offer, work)
                    shutil.rmtree(work)
                    return model
        except OSError as error:
            raise InglenookError(
                f"{self._spec} cannot be saved in {self._folder}: {error.strerror or error}. "
                "Make room there, or choose another download folder."
            ) from None

    @contextlib.asynccontextmanager
    async def _alone_in(self, name: str) -> AsyncIterator[Path]:
        """Lock the work folder, since the window and the command line may pull the same model."""
        lock = FileLock(self._locks / f"{name}.lock", blocking=False)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                self._progress.activity = "waiting"
                await asyncio.sleep(0.2)
        work = unfinished(self._folder, name)
        try:
            work.mkdir(parents=True, exist_ok=True)
            yield work
        finally:
            if not any(path.suffix.lower() in (".gguf", ".safetensors") for path in work.glob("*")):
                shutil.rmtree(work, ignore_errors=True)
            lock.release()

    async def _with_companions(
        self, server: Hub, offer: Offer, wanted: Collection[CompanionKind], model: Header
    ) -> Offer:
        """Keep the wanted companions that are sound. The model is of use without the others."""
        sound = {}
        for kind, file in offer.companions.items():
            if kind in wanted:
                try:
                    await checking.check_companion(server, self._spec, kind, file, model)
                    sound[kind] = file
                except ModelFileError as error:
                    self._progress.note = f"{file.path} was left out. {error}"
        return replace(offer, companions=sound)

    async def _only_projector(self, server: Hub, offer: Offer, model: Header) -> Offer:
        offer = await self._with_companions(server, offer, ["mmproj"], model)
        if not (file := offer.companions.get("mmproj")):
            raise InglenookError(
                self._progress.note or f"{self._spec.repo} has no projector. Choose another model."
            )
        return Offer(offer.quantisation, file.size, (file,))

    async def _take(self, server: Hub, offer: Offer, work: Path) -> Path:
        places = {file: self._home / local_name(file.path) for file in offer.files}
        first = places[offer.files[0]]
        receipt = receipts.read(first)
        ours = receipt or not any(place.exists() for place in places.values())
        kinds = set(receipt.companions if receipt else ())
        for kind, file in offer.companions.items():
            place = companions.place(first, kind)
            # A file that is there and is not ours stays, and is not deleted with the model.
            if ours and (kind in kinds or not place.exists()):
                places[file] = place
                kinds.add(kind)
        missing = []
        for file, place in places.items():
            if not place.exists():
                missing.append(file)
            elif not await fetch.matches(file, place, self._progress):
                if not ours:
                    raise _in_the_way(place)
                missing.append(file)
        await self._fetch(server, missing, work)
        self._home.mkdir(parents=True, exist_ok=True)
        if ours:
            receipts.write(first, receipts.Receipt(self._spec.repo, None, tuple(sorted(kinds))))
        for file in missing:
            (work / local_name(file.path)).replace(places[file])
        return first

    async def _check_source(
        self, server: Hub, offer: Offer, files: list[RemoteFile], work: Path
    ) -> Offer:
        """Refuses what cannot be converted, and narrows the offer to the weights that are used."""
        for file in files:
            if file.path in SMALL_FILES and file.size < _LARGEST_SMALL_FILE:
                (work / file.path).parent.mkdir(exist_ok=True)
                await fetch.fetch(server, self._spec, file, work / file.path, DownloadProgress())
        listed = {file.path: file for file in files if file.path == local_name(file.path)}
        needed = check_convertible(work, self._spec.repo)
        if absent := [name for name in needed if name not in listed]:
            raise InglenookError(f"{self._spec.repo} lacks {absent[0]}. Choose a GGUF version.")
        return Offer(offer.quantisation, offer.size, tuple(listed[n] for n in needed), True)

    async def _convert(self, server: Hub, offer: Offer, work: Path, with_projector: bool) -> Path:
        place = self._home / f"{self._home.name}-{offer.quantisation}.gguf"
        receipt, projector = receipts.read(place), companions.place(place, "mmproj")
        if place.exists() and not receipt:
            raise _in_the_way(place)
        made, kinds = place, receipt.companions if receipt else ()
        with_projector = with_projector and not projector.exists() and converting.sees(work)
        if with_projector or not _is_sound(place):
            converting.clear(work)
            # Converting to a small quantisation needs room for a full-sized temporary file.
            scratch = offer.download_size if offer.size < offer.download_size // 2 else 0
            await self._fetch(server, offer.files, work, extra=offer.size + scratch)
            made = await converting.converted(
                work, offer.quantisation, self._spec.repo, self._progress
            )
        self._home.mkdir(parents=True, exist_ok=True)
        with_projector = with_projector and projector_of(made).exists()
        kinds = ("mmproj",) if with_projector else kinds
        receipts.write(place, receipts.Receipt(self._spec.repo, None, kinds))
        if with_projector:
            projector_of(made).replace(projector)
        return made.replace(place)

    async def _fetch(
        self, server: Hub, files: Iterable[RemoteFile], work: Path, extra: int = 0
    ) -> None:
        paths = {file: work / local_name(file.path) for file in files}
        self._progress.total = sum(file.size for file in paths)
        have = sum(path.stat().st_size for path in paths.values() if path.exists())
        needed = self._progress.total - have + extra + SPARE_BYTES
        if (free := shutil.disk_usage(work).free) < needed:
            raise InglenookError(
                f"{self._spec} needs {size_text(needed)} in {self._folder}, which has "
                f"{size_text(free)} free. Make room, or choose another download folder."
            )
        for file, path in paths.items():
            await fetch.fetch(server, self._spec, file, path, self._progress)


def _is_sound(model: Path) -> bool:
    try:
        read_model(model)
    except ModelFileError:
        return False
    return True


def _in_the_way(place: Path) -> InglenookError:
    return InglenookError(
        f"{place} is in the way, and is not Inglenook's to replace. "
        "Move it, or choose another download folder."
    )
