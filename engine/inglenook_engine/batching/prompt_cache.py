"""The prompt cache: which tokens each sequence of the KV cache holds, and which can be reused."""

from dataclasses import dataclass, field
from typing import NamedTuple

from inglenook_engine.batching.disk_cache import SavedState, SavedStateStore
from inglenook_engine.batching.model import Model
from inglenook_engine.batching.prefix import common_prefix
from inglenook_engine.images.spans import before_span, position_after
from inglenook_engine.options import DiskCache

WORTH_SAVING = 32
"""A sequence with fewer tokens than this is quicker to prefill again than to restore from disk."""
MOST_CHECKPOINTS = 8
"""For each chat."""
MOST_CHECKPOINT_BYTES = 1536 * 2**20
"""For all chats. A checkpoint of a 12B sliding-window model takes about a fifth of this."""


class Checkpoint(NamedTuple):
    """A copy of a recurrent state, or of a sliding window's cells, after `at` tokens."""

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
    shares_window: bool = False


class PromptCache:
    def __init__(self, model: Model, disk_cache: DiskCache | None) -> None:
        self._model, self._disk_cache = model, disk_cache
        self._saved = self._open_saved()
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
        self._copy_window(slot)
        slot.busy, slot.chat = True, chat
        self._offload_idle()
        return slot

    def longest_shared(self, tokens: list[int]) -> int:
        return max(common_prefix(slot.tokens, tokens) for slot in self._slots)

    def cells_to_restore(self, tokens: list[int]) -> int:
        """The length of the saved sequence that `take` would restore, if the KV cache had room."""
        entry = self._worth_restoring(tokens)
        return len(entry.tokens) if entry else 0

    def start_over(self) -> None:
        """The KV cache was replaced by an empty one, so running requests must prefill again."""
        for slot in self._slots:
            self.repair(slot, 0)
        self.close(save=False)
        self._saved = self._open_saved()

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
        model, length = self._model, before_span(slot.tokens, length)
        slot.checkpoints = [point for point in slot.checkpoints if point.at <= length]
        usable = self._can_rewind(slot, length)
        if not usable and slot.checkpoints:
            length, state, _ = slot.checkpoints[-1]
            usable = model.restore(slot.sequence, state, partial=True)
        if not (usable and model.rewind(slot.sequence, position_after(slot.tokens, length))):
            length, slot.checkpoints = 0, []
            model.rewind(slot.sequence, 0)
        del slot.tokens[length:]

    def checkpoint(self, slot: Slot, lasting: bool) -> None:
        """Add a checkpoint at the slot's end. They are large, so older ones are thinned out."""
        kept, at = [point for point in slot.checkpoints if point.lasting], len(slot.tokens)
        if not at or (kept and kept[-1].at == at) or before_span(slot.tokens, at) < at:
            return
        if len(kept) >= MOST_CHECKPOINTS:
            # Drop the one that saves least. The first is often a system prompt's, and stays.
            del kept[min(range(1, len(kept) - 1), key=lambda n: kept[n + 1].at - kept[n - 1].at)]
        state = self._model.save(slot.sequence, partial=True)
        slot.checkpoints = [*kept, Checkpoint(at, state, lasting)]
        if lasting:
            self._drop_spare_checkpoints(slot)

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

    def _open_saved(self) -> SavedStateStore | None:
        key = self._model.capabilities.state_key
        return SavedStateStore(self._disk_cache, key) if self._disk_cache else None

    def _copy_window(self, slot: Slot) -> None:
        """Give a slot that shares another's cells its own copy of the sliding window.

        llama.cpp never reuses a shared cell, so sharing would soon fill the window's small cache.
        """
        if slot.shares_window and slot.tokens:
            window = self._model.save(slot.sequence, partial=True)
            if not self._model.restore(slot.sequence, window, partial=True):
                self.repair(slot, 0)
        slot.shares_window = False

    def _drop_spare_checkpoints(self, newest: Slot) -> None:
        """Keep to the memory limit, starting with the chat that was used longest ago.

        Each chat keeps its last checkpoint, for a retry. `newest` keeps one more, for an edit.
        """
        for slot in sorted(self._slots, key=lambda slot: slot is newest):
            while len(slot.checkpoints) > 1 + (slot is newest):
                sizes = {id(p.state): len(p.state) for s in self._slots for p in s.checkpoints}
                if sum(sizes.values()) <= MOST_CHECKPOINT_BYTES:
                    return
                del slot.checkpoints[0]

    def _idle(self) -> list[Slot]:
        return [slot for slot in self._slots if slot.tokens and not slot.busy]

    def _reusable(self, slot: Slot, tokens: list[int]) -> int:
        """How many of the first `tokens` would need no prefill in this slot."""
        shared = common_prefix(slot.tokens, tokens)
        if shared < len(slot.tokens):
            shared = before_span(slot.tokens, shared)
            if not self._can_rewind(slot, shared):
                return max((p.at for p in slot.checkpoints if p.at <= shared), default=0)
        return shared

    def _can_rewind(self, slot: Slot, length: int) -> bool:
        return self._model.can_rewind(slot.sequence, position_after(slot.tokens, length))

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
            slot.shares_window = self._model.capabilities.memory == "window"
        return slot

    def _empty_slot(self, spare: Slot | None = None) -> Slot:
        """Free a slot, evicting if need be. `spare` is the last resort, and is not emptied."""
        free = [slot for slot in self._slots if not slot.busy]
        slot = min(free, key=lambda slot: (slot is spare, bool(slot.tokens)))
        if slot is not spare:
            self._evict(slot)
        return slot

    def _worth_restoring(self, tokens: list[int]) -> SavedState | None:
        if not self._saved:
            return None
        resident = max(self._reusable(slot, tokens) for slot in self._slots)
        entry, length = self._saved.best(tokens, whole=self._model.capabilities.memory != "plain")
        if not entry or length - resident < max(WORTH_SAVING, len(entry.tokens) // 64):
            return None
        return entry

    def _restore_from_disk(self, tokens: list[int]) -> Slot | None:
        """Restore a saved sequence, if that spares enough prefill and the KV cache has room."""
        capabilities, cells = self._model.capabilities, self._model.info.allocated_context
        entry = self._worth_restoring(tokens)
        if not (self._saved and entry) or len(entry.tokens) > cells:
            return None
        if (state := self._saved.read(entry)) is None:
            return None
        room = 0 if capabilities.idle_slows_attention else cells - len(entry.tokens)
        while sum(len(slot.tokens) for slot in self._slots) > room and self.evict_one():
            pass
        slot = self._empty_slot()
        if not self._model.restore(slot.sequence, state):
            self._model.rewind(slot.sequence, 0)
            return None
        slot.tokens, slot.settled = entry.tokens.tolist(), len(entry.tokens)
        if capabilities.memory != "plain":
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
