"""llama.cpp's sampler chain for one request."""

import ctypes
import functools
import math
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import llama_cpp
import numpy as np

from inglenook_engine.errors import RequestError
from inglenook_engine.events import LOWEST_LOGPROB, Logprob
from inglenook_engine.images.spans import is_image
from inglenook_engine.llama.allocation import Allocation
from inglenook_engine.llama.call_grammar import Grammar, call_grammar
from inglenook_engine.llama.grammar import JsonGrammar
from inglenook_engine.llama.vocabulary import LlamaVocabulary
from inglenook_engine.requests import MOST_LOGPROBS, Request, Sampling
from inglenook_engine.text.prompt import Prompt

if TYPE_CHECKING:
    from llguidance import LLTokenizer


class SamplerFactory:
    """Makes the samplers of one model."""

    def __init__(
        self, allocation: Allocation, vocabulary: LlamaVocabulary, template: str | None
    ) -> None:
        self._allocation, self._pointer = allocation, vocabulary.pointer
        self._vocabulary, self._template = vocabulary, template
        self._indexing = threading.Lock()

    def make(self, request: Request, sampling: Sampling, prompt: Prompt) -> "LlamaSampler":
        for token, _ in request.logit_bias:
            if not 0 <= token < self._vocabulary.size:
                raise RequestError(
                    f"`logit_bias` names token {token}, and this model's are 0 to "
                    f"{self._vocabulary.size - 1}. Use the numbers of its own tokeniser."
                )
        grammar: Grammar | None = None
        if request.json_schema is not None or prompt.call_format:
            with self._indexing:
                tokenizer = self._tokenizer
            make = call_grammar if prompt.call_format else JsonGrammar
            grammar = make(tokenizer, self._vocabulary, self._template, request, prompt)
        stages = _stages(self._pointer, sampling, prompt.tokens, request.logit_bias)
        with_logprobs = request.logprobs is not None
        return LlamaSampler(self._allocation, self._vocabulary, stages, grammar, with_logprobs)

    @functools.cached_property
    def _tokenizer(self) -> "LLTokenizer":
        """llguidance's tokeniser. Building it reads the whole vocabulary, so it is done lazily."""
        from llguidance import LLTokenizer

        vocabulary = self._vocabulary
        ends = [*filter(vocabulary.is_end, range(vocabulary.size))]
        if not ends:
            raise RequestError("This model cannot end a reply, so it cannot write JSON.")
        # llguidance's adapter for llama.cpp would treat markup such as [THINK] as text. A leading
        # 0xFF byte tells llguidance that a token is special.
        markup = {*vocabulary.control, *vocabulary.special.values()}
        tokenizer: LLTokenizer = LLTokenizer.from_llamacpp(  # type: ignore[attr-defined]
            tokens=[b"\xff" * (n in markup) + vocabulary.piece(n) for n in range(vocabulary.size)],
            vocab_ptr=self._pointer,
            tokenize_fptr=ctypes.cast(llama_cpp.llama_tokenize, ctypes.c_void_p).value,
            eos_token=ends,
        )
        return tokenizer


class LlamaSampler:
    def __init__(
        self,
        allocation: Allocation,
        vocabulary: LlamaVocabulary,
        stages: Iterator["llama_cpp.llama_sampler_p"],
        grammar: Grammar | None,
        with_logprobs: bool,
    ) -> None:
        self._allocation, self._vocabulary = allocation, vocabulary
        self._grammar, self._with_logprobs = grammar, with_logprobs
        self._chain = llama_cpp.llama_sampler_chain_init(
            llama_cpp.llama_sampler_chain_default_params()
        )
        for stage in stages:
            llama_cpp.llama_sampler_chain_add(self._chain, stage)

    def sample(self, row: int) -> int:
        context = self._allocation.context  # A growth may replace it in the middle of a reply.
        if self._grammar or self._with_logprobs:
            pointer = llama_cpp.llama_get_logits_ith(context, row)
            logits = np.ctypeslib.as_array(pointer, (self._vocabulary.size,))
            if self._with_logprobs:
                self._logprobs = logits - logits.max()
                self._logprobs -= np.log(np.exp(self._logprobs).sum(dtype=np.float64))
            if self._grammar:
                self._grammar.mask(logits)  # In place, where the chain will read them.
        token = int(llama_cpp.llama_sampler_sample(self._chain, context, row))
        if self._grammar:
            self._grammar.accept(token)
        return token

    def logprob(self, token: int, top: int) -> Logprob:
        def of(token: int, *others: Logprob) -> Logprob:
            value = max(LOWEST_LOGPROB, float(self._logprobs[token]))
            return Logprob(self._vocabulary.piece(token), value, others)

        top = min(top, MOST_LOGPROBS)
        likeliest = np.argpartition(self._logprobs, -top)[-top:].tolist() if top > 0 else []
        return of(token, *sorted(map(of, likeliest), key=lambda other: -other.logprob))

    def close(self) -> None:
        llama_cpp.llama_sampler_free(self._chain)


def _stages(
    vocabulary: llama_cpp.llama_vocab_p,
    sampling: Sampling,
    prompt: Sequence[int],
    logit_bias: Sequence[tuple[int, float]],
) -> Iterator["llama_cpp.llama_sampler_p"]:
    """The sampler's stages, in llama-server's order, so that equal settings act the same."""
    size = llama_cpp.llama_vocab_n_tokens(vocabulary)
    count = ctypes.c_int32()
    suppressed = llama_cpp.llama_vocab_get_suppress_tokens(vocabulary, ctypes.byref(count))
    banned = suppressed[: count.value] if suppressed else []
    if pairs := [*logit_bias, *((token, -math.inf) for token in banned)]:
        biases = (llama_cpp.llama_logit_bias * len(pairs))(
            *(llama_cpp.llama_logit_bias(*pair) for pair in pairs)
        )
        yield llama_cpp.llama_sampler_init_logit_bias(size, len(pairs), biases)
    penalties = (
        sampling.repeat_penalty or 1.0,
        sampling.frequency_penalty or 0.0,
        sampling.presence_penalty or 0.0,
    )
    if sampling.penalty_window and penalties != (1, 0, 0):
        stage = llama_cpp.llama_sampler_init_penalties(size, sampling.penalty_window, *penalties)
        for token in prompt[-sampling.penalty_window :]:
            if not is_image(token):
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
