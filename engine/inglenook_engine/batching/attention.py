"""Chooses flash attention or plain attention for the work in hand, on a CPU.

Flash attention reads a long prompt faster, and is faster for several replies at once. Plain
attention is faster for one reply deep in a chat.
"""

from inglenook_engine.batching.job import Job
from inglenook_engine.batching.model import Model

LONG = 512
"""Tokens, of a prompt to read or of a chat to write on, from which the choice matters."""
PATIENCE = 32
"""Steps written the slower way before a change, which itself costs several steps."""


class Attention:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._flash, self._wanted = False, True
        self._steps = 0

    def suit(self, running: list[Job]) -> None:
        if not self._model.traits.switches:
            return
        writers = [job for job in running if job.writing]
        long_read = not writers and any(job.unread >= LONG for job in running)
        if long_read or len(writers) > 1:
            self._wanted = True
        elif writers and len(running) == 1 and len(writers[0].tokens) >= LONG:
            self._wanted = False
        if self._wanted == self._flash:
            self._steps = 0
        elif long_read or self._steps >= PATIENCE:
            self._flash, self._steps = self._model.use_flash(self._wanted), 0
        else:
            self._steps += bool(writers)
