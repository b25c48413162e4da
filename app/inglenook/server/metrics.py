"""The engine's metrics, in Prometheus's text format."""

import math
from collections.abc import Iterator, Mapping

from inglenook_engine.metrics import SAMPLES_KEPT
from inglenook_engine.status import Status

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_COUNTERS = {
    "requests": "Requests accepted.",
    "errors": "Requests that failed.",
    "cancellations": "Requests that were cancelled.",
    "engine_starts": "Loads of the model.",
}
_DEPTHS = {"waiting": "Requests in the queue.", "running": "Requests being read or answered."}
_TIMINGS = {
    "queue_seconds": "Time in the queue",
    "first_token_seconds": "Time to the first token",
    "tokens_per_second": "Speed of writing",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def exposition(statuses: Mapping[str, Status]) -> str:
    labelled = {f'model="{name.translate(_ESCAPES)}"': each for name, each in statuses.items()}
    return "".join(f"{line}\n" for line in _lines(labelled))


def _lines(models: Mapping[str, Status]) -> Iterator[str]:
    yield from _family("models_loaded", "gauge", "Models that are loaded or loading.")
    yield f"inglenook_models_loaded {len(models)}"
    for key, about in _COUNTERS.items():
        yield from _family(f"{key}_total", "counter", about)
        for label, status in models.items():
            yield f"inglenook_{key}_total{{{label}}} {getattr(status.metrics.value, key)}"
    for key, about in _DEPTHS.items():
        yield from _family(f"requests_{key}", "gauge", about)
        for label, status in models.items():
            yield f"inglenook_requests_{key}{{{label}}} {getattr(status.queue.value, key)}"
    for key, about in _TIMINGS.items():
        yield from _family(key, "summary", f"{about}, over the last {SAMPLES_KEPT} requests.")
        for label, status in models.items():
            samples = sorted(getattr(status.metrics.value, key))
            for quantile in (0.5, 0.9, 0.99) if samples else ():
                value = samples[math.ceil(quantile * len(samples)) - 1]
                yield f'inglenook_{key}{{{label},quantile="{quantile}"}} {value:.6g}'


def _family(name: str, kind: str, about: str) -> Iterator[str]:
    yield f"# HELP inglenook_{name} {about}"
    yield f"# TYPE inglenook_{name} {kind}"
