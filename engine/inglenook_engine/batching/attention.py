"""Chooses flash attention or plain attention for the work in hand, on a CPU.

Flash attention reads a long prompt faster, and is faster for several replies at once, and a little
for a short chat. Plain attention is faster for one reply deep in a chat.
"""

from inglenook_engine.batching.cache import PromptCache
from inglenook_engine.batching.job import Job
from inglenook_engine.batching.model import Model
from inglenook_engine.requests import Priority

SHORT = 64
"""Tokens to read, below which flash attention reads no faster."""
LONG = 256
"""Tokens to read, from which flash attention repays a change."""
DEEP = 512
"""Tokens of a chat, from which plain attention writes faster."""
PATIENCE = 32
"""Steps written the slower way before a change, which itself costs several steps."""


class Attention:
    def __init__(self, model: Model, cache: PromptCache) -> None:
        self._model, self._cache = model, cache
        self._flash = False
        self._lost = 0.0
        """Steps written the slower way, each by how much slower it was."""

    def expect(self, job: Job) -> None:
        """It is about to run alone. A change costs least before its chat is fetched."""
        deep = self._flash and len(job.tokens) >= 3 * DEEP
        if deep and len(job.tokens) - self._cache.known(job.tokens) < SHORT:
            self._change(False)

    def suit(self, running: list[Job]) -> None:
        if not self._may_change(running[0]):
            return
        writers = [job for job in running if job.writing]
        long_read = not writers and any(job.unread >= LONG for job in running)
        if long_read or len(writers) > 1:
            wanted, weight = True, 1.0
        elif writers and len(running) == 1:
            depth = len(writers[0].tokens)
            wanted = depth < DEEP
            weight = 0.5 if depth < DEEP // 2 else min(1.0, max(0, depth - DEEP) / (3 * DEEP))
        else:
            return
        if wanted == self._flash:
            self._lost = 0
        elif long_read or self._lost >= PATIENCE:
            self._change(wanted)
        else:
            self._lost += weight

    def _may_change(self, job: Job) -> bool:
        """Background work takes what it finds, unless it reads what the user just gave it."""
        awaited = job.priority != Priority.BACKGROUND or (job.ahead and not job.resumed)
        return self._model.traits.switches and awaited

    def _change(self, flash: bool) -> None:
        self._cache.uncrowd()
        self._flash, self._lost = self._model.use_flash(flash), 0
