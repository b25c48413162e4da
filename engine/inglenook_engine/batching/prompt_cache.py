"""The prompt cache: which tokens each of the model's sequences holds, and which to reuse."""

from dataclasses import dataclass, field
from typing import NamedTuple

from inglenook_engine.batching.disk_cache import SavedStateStore
from inglenook_engine.batching.model import Model
from inglenook_engine.batching.prefix import common_prefix

WORTH_SAVING = 32
"""Fewer tokens than this are read again sooner than they are fetched."""


class Checkpoint(NamedTuple):
    """A recurrent model's state, from which it can go on."""

    at: int
    state: bytearray
    lasting: bool
    """It marks a turn, not a place in a draft or in a long read."""


@dataclass(eq=False)
class Slot:
    """One of the model's sequences."""

    sequence: int
    tokens: list[int] = field(default_factory=list)
    busy: bool = False
    chat: str | None = None
    anchor: int = 0
    """A prompt that agrees this far continues the same conversation, and may take the slot over."""
    prefill_only: bool = False
    """It ends in a draft, which the chat's next prompt may replace."""
    settled: int = 0
    """How far any next turn will agree. Unlike the anchor, it is never inside a draft."""
    checkpoints: list[Checkpoint] = field(default_factory=list)


class PromptCache:
    def __init__(self, model: Model, saved: SavedStateStore | None) -> None:
        self._model = model
        self._saved = saved
        self._slots = [Slot(sequence) for sequence in range(model.capabilities.max_sequences)]
        """The least recently used comes first."""

    def take(self, tokens: list[int], chat: str | None) -> Slot:
        """A slot that holds as much of the start of `tokens` as can be had without reading."""
        if len(self._idle()) > 1:
            # Their cells are mixed. Saving them all and fetching one puts it at the front.
            self._offload_idle()
        slot = self._restore_from_disk(tokens) or self._reuse_resident(tokens, chat)
        self.rewind(slot, common_prefix(slot.tokens, tokens))
        slot.busy, slot.chat = True, chat
        self._offload_idle()
        return slot

    def longest_shared(self, tokens: list[int]) -> int:
        return max(common_prefix(slot.tokens, tokens) for slot in self._slots)

    def release(self, slot: Slot) -> None:
        slot.busy = False
        self._slots.remove(slot)
        self._slots.append(slot)

    def rewind(self, slot: Slot, length: int) -> None:
        """Keep at most `length` tokens: fewer, if the model cannot go on from just there."""
        if length < len(slot.tokens):
            self.repair(slot, length)

    def repair(self, slot: Slot, length: int) -> None:
        """Rewind, without trusting that the sequence ends where `slot.tokens` does."""
        model = self._model
        slot.checkpoints = [point for point in slot.checkpoints if point.at <= length]
        usable = model.capabilities.memory != "recurrent"
        if slot.checkpoints:
            length, state, _ = slot.checkpoints[-1]
            usable = model.restore(slot.sequence, state, partial=True)
        if not (usable and model.rewind(slot.sequence, length)):
            length, slot.checkpoints = 0, []
            model.rewind(slot.sequence, 0)
        del slot.tokens[length:]

    def checkpoint(self, slot: Slot, lasting: bool) -> None:
        """Each is large. The first, often a system prompt, and the last two turns' are kept."""
        kept = [point for point in slot.checkpoints if point.lasting]
        if lasting:
            del kept[1:-1]
        state = self._model.save(slot.sequence, partial=True)
        slot.checkpoints = [*kept, Checkpoint(len(slot.tokens), state, lasting)]

    def evict_one(self) -> bool:
        """Free the cells of the least recently used idle slot, if there is one."""
        for slot in self._idle():
            self._evict(slot)
            return True
        return False

    def _offload_idle(self) -> None:
        """Move idle chats to the disk where they would slow attention, if it can take them."""
        for slot in self._idle() if self._model.capabilities.idle_slows_attention else ():
            if self._saved and self._saved.working and self._save(slot):
                self.rewind(slot, 0)

    def forget(self, chat: str) -> None:
        for slot in self._idle():
            if slot.chat == chat:
                self.rewind(slot, 0)
        if self._saved:
            self._saved.forget(chat)

    def close(self, save: bool) -> None:
        if self._saved:
            try:
                while save and self.evict_one():
                    pass
            finally:
                self._saved.close()

    def _idle(self) -> list[Slot]:
        return [slot for slot in self._slots if slot.tokens and not slot.busy]

    def _reusable(self, slot: Slot, tokens: list[int]) -> int:
        shared = common_prefix(slot.tokens, tokens)
        if self._model.capabilities.memory == "recurrent" and shared < len(slot.tokens):
            return max((point.at for point in slot.checkpoints if point.at <= shared), default=0)
        return shared

    def _reuse_resident(self, tokens: list[int], chat: str | None) -> Slot:
        """The nearest slot if this prompt carries it on, else a slot that shares its cells."""
        source = max(self._slots, key=lambda slot: self._reusable(slot, tokens))
        if not self._reusable(source, tokens):
            return self._empty_slot()
        kept = min(source.settled, source.anchor) if source.prefill_only else source.anchor
        if not source.busy and source.chat == chat and common_prefix(source.tokens, tokens) >= kept:
            return source
        slot = self._empty_slot(spare=source)
        if slot is not source:
            self._model.share(source.sequence, slot.sequence)
            slot.tokens, slot.checkpoints = source.tokens.copy(), source.checkpoints.copy()
            slot.settled = source.settled
        return slot

    def _empty_slot(self, spare: Slot | None = None) -> Slot:
        free = [slot for slot in self._slots if not slot.busy]
        slot = min(free, key=lambda slot: (slot is spare, bool(slot.tokens)))
        if slot is not spare:
            self._evict(slot)
        return slot

    def _restore_from_disk(self, tokens: list[int]) -> Slot | None:
        """A slot restored from disk, if that saves enough reading and there is room."""
        if not self._saved:
            return None
        resident = max(self._reusable(slot, tokens) for slot in self._slots)
        capabilities = self._model.capabilities
        entry, length = self._saved.best(tokens, whole=capabilities.memory != "plain")
        if not entry or length - resident < max(WORTH_SAVING, len(entry.tokens) // 64):
            return None
        if (state := self._saved.read(entry)) is None:
            return None
        room = (
            0 if capabilities.idle_slows_attention else self._model.info.context - len(entry.tokens)
        )
        while sum(len(slot.tokens) for slot in self._slots) > room and self.evict_one():
            pass
        slot = self._empty_slot()
        if not self._model.restore(slot.sequence, state):
            self._model.rewind(slot.sequence, 0)
            return None
        slot.tokens, slot.settled = entry.tokens.tolist(), len(entry.tokens)
        if capabilities.memory == "recurrent":
            self.checkpoint(slot, lasting=True)
        return slot

    def _evict(self, slot: Slot) -> None:
        self._save(slot)
        self.rewind(slot, 0)

    def _save(self, slot: Slot) -> bool:
        """False if something worth keeping could not be kept."""
        if not self._saved:
            return False
        if self._model.capabilities.memory != "plain":
            # Its saved state cannot be rewound, so it must end where the next turn agrees.
            self.rewind(slot, slot.settled)
        if len(slot.tokens) < WORTH_SAVING or self._saved.has(slot.tokens):
            return True
        anchor = min(max(slot.anchor, WORTH_SAVING), len(slot.tokens))
        return self._saved.put(slot.tokens, anchor, slot.chat, self._model.save(slot.sequence))
