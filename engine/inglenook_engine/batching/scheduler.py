"""Decides which requests run, and what goes in the next batch. It knows nothing of tensors."""

from typing import NamedTuple

from inglenook_engine.batching.cache import PromptCache, Slot
from inglenook_engine.batching.job import Job
from inglenook_engine.batching.model import Piece, Traits
from inglenook_engine.batching.pace import DEFAULT_DRAFT_COST, Pace
from inglenook_engine.batching.prefix import common_prefix
from inglenook_engine.options import LiveSettings
from inglenook_engine.requests import Priority

_LONGEST_DRAFT = 24
_WORTH_SHARING = 64
"""Tokens of a common prefix."""


class Work(NamedTuple):
    job: Job
    slot: Slot
    piece: Piece


class Scheduler:
    def __init__(self, cache: PromptCache, traits: Traits, context: int) -> None:
        self.settings = LiveSettings()
        self.pace = Pace(traits)
        self.waiting: list[Job] = []
        self.running: list[Job] = []
        self._cache = cache
        self._traits = traits
        self._recurrent = traits.memory == "recurrent"
        self._context = context
        self._crowded: Priority | None = None
        """The cache ran full, so nothing of this priority or less starts until a request ends."""

    def add(self, job: Job) -> None:
        self.waiting.append(job)
        self.waiting.sort(key=_rank)

    def remove(self, job: Job) -> None:
        if job.slot:
            self._crowded = None
            self._cache.release(job.slot)
            self.running.remove(job)
            job.slot = None
        else:
            self.waiting.remove(job)

    def next_to_start(self) -> Job | None:
        """The waiting job that should start now. Less urgent ones make way for it."""
        for job in [job for job in self.waiting if job.ready]:
            if job.priority == Priority.BACKGROUND and self.running:
                return None
            if self._about_to_be_read(job):
                continue
            while self.running:
                last = max(self.running, key=_rank)
                if last.priority != Priority.BACKGROUND and self._has_room(job):
                    break
                if last.priority <= job.priority:
                    return None
                self._suspend(last)
            return job
        return None

    def start(self, job: Job) -> None:
        job.prepare()
        shared = self._cache.longest_shared(job.tokens) if self._recurrent else 0
        # The last token is always decoded, since its logits are not kept.
        slot = self._cache.take(job.tokens[:-1], job.request.chat)
        self.waiting.remove(job)
        self.running.append(job)
        job.start(slot)
        if not job.ahead and len(slot.tokens) + _WORTH_SHARING < shared < job.anchor:
            job.landmarks.add(shared)  # Other chats start this way too.

    def make_room(self) -> None:
        """The cache is full: evict an idle chat, or else send the least urgent job back."""
        if not self._cache.evict_one():
            if len(self.running) == 1:
                raise RuntimeError("the cache is full, though it holds less than the context")
            last = max(self.running, key=_rank)
            self._suspend(last)
            self._cache.evict_one()
            self._crowded = last.priority

    def batch(self) -> list[Work]:
        """A token of each reply, then as much prompt as there is time for."""
        writers = [job for job in self.running if job.writing]
        batch = [self._work(job, 1, self._draft(job)) for job in writers]
        room = min(self.pace.piece(bool(writers)), self._traits.batch) - len(writers)
        readers = [job for job in self.running if not job.writing]
        for job in sorted(readers, key=lambda job: (job.priority, job.unread)):
            size = min(max(room, 1), job.chunk_limit())
            batch.append(self._work(job, size, []))
            room -= size
            if room <= 0:
                break
        return batch

    def _work(self, job: Job, size: int, draft: list[int]) -> Work:
        assert job.slot
        at = len(job.slot.tokens)
        outputs = 1 + len(draft) if size == job.unread and not job.ahead else 0
        piece = Piece(job.slot.sequence, at, job.tokens[at : at + size] + draft, outputs)
        return Work(job, job.slot, piece)

    def _draft(self, job: Job) -> list[int]:
        # Beside other requests a draft would slow them, and a recurrent state cannot take it back.
        if not self.settings.speculate or len(self.running) > 1 or self._recurrent:
            return []
        most = min(_LONGEST_DRAFT, self._traits.outputs - 1, job.most - job.written - 1)
        cost = DEFAULT_DRAFT_COST if job.repeatable else self.pace.draft_cost()
        return job.drafter.draft(most, cost)

    def _has_room(self, job: Job) -> bool:
        seats = min(self.settings.replies_at_once, self._traits.sequences)
        crowded = self._crowded is not None and job.priority >= self._crowded
        if len(self.running) >= seats or crowded:
            return False
        cells, counted = 0, list[Job]()
        for each in [*self.running, job]:
            shared = (common_prefix(each.tokens, other.tokens) for other in counted)
            cells += len(each.tokens) - max(shared, default=0)
            counted.append(each)
        return cells < self._context

    def _about_to_be_read(self, job: Job) -> bool:
        return not self._recurrent and any(
            common_prefix(job.tokens, other.tokens) - (len(other.tokens) - other.unread)
            > _WORTH_SHARING
            for other in self.running
            if not other.writing
        )

    def _suspend(self, job: Job) -> None:
        self.remove(job)
        self.add(job)


def _rank(job: Job) -> tuple[int, bool, int]:
    return job.priority, job.ahead, job.ticket
