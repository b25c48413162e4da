"""The synchronous engine: add requests, then step until they end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from inglenook_engine.batching.cache import PromptCache
from inglenook_engine.batching.interrupts import Interrupts
from inglenook_engine.batching.job import Aside, Job
from inglenook_engine.batching.model import Model
from inglenook_engine.batching.saved import SavedStates
from inglenook_engine.batching.scheduler import Scheduler, Work
from inglenook_engine.cores import usable_cores
from inglenook_engine.errors import Failure
from inglenook_engine.events import Failed, Final, PromptProgress
from inglenook_engine.messages import Happened, Submit
from inglenook_engine.options import DiskCache, LiveSettings
from inglenook_engine.requests import Request
from inglenook_engine.text.prompt import Prompter

_LONG_PIECE = 64


class Engine:
    def __init__(self, model: Model, disk_cache: DiskCache | None = None) -> None:
        self._prompter = Prompter(model.vocabulary, model.template)
        notes = (*model.info.notes, *self._prompter.notes)
        self.info = replace(model.info, can_think=self._prompter.can_think, notes=notes)
        self.interrupts = Interrupts(model)
        self._model = model
        saved = SavedStates(disk_cache, model.traits.state_key) if disk_cache else None
        self._cache = PromptCache(model, saved)
        self._scheduler = Scheduler(self._cache, model.traits, model.info.context)
        self._jobs: dict[int, Job] = {}
        self._reports: list[Happened] = []

    @property
    def busy(self) -> bool:
        """Whether a step has work to do."""
        return any(job.ready for job in self._jobs.values())

    def configure(self, settings: LiveSettings) -> None:
        self._scheduler.settings = settings
        self._model.set_threads(settings.threads or usable_cores())

    def count_tokens(self, request: Request) -> int:
        """This one is safe from any thread."""
        return len(self._prompter.build(request, None).tokens)

    def add(self, submit: Submit, aside: Aside | None = None) -> None:
        self.interrupts.added(submit.ticket)
        try:
            prompt = self._prompter.build(submit.request, self.info.context)
            job = Job(submit, prompt, self._model)
            if aside:
                job.prepare_aside(aside)
        except Exception as error:
            self._reports.append(Happened(submit.ticket, Failed(Failure.of(error))))
            return
        for other in list(self._jobs.values()):
            if other.ahead and other.request.chat == job.request.chat:
                self.cancel(other.ticket)
        self._jobs[job.ticket] = job
        self._scheduler.add(job)

    def cancel(self, ticket: int) -> None:
        self.interrupts.cancelled(ticket)
        if job := self._jobs.get(ticket):
            self._end(job, job.finished("cancelled"))

    def forget(self, chat: str) -> None:
        for job in list(self._jobs.values()):
            if job.request.chat == chat:
                self.cancel(job.ticket)
        self._cache.forget(chat)

    def admit(self) -> None:
        """Start the waiting requests that there is room for."""
        while job := self._scheduler.next_to_start():
            with self._alone(job):
                self._scheduler.start(job)

    def step(self) -> None:
        """Decode one batch, made from every running request."""
        if not (batch := self._scheduler.batch()):
            return
        with self.interrupts.during(batch):
            began = time.perf_counter()
            outcome = self._model.decode([work.piece for work in batch])
        if outcome == "full":
            self._scheduler.make_room()
        elif outcome == "aborted":
            for work in batch:
                self._cache.repair(work.slot, work.piece.position)
        else:
            rows = 0
            for work in batch:
                rows += len(work.piece.tokens)
                with self._alone(work.job):
                    self._record(work, rows - work.piece.outputs)
            self._scheduler.pace.record(rows, time.perf_counter() - began)

    def take_reports(self) -> list[Happened]:
        for job in self._scheduler.running:
            self._report(job)
        reports, self._reports = self._reports, []
        return reports

    def drop_requests(self) -> None:
        """Report the text that is held back, and leave the final events to the connector."""
        for job in list(self._jobs.values()):
            self._end(job, None)

    def close(self, save: bool) -> None:
        self._cache.close(save)

    def _record(self, work: Work, row: int) -> None:
        job, slot, piece = work
        slot.tokens.extend(piece.tokens)
        if self._model.traits.memory == "recurrent":
            self._mark(work)
        if piece.outputs:
            draft = piece.tokens[len(piece.tokens) - piece.outputs + 1 :]
            accepted = 0
            while True:
                token = job.write(row + accepted)
                if job.reason or accepted == len(draft) or token != draft[accepted]:
                    break
                accepted += 1
            if draft:
                job.drafter.record(len(draft), accepted)
                self._cache.rewind(slot, len(job.tokens) - 1)
        elif job.ahead:
            job.reason = None if job.unread else "stop"
        elif not job.written:
            job.events.append(PromptProgress(len(slot.tokens), len(job.tokens)))
        if job.reason:
            self._end(job, job.finished(job.reason))

    def _mark(self, work: Work) -> None:
        """Take a checkpoint at a landmark, and in a long read that an abort would undo."""
        job, slot, piece = work
        if len(slot.tokens) in job.landmarks:
            self._cache.checkpoint(slot, lasting=not job.ahead)
        elif self._model.traits.interruptible and len(piece.tokens) >= _LONG_PIECE:
            self._cache.checkpoint(slot, lasting=False)

    @contextmanager
    def _alone(self, job: Job) -> Iterator[None]:
        """An error in here fails this job, and touches no other."""
        try:
            yield
        except Exception as error:
            if job.slot:
                self._cache.repair(job.slot, 0)
            self._end(job, Failed(Failure.of(error)))

    def _end(self, job: Job, final: Final | None) -> None:
        job.close()
        del self._jobs[job.ticket]
        self._scheduler.remove(job)
        job.events += [final] if final else []
        self._report(job)

    def _report(self, job: Job) -> None:
        self._reports += [Happened(job.ticket, event) for event in job.events]
        job.events.clear()
