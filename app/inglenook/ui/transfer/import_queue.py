"""Runs the window's imports one after another, and holds the status to show for them."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from PySide6.QtCore import QObject

from inglenook.chats.store.imports import Import
from inglenook.transfer.importing.job import ImportJob
from inglenook.transfer.importing.nearby import Nearby, nearby_chats
from inglenook.transfer.importing.outcome import (
    ImportProgress,
    Outcome,
    count,
    import_summary,
    undo_summary,
)
from inglenook.transfer.importing.records import Skip
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched

OFFER_ANSWERED = "import_offer_answered"


class ImportStatus(Struct, frozen=True):
    phase: Literal["offer", "working", "done", "failed"]
    title: str
    text: str
    fraction: float = 0
    undoable: int | None = None
    skips: Sequence[Skip] = ()


class ImportQueue(QObject):
    def __init__(self, shell: Shell, parent: QObject) -> None:
        super().__init__(parent)
        self._chats, self._tasks = shell.services.chats, shell.tasks
        self._window_state = shell.services.window_state
        self._services = shell.services
        self._turn = asyncio.Lock()
        self._job: ImportJob | None = None
        self.status: Watched[ImportStatus | None] = Watched(None)
        self.nearby: Watched[list[Nearby]] = Watched([])
        self.past: Watched[list[Import]] = Watched([])

    def start(self) -> None:
        self._tasks.start(self._start())

    def bring_in(self, paths: Sequence[Path]) -> None:
        self._tasks.start(self._bring_in(paths))

    def restore(self, backup: Path) -> None:
        self._tasks.start(self._restore(backup))

    def accept_offer(self) -> None:
        self.dismiss()
        self.bring_in([each.folder for each in self.nearby.value])

    def undo(self, import_: int) -> None:
        self._tasks.start(self._undo(import_))

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def dismiss(self) -> None:
        if self.status.value and self.status.value.phase == "offer":
            self._window_state.remember(OFFER_ANSWERED, True)
        self.status.set(None)

    def look_nearby(self) -> None:
        self._tasks.start(self._look_nearby())

    def catch_up(self) -> None:
        """Pick up any imports that the command line has made while the window was open."""
        if not self._turn.locked():
            self._tasks.start(self._catch_up())

    async def _start(self) -> None:
        async with self._turn:
            self.past.set(await self._chats.list_imports())
        if self._window_state.recall(OFFER_ANSWERED) or self.past.value:
            return
        await self._look_nearby()
        if (nearby := self.nearby.value) and not self.status.value:
            apps = self.tr(" and ").join(dict.fromkeys(each.app for each in nearby))
            words = self.tr("Found {} in {}. The originals stay as they are.")
            text = words.format(count(sum(each.chats for each in nearby)), apps)
            self.status.set(ImportStatus("offer", self.tr("Bring your chats"), text))

    async def _look_nearby(self) -> None:
        self.nearby.set(await asyncio.to_thread(nearby_chats))

    async def _catch_up(self) -> None:
        async with self._turn:
            if (past := await self._chats.list_imports()) != self.past.value:
                self.past.set(past)
                await self._chats.refresh()

    async def _bring_in(self, paths: Sequence[Path]) -> ImportStatus | None:
        """Returns the final status, unless the import failed or was cancelled."""
        skips: list[Skip] = []
        working = ImportStatus("working", self.tr("Importing chats"), self.tr("Reading…"))

        def show(step: ImportProgress) -> None:
            skips.extend(step.skips)
            done = step.outcome.imported + step.outcome.updated + step.outcome.already
            text = self.tr("{} so far").format(count(done)) if done else working.text
            self.status.set(replace(working, text=text, fraction=step.outcome.fraction))

        async with self._turn:
            self.status.set(working)
            if outcome := await self._run(ImportJob(self._chats, paths), show):
                title = self.tr("Import cancelled") if outcome.cancelled else self.tr("Import done")
                self.status.set(
                    ImportStatus("done", title, import_summary(outcome), 1, outcome.id, skips)
                )
            return self.status.value if outcome and not outcome.cancelled else None

    async def _restore(self, backup: Path) -> None:
        from inglenook.transfer.backup.preferences import restore_preferences
        from inglenook.transfer.backup.reading import read_manifest

        app = self._services
        try:
            manifest = await asyncio.to_thread(read_manifest, backup)
        except InglenookError as error:
            self.status.set(ImportStatus("failed", self.tr("That did not work"), str(error)))
            return
        if done := await self._bring_in([backup]):
            said = await restore_preferences(manifest, app.settings, app.presets, app.tools.servers)
            title, text = self.tr("Backup restored"), f"{done.text} {said}"
            self.status.set(replace(done, title=title, text=text))

    async def _undo(self, import_: int) -> None:
        working = ImportStatus(
            "working", self.tr("Undoing the import"), self.tr("Removing its chats…")
        )

        def show(step: ImportProgress) -> None:
            self.status.set(replace(working, fraction=step.outcome.fraction))

        async with self._turn:
            self.status.set(working)
            if outcome := await self._run(ImportJob(self._chats, import_), show):
                title = self.tr("Undo cancelled") if outcome.cancelled else self.tr("Import undone")
                self.status.set(ImportStatus("done", title, undo_summary(outcome)))

    async def _run(self, job: ImportJob, show: Callable[[ImportProgress], None]) -> Outcome | None:
        self._job, outcome = job, None
        try:
            outcome = await job.run(show)
        except (InglenookError, OSError) as error:
            self.status.set(ImportStatus("failed", self.tr("That did not work"), str(error)))
        self._job = None
        self.past.set(await self._chats.list_imports())
        return outcome
