"""llama.cpp's sampler chain for one request."""

import ctypes
import math
from collections.abc import Iterator, Sequence

import llama_cpp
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


class LlamaSampler:
    def __init__(
        self, context: llama_cpp.llama_context_p, sampling: Sampling, prompt: Sequence[int]
    ) -> None:
        self._context = context
        self._chain = llama_cpp.llama_sampler_chain_init(
            llama_cpp.llama_sampler_chain_default_params()
        )
        model = llama_cpp.llama_get_model(context)
        vocabulary = model and llama_cpp.llama_model_get_vocab(model)
        assert vocabulary
        for stage in _stages(vocabulary, sampling, prompt):
            llama_cpp.llama_sampler_chain_add(self._chain, stage)

    def sample(self, row: int) -> int:
        return int(llama_cpp.llama_sampler_sample(self._chain, self._context, row))

    def close(self) -> None:
        llama_cpp.llama_sampler_free(self._chain)


def _stages(
    vocabulary: llama_cpp.llama_vocab_p, sampling: Sampling, prompt: Sequence[int]
) -> Iterator["llama_cpp.llama_sampler_p"]:
    """In llama-server's order, so that equal settings mean the same there and here."""
    size = llama_cpp.llama_vocab_n_tokens(vocabulary)
    count = ctypes.c_int32()
    suppressed = llama_cpp.llama_vocab_get_suppress_tokens(vocabulary, ctypes.byref(count))
    if suppressed and count.value:
        biases = (llama_cpp.llama_logit_bias * count.value)(
            *(llama_cpp.llama_logit_bias(token, -math.inf) for token in suppressed[: count.value])
        )
        yield llama_cpp.llama_sampler_init_logit_bias(size, count.value, biases)
    penalties = (
        sampling.repeat_penalty or 1.0,
        sampling.frequency_penalty or 0.0,
        sampling.presence_penalty or 0.0,
    )
    if sampling.penalty_window and penalties != (1, 0, 0):
        stage = llama_cpp.llama_sampler_init_penalties(size, sampling.penalty_window, *penalties)
        for token in prompt[-sampling.penalty_window :]:
            llama_cpp.llama_sampler_accept(stage, token)
        yield stage
    if not sampling.temperature:
        yield llama_cpp.llama_sampler_init_greedy()
        return
    yield llama_cpp.llama_sampler_init_top_k(sampling.top_k or 0)
    yield llama_cpp.llama_sampler_init_top_p(sampling.top_p or 0.0, 1)
    yield llama_cpp.llama_sampler_init_min_p(sampling.min_p or 0.0, 1)
    yield llama_cpp.llama_sampler_init_temp(sampling.temperature)
    yield llama_cpp.llama_sampler_init_dist(sampling.seed or 0)
