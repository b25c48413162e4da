"""A loaded model and its context, behind the engine's Model protocol."""

import ctypes
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Literal

import llama_cpp

from inglenook_engine.batching.model import Capabilities, Chunk
from inglenook_engine.errors import UnavailableError
from inglenook_engine.llama import runtime
from inglenook_engine.llama.sampler import LlamaSampler, SamplerFactory
from inglenook_engine.llama.vocabulary import LlamaVocabulary
from inglenook_engine.options import ModelInfo
from inglenook_engine.requests import Request, Sampling
from inglenook_engine.text.prompt import Prompt

_OUTCOMES: dict[int, Literal["done", "full", "aborted"]] = {0: "done", 1: "full", 2: "aborted"}


class LlamaModel:
    def __init__(
        self,
        weights: llama_cpp.llama_model_p,
        context: llama_cpp.llama_context_p,
        info: ModelInfo,
        capabilities: Capabilities,
        template: str | None,
        owned: ExitStack,
    ) -> None:
        self.info, self.capabilities, self.template = info, capabilities, template
        self.vocabulary = LlamaVocabulary(weights)
        self._context = context
        self._samplers = SamplerFactory(context, self.vocabulary, template)
        self._window = llama_cpp.llama_model_n_swa(weights)
        self._memory: Any = llama_cpp.llama_get_memory(context)
        self._batch: Any = llama_cpp.llama_batch_ext_init(context)
        owned.callback(llama_cpp.llama_batch_ext_free, self._batch)
        # llama.cpp asks whether to abort some 500 times for each token, and a Python callback would
        # take the GIL each time. So the callback is C's strlen, and the flag is a string that is
        # empty until `abort` raises it.
        self._flag = ctypes.create_string_buffer(2)
        libc = ctypes.cdll.msvcrt if sys.platform == "win32" else ctypes.CDLL(None)
        callback = ctypes.cast(libc.strlen, llama_cpp.ggml_abort_callback)
        flag = ctypes.cast(self._flag, ctypes.c_void_p)
        llama_cpp.llama_set_abort_callback(context, callback, flag)
        self._owned = owned.pop_all()

    def decode(self, chunks: Sequence[Chunk]) -> Literal["done", "full", "aborted"]:
        batch = self._batch
        llama_cpp.llama_batch_ext_clear(batch)
        for sequence, start, tokens, outputs in chunks:
            first_output = start + len(tokens) - outputs
            for position, token in enumerate(tokens, start):
                row = runtime.add_token(batch, sequence, position, token)
                if position >= first_output:
                    llama_cpp.llama_batch_ext_set_output_logits(batch, row, True)
        result = llama_cpp.llama_process(self._context, llama_cpp.LLAMA_PROCESS_TYPE_DECODE, batch)
        if result not in _OUTCOMES:
            raise UnavailableError(
                f"The model failed while computing ({runtime.last_error() or result}). "
                "If memory is short, lower its context or its GPU layers."
            )
        if not self.capabilities.interruptible:
            # A GPU runs asynchronously. Wait for it, so that the step's measured time is real.
            llama_cpp.llama_synchronize(self._context)
        return _OUTCOMES[result]

    def abort(self, raised: bool) -> None:
        self._flag[0] = b"!" if raised else b"\0"

    def sampler(self, request: Request, sampling: Sampling, prompt: Prompt) -> LlamaSampler:
        return self._samplers.make(request, sampling, prompt)

    def rewind(self, sequence: int, length: int) -> bool:
        if not llama_cpp.llama_memory_seq_rm(self._memory, sequence, length or -1, -1):
            return False
        if length and self.capabilities.memory == "window":
            # llama.cpp reports success even when the window before this point has been dropped.
            oldest = llama_cpp.llama_memory_seq_pos_min(self._memory, sequence)
            return bool(0 <= oldest <= max(0, length - self._window + 1))
        return True

    def share(self, source: int, target: int) -> None:
        llama_cpp.llama_memory_seq_cp(self._memory, source, target, -1, -1)

    def save(self, sequence: int, partial: bool = False) -> bytearray:
        context = self._context
        size = llama_cpp.llama_state_seq_get_size_ext(context, sequence, partial)
        state = bytearray(size)
        llama_cpp.llama_state_seq_get_data_ext(context, _view(state), size, sequence, partial)
        return state

    def restore(self, sequence: int, state: bytearray, partial: bool = False) -> bool:
        restore = llama_cpp.llama_state_seq_set_data_ext
        return bool(restore(self._context, _view(state), len(state), sequence, partial))

    def set_threads(self, count: int) -> None:
        llama_cpp.llama_set_n_threads(self._context, count, count)

    def close(self) -> None:
        self._owned.close()


def _view(state: bytearray) -> Any:
    return ctypes.byref(ctypes.c_uint8.from_buffer(state))
