"""The prompt cache: which tokens each sequence of the KV cache holds, and which can be reused."""

from dataclasses import dataclass, field
from typing import NamedTuple

from inglenook_engine.batching.disk_cache import SavedStateStore
from inglenook_engine.batching.model import Model
from inglenook_engine.batching.prefix import common_prefix

WORTH_SAVING = 32
"""A sequence with fewer tokens than this is quicker to prefill again than to restore from disk."""


class Checkpoint(NamedTuple):
    """A copy of a recurrent model's state after `at` tokens. It can rewind only to these."""

    at: int
    state: bytearray
    lasting: bool
    """True at the end of a sent prompt. The others are dropped at the next checkpoint."""


@dataclass(eq=False)
class Slot:
    """One sequence of the KV cache, and the tokens that it holds."""

    sequence: int
    tokens: list[int] = field(default_factory=list)
    busy: bool = False
    chat: str | None = None
    anchor: int = 0
    """A prompt that shares this many tokens continues the same chat, and may reuse the slot."""
    prefill_only: bool = False
    """Its tokens were read ahead, so they end in unsent text that may yet change."""
    settled: int = 0
    """How many tokens the next turn will share. Unlike `anchor`, it excludes unsent text."""
    checkpoints: list[Checkpoint] = field(default_factory=list)


class PromptCache:
    def __init__(self, model: Model, saved: SavedStateStore | None) -> None:
        self._model = model
        self._saved = saved
        self._slots = [Slot(sequence) for sequence in range(model.capabilities.max_sequences)]
        """The least recently used comes first."""

    def take(self, tokens: list[int], chat: str | None) -> Slot:
        """Claim a slot that holds the longest available prefix of `tokens`, from memory or disk."""
        if len(self._idle()) > 1:
            # Idle sequences' cells are interleaved. Saving them all and restoring the one that is
            # needed packs its cells at the start of the KV cache, so attention covers fewer.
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
        """Keep at most `length` tokens: fewer, if the model cannot resume from that position."""
        if length < len(slot.tokens):
            self.repair(slot, length)

    def repair(self, slot: Slot, length: int) -> None:
        """Rewind, even if the sequence holds more than `slot.tokens`, as it may after an abort."""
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
        """Add a checkpoint. They are large, so of the lasting ones only the first (often a system
        prompt) and the last two are kept.
        """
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
        """If idle sequences slow attention on this back end, move them to the disk cache."""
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
        """How many of the first `tokens` would need no prefill in this slot."""
        shared = common_prefix(slot.tokens, tokens)
        if self._model.capabilities.memory == "recurrent" and shared < len(slot.tokens):
            return max((point.at for point in slot.checkpoints if point.at <= shared), default=0)
        return shared

    def _reuse_resident(self, tokens: list[int], chat: str | None) -> Slot:
        """The best-matching slot if the prompt continues its chat, else one sharing its cells."""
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
        """Free a slot, evicting if need be. `spare` is the last resort, and is not emptied."""
        free = [slot for slot in self._slots if not slot.busy]
        slot = min(free, key=lambda slot: (slot is spare, bool(slot.tokens)))
        if slot is not spare:
            self._evict(slot)
        return slot

    def _restore_from_disk(self, tokens: list[int]) -> Slot | None:
        """Restore a saved sequence, if that spares enough prefill and the KV cache has room."""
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
        """Write the slot to the disk cache if that is worthwhile. Return False if it failed."""
        if not self._saved:
            return False
        if self._model.capabilities.memory != "plain":
            # A restored state of this kind cannot be rewound, so save only the tokens that the next
            # turn will start with.
            self.rewind(slot, slot.settled)
        if len(slot.tokens) < WORTH_SAVING or self._saved.has(slot.tokens):
            return True
        anchor = min(max(slot.anchor, WORTH_SAVING), len(slot.tokens))
        return self._saved.put(slot.tokens, anchor, slot.chat, self._model.save(slot.sequence))
