"""A loaded model and its context, behind the engine's Model protocol."""

import ctypes
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from typing import Any, Literal

import llama_cpp
from msgspec.structs import replace

from inglenook_engine.batching.model import Chunk, Predictor
from inglenook_engine.cores import usable_cores
from inglenook_engine.drafting.modelled_costs import modelled_costs
from inglenook_engine.errors import UnavailableError
from inglenook_engine.llama import runtime, thread_pool
from inglenook_engine.llama.allocation import Allocation
from inglenook_engine.llama.growth import Growth
from inglenook_engine.llama.sampler import LlamaSampler, SamplerFactory
from inglenook_engine.llama.vision import LlamaVision, TileEmbeddings
from inglenook_engine.llama.vocabulary import LlamaVocabulary
from inglenook_engine.requests import Request, Sampling
from inglenook_engine.text.prompt import Prompt

_OUTCOMES: dict[int, Literal["done", "full", "aborted"]] = {0: "done", 1: "full", 2: "aborted"}
_PROJECTOR_ON_CPU = "The GPU has no room for the projector, so images are encoded on the CPU."
_PROJECTOR_MOVED = "The GPU could not run the projector ({}), so images are encoded on the CPU."


class LlamaModel:
    def __init__(
        self,
        allocation: Allocation,
        growth: Growth,
        vocabulary: LlamaVocabulary,
        template: str | None,
        vision: LlamaVision | None,
        owned: ExitStack,
    ) -> None:
        self.vocabulary, self.template, self.vision = vocabulary, template, vision
        self._allocation, self._growth = allocation, growth
        self._samplers = SamplerFactory(allocation, vocabulary, template)
        self._window = llama_cpp.llama_model_n_swa(allocation.weights)
        self._flag = ctypes.create_string_buffer(2)
        self._attach()
        self._owned = owned.pop_all()

    def _attach(self) -> None:
        """Set up all that depends on the context: after the load, and again after each growth."""
        allocation = self._allocation
        context = self._context = allocation.context
        self._memory: Any = llama_cpp.llama_get_memory(context)
        self._batch: Any = llama_cpp.llama_batch_ext_init(context)
        allocation.with_context.callback(llama_cpp.llama_batch_ext_free, self._batch)
        self._attached = True
        allocation.with_context.callback(setattr, self, "_attached", False)
        # llama.cpp asks whether to abort some 500 times for each token, and a Python callback would
        # take the GIL each time. So the callback is C's strlen, and the flag is a string that is
        # empty until `abort` raises it.
        libc = ctypes.cdll.msvcrt if sys.platform == "win32" else ctypes.CDLL(None)
        callback = ctypes.cast(libc.strlen, llama_cpp.ggml_abort_callback)
        flag = ctypes.cast(self._flag, ctypes.c_void_p)
        llama_cpp.llama_set_abort_callback(context, callback, flag)
        allocation.drafts.set_abort_callback(callback, flag)
        draft = allocation.drafts.plan
        costs = modelled_costs(allocation.header, allocation.plan, draft, usable_cores())
        self.capabilities = replace(allocation.capabilities, draft_costs=costs)
        self._growth.settle()
        self._describe()

    def _describe(self) -> None:
        info, plan = self._allocation.drafts.describe(self._growth.info()), self._allocation.plan
        notes = info.notes
        self._noted_failure = self.vision.gpu_failure if self.vision else None
        if self.vision and self._noted_failure:
            notes += (_PROJECTOR_MOVED.format(self._noted_failure),)
            info = replace(info, memory=self.vision.counted_on_cpu(info.memory))
        elif self.vision and plan.devices and not plan.projector_on:
            notes += (_PROJECTOR_ON_CPU,)
        self.info = replace(info, sees_images=bool(self.vision), notes=notes)

    @property
    def predictor(self) -> Predictor | None:
        return self._allocation.drafts.predictor

    def drop_predictor(self, cause: str) -> None:
        if self.predictor:
            self._allocation.drafts.give_up(cause)
            self._describe()

    def grow(self, cells: int, may_move: bool) -> bool:
        with self.vision.unloaded() if self.vision else nullcontext():
            kept = self._growth.grow(cells, may_move)
        if not self._attached:
            self._attach()
        self._describe()
        return kept

    def reserve(self, others: Mapping[str, int]) -> None:
        self._growth.reserve(others)
        self._describe()

    def decode(self, chunks: Sequence[Chunk]) -> Literal["done", "full", "aborted"]:
        # The projector leaves the GPU on another thread, and only this one may change `info`.
        if self.vision and self.vision.gpu_failure != self._noted_failure:
            self._describe()
        batch = self._batch
        llama_cpp.llama_batch_ext_clear(batch)
        for chunk in chunks:
            self._add_to_batch(chunk)
        if whole := chunks[0].whole:
            llama_cpp.llama_set_causal_attn(self._context, False)
        result = thread_pool.process(self._context, batch)
        if whole:
            llama_cpp.llama_set_causal_attn(self._context, True)
        if result not in _OUTCOMES:
            raise UnavailableError(
                f"The model failed while computing ({runtime.last_error() or result}). "
                "If memory is short, lower its context or its GPU layers."
            )
        if not self.capabilities.interruptible:
            # A GPU runs asynchronously. Wait for it, so that the step's measured time is real.
            self._allocation.wait_for_gpus()
        return _OUTCOMES[result]

    def _add_to_batch(self, chunk: Chunk) -> None:
        start, count = chunk.position - chunk.lag, len(chunk.tokens)
        if isinstance(chunk.tile, TileEmbeddings):
            rows = range(chunk.tile_offset, chunk.tile_offset + count)
            chunk.tile.add_to(self._batch, chunk.sequence, start - chunk.tile_offset, rows)
            return
        first_output = start + count - chunk.outputs
        for position, token in enumerate(chunk.tokens, start):
            row = runtime.add_token(self._batch, chunk.sequence, position, token)
            if position >= first_output:
                llama_cpp.llama_batch_ext_set_output_logits(self._batch, row, True)

    def abort(self, raised: bool) -> None:
        self._flag[0] = b"!" if raised else b"\0"

    def sampler(self, request: Request, sampling: Sampling, prompt: Prompt) -> LlamaSampler:
        return self._samplers.make(request, sampling, prompt)

    def can_rewind(self, sequence: int, length: int) -> bool:
        if not length or self.capabilities.memory == "plain":
            return True
        if self.capabilities.memory == "recurrent":
            return False
        oldest = llama_cpp.llama_memory_seq_pos_min(self._memory, sequence)
        at_end = length == llama_cpp.llama_memory_seq_pos_max(self._memory, sequence) + 1
        return bool(at_end or 0 <= oldest <= max(0, length - self._window + 1))

    def rewind(self, sequence: int, length: int) -> bool:
        # llama.cpp reports success even when the window before this point has been dropped.
        if self.capabilities.memory == "window" and not self.can_rewind(sequence, length):
            return False
        return bool(llama_cpp.llama_memory_seq_rm(self._memory, sequence, length or -1, -1))

    def share(self, source: int, target: int) -> None:
        if self.capabilities.rollback:
            # llama.cpp notes a rewind for one sequence only, and applies it at the next decode. A
            # save and a restore apply it now, so that both sequences get the rewound state.
            self.restore(source, self.save(source, partial=True), partial=True)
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
        thread_pool.set_threads(count, spin=not self.capabilities.all_on_gpu)

    def close(self) -> None:
        self._owned.close()


def _view(state: bytearray) -> Any:
    return ctypes.byref(ctypes.c_uint8.from_buffer(state))
