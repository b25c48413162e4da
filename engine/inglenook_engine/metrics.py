"""Counts and recent timings of one connector."""

from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from inglenook_engine.events import Failed, Final

SAMPLES_KEPT = 256


class Metrics(Struct, frozen=True):
    requests: int = 0
    errors: int = 0
    cancellations: int = 0
    engine_starts: int = 0
    queue_seconds: tuple[float, ...] = ()
    first_token_seconds: tuple[float, ...] = ()
    tokens_per_second: tuple[float, ...] = ()

    def with_start(self) -> Self:
        return replace(self, engine_starts=self.engine_starts + 1)

    def with_request(self) -> Self:
        return replace(self, requests=self.requests + 1)

    def with_end(self, end: Final) -> Self:
        if isinstance(end, Failed):
            return replace(self, errors=self.errors + 1)
        return replace(
            self,
            cancellations=self.cancellations + (end.reason == "cancelled"),
            queue_seconds=_add(self.queue_seconds, end.queue_seconds),
            first_token_seconds=_add(self.first_token_seconds, end.first_token_seconds),
            tokens_per_second=_add(self.tokens_per_second, end.tokens_per_second),
        )


def _add(samples: tuple[float, ...], sample: float | None) -> tuple[float, ...]:
    return samples if sample is None else (*samples, sample)[-SAMPLES_KEPT:]
