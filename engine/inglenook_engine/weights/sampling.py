"""How a model samples unless a request says otherwise."""

import msgspec

from inglenook_engine.requests import Sampling
from inglenook_engine.weights.header import Header

_LLAMA_DEFAULTS = Sampling(
    temperature=0.8,
    top_k=40,
    top_p=0.95,
    min_p=0.05,
    repeat_penalty=1.0,
    presence_penalty=0.0,
    frequency_penalty=0.0,
    penalty_window=64,
)
_KEYS = {
    "temperature": "temp",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "repeat_penalty": "penalty_repeat",
    "penalty_window": "penalty_last_n",
}


def default_sampling(header: Header) -> Sampling:
    """What the model's file recommends, else llama.cpp's defaults. Bad values are passed over."""
    sampling = _LLAMA_DEFAULTS
    for name, key in _KEYS.items():
        value = header.metadata.get(f"general.sampling.{key}")
        if isinstance(value, int | float):
            try:
                # The file has 32-bit floats, in which 0.7 is 0.699999988.
                sampling = msgspec.convert({name: round(value, 6)}, Sampling).over(sampling)
            except msgspec.ValidationError:
                continue
    return sampling
