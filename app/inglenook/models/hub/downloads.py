"""The downloads under way, which can be paused and which outlive the app."""

import asyncio
import contextlib
import hashlib
import time
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from inglenook.atomic_write import write_atomically
from inglenook.folders import Folders
from inglenook.models import companions, naming
from inglenook.models.companions import COMPANION_KINDS, CompanionKind
from inglenook.models.hub import specs
from inglenook.models.hub.client import NeedsTokenError
from inglenook.models.hub.download_paths import discard, unfinished
from inglenook.models.hub.fetch import DownloadPhase, DownloadProgress
from inglenook.models.hub.specs import Spec
from inglenook.models.library import Library
from inglenook.models.library_index import download_folder
from inglenook.models.library_model import LibraryModel
from inglenook.settings import SettingsFile
from inglenook.tasks import Tasks, run_on_own_loop
from inglenook_engine.errors import InglenookError
from inglenook_engine.log import log
from inglenook_engine.status import Watched
from inglenook_engine.weights.header import Header

_REPORT_EVERY = 0.2
Companions = tuple[CompanionKind, ...] | None
"""The companion files to fetch, also for a model that is here. None is all, for a new model."""


class Download(Struct, frozen=True):
    id: str
    spec: Spec
    phase: DownloadPhase | Literal["paused", "failed", "done"] = "starting"
    quantisation: str = ""
    done: int = 0
    total: int = 0
    speed: float = 0.0
    """The download's speed, in bytes a second."""
    error: str | None = None
    needs_token: bool = False
    model: LibraryModel | None = None
    companions: Companions = None
    note: str = ""
    """What a finished download left out, and why."""

    @property
    def title(self) -> str:
        return naming.title(self.spec.repo.partition("/")[2])

    @property
    def running(self) -> bool:
        return self.phase not in ("paused", "failed", "done")

    @property
    def fraction(self) -> float:
        return min(self.done / self.total, 1.0) if self.total else 0.0

    @property
    def seconds_left(self) -> float | None:
        return (self.total - self.done) / self.speed if self.speed else None


class _ResumeRecord(Struct, frozen=True):
    """What is kept on disk about an unfinished download."""

    spec: Spec
    folder: str
    work: str
    quantisation: str
    total: int
    companions: Companions = None


class Downloads:
    def __init__(self, folders: Folders, settings: SettingsFile, library: Library) -> None:
        self.all = Watched[tuple[Download, ...]](())
        self._records = folders.data / "downloads"
        self._folders, self._settings, self._library = folders, settings, library
        self._tasks = Tasks()
        self._steps: dict[str, asyncio.Lock] = {}
        self._fetching: dict[str, asyncio.Task[None]] = {}
        library.models.listen(self._drop_deleted)

    def get(self, key: str) -> Download | None:
        return next((download for download in self.all.value if download.id == key), None)

    def start(self, spec: str | Spec, companions: Companions = None) -> str:
        """Begin, or go on with, REPO[:QUANT] or a link. Gives the download's id."""
        wanted = specs.parse(spec) if isinstance(spec, str) else spec
        key = id_of(wanted)
        if not self.get(key):
            self.all.set((*self.all.value, Download(key, wanted, "paused", wanted.quantisation)))
        if companions is not None:
            self._update(key, companions=companions)
        self.resume(key)
        return key

    async def pull(self, spec: str | Spec, companions: Companions = None) -> LibraryModel:
        """Start the download, wait for it to finish, and return the model."""
        wanted = specs.parse(spec) if isinstance(spec, str) else spec
        key = self.start(wanted, companions)
        while (download := self.get(key)) and download.running:
            await self.all.after(self.all.snapshot.version)
        if download and download.model:
            return download.model
        cause = (download and download.error) or "It was stopped. Pull it again."
        raise InglenookError(cause if wanted.repo in cause else f"{wanted} was not pulled. {cause}")

    def resume(self, key: str) -> None:
        if (download := self.get(key)) and not download.running:
            self._update(key, phase="starting", error=None, needs_token=False, model=None)
            self._fetching[key] = self._in_turn(key, lambda: self._run(download))

    def pause(self, key: str) -> None:
        if (download := self.get(key)) and download.running:
            self._fetching.pop(key).cancel()
            self._update(key, phase="paused", speed=0.0)

    def cancel(self, key: str) -> None:
        """Remove a download from the list and delete its unfinished files. A finished model
        stays."""
        self.pause(key)
        self.all.set(tuple(download for download in self.all.value if download.id != key))
        self._in_turn(key, lambda: asyncio.to_thread(self._forget, key))

    async def restore(self) -> None:
        """List, as paused, what an earlier run left unfinished. It does not use the network."""
        for download in await asyncio.to_thread(self._left_over):
            if download.id not in self._steps and not self.get(download.id):
                self.all.set((*self.all.value, download))

    async def close(self) -> None:
        for download in self.all.value:
            self.pause(download.id)
        await self._tasks.wait()

    def _in_turn(self, key: str, step: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        """Run `step` after the download's previous step has ended, so that they never share
        its files."""
        steps = self._steps.setdefault(key, asyncio.Lock())

        async def run() -> None:
            async with steps:
                await step()

        return self._tasks.start(run())

    async def _run(self, download: Download) -> None:
        key, spec = download.id, download.spec
        try:
            model = await self._library.pulled(spec)
            kinds = download.companions or ()
            if not model:
                model = await self._library.register_download(await self._fetch(download))
            elif await asyncio.to_thread(lacks, model, kinds):
                model = await self._add_companions(download, model)
            await asyncio.to_thread(self._forget, key)
        except InglenookError as error:
            needs_token = isinstance(error, NeedsTokenError)
            self._update(key, phase="failed", speed=0.0, error=str(error), needs_token=needs_token)
        except Exception as error:
            log.exception("download failed", repo=spec.repo)
            message = f"The download of {spec} met an error: {error!r}. Try it again."
            self._update(key, phase="failed", speed=0.0, error=message)
        else:
            self._update(key, phase="done", speed=0.0, quantisation=model.quantisation, model=model)

    async def _add_companions(self, download: Download, model: LibraryModel) -> LibraryModel:
        # Name the quantisation that is here, or the default one would be fetched as well.
        spec = replace(download.spec, quantisation=download.spec.quantisation or model.quantisation)
        foreign = None if model.ours else self._library.header(model)
        fetched = await self._fetch(replace(download, spec=spec), projector_for=foreign)
        await self._library.register_download(fetched)
        model = await self._library.pulled(spec) or model
        now = self.get(download.id)
        if "mmproj" in (download.companions or ()) and now and not (model.sees_images or now.note):
            self._update(download.id, note=f"{spec.repo} has no projector for {model.title}.")
        return model

    async def _fetch(self, download: Download, projector_for: Header | None = None) -> Path:
        key, spec, chosen = download.id, download.spec, download.companions
        wanted = COMPANION_KINDS if chosen is None else chosen
        earlier = await asyncio.to_thread(self._begun, key)
        folder = download_folder(self._folders, self._settings.value)
        progress = DownloadProgress(quantisation=spec.quantisation)

        def keep(work: str, total: int) -> None:
            # The earlier attempt used another download folder, or an older upload of the model.
            if earlier and (earlier.folder, earlier.work) != (str(folder), work):
                discard(unfinished(Path(earlier.folder), earlier.work), self._records)
            begun = _ResumeRecord(spec, str(folder), work, progress.quantisation, total, chosen)
            write_atomically(self._records / f"{key}.json", msgspec.json.encode(begun))

        async def pull() -> Path:
            # This brings in the converter, so it is imported here, on the download's own thread.
            from inglenook.models.hub.pull import Pull

            job = Pull(spec, folder, self._records, progress)
            return await job.run(wanted, keep, projector_for)

        watching = self._tasks.start(self._watch(key, progress, self._fetching[key]))
        try:
            return await run_on_own_loop(pull)
        finally:
            watching.cancel()
            self._update(key, note=progress.note)
            if progress.total:
                self._update(key, done=progress.done, total=progress.total)

    async def _watch(self, key: str, progress: DownloadProgress, task: asyncio.Task[None]) -> None:
        samples = deque([(time.monotonic(), 0)], maxlen=round(5 / _REPORT_EVERY))
        while True:
            await asyncio.sleep(_REPORT_EVERY)
            if task.cancelling():
                return
            (then, before), now = samples[0], time.monotonic()
            speed = (progress.received - before) / (now - then)
            if progress.activity != "downloading":
                speed = 0.0
                samples.clear()
            samples.append((now, progress.received))
            figures = {"done": progress.done, "total": progress.total} if progress.total else {}
            self._update(
                key,
                phase=progress.activity,
                quantisation=progress.quantisation,
                speed=speed,
                **figures,
            )

    def _drop_deleted(self, models: tuple[LibraryModel, ...]) -> None:
        names = {model.name for model in models}
        self.all.set(tuple(d for d in self.all.value if not d.model or d.model.name in names))

    def _update(self, key: str, **values: Any) -> None:
        self.all.set(tuple(replace(d, **values) if d.id == key else d for d in self.all.value))

    def _begun(self, key: str) -> _ResumeRecord | None:
        try:
            return msgspec.json.decode(
                (self._records / f"{key}.json").read_bytes(), type=_ResumeRecord
            )
        except (OSError, msgspec.DecodeError):
            return None

    def _forget(self, key: str) -> None:
        if begun := self._begun(key):
            discard(unfinished(Path(begun.folder), begun.work), self._records)
            (self._records / f"{key}.json").unlink(missing_ok=True)

    def _left_over(self) -> list[Download]:
        found = []
        for record in sorted(self._records.glob("*.json")):
            if begun := self._begun(record.stem):
                done = 0
                with contextlib.suppress(OSError):
                    work = unfinished(Path(begun.folder), begun.work)
                    done = min(sum(path.stat().st_size for path in work.iterdir()), begun.total)
                figures = begun.quantisation, done, begun.total
                found.append(
                    Download(
                        record.stem, begun.spec, "paused", *figures, companions=begun.companions
                    )
                )
        return found


def lacks(model: LibraryModel, kinds: tuple[CompanionKind, ...]) -> bool:
    """Whether a companion could be added to the model.

    Other apps' folders are never written to, but a projector can lie in ours.
    """
    if "mmproj" in kinds and model.can_chat and not model.sees_images:
        return True
    return "mtp" in kinds and model.ours and not companions.place(model.path, "mtp").exists()


def id_of(spec: Spec) -> str:
    return hashlib.sha256(repr(spec).casefold().encode()).hexdigest()[:16]
