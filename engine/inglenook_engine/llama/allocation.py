"""llama.cpp's weights and context for one model, placed as a plan says."""

import ctypes
import logging
import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import llama_cpp

from inglenook_engine.batching.model import Capabilities
from inglenook_engine.embedding import is_embedding
from inglenook_engine.errors import ModelFileError
from inglenook_engine.llama import runtime
from inglenook_engine.llama.draft_loading import DraftLoader
from inglenook_engine.llama.embedding import embedding_parameters
from inglenook_engine.options import Device, LoadOptions, ModelInfo
from inglenook_engine.weights import estimate
from inglenook_engine.weights.fit import Plan
from inglenook_engine.weights.header import Header, parts_of
from inglenook_engine.weights.sampling import default_sampling

_OUT_OF_MEMORY = re.compile(r"alloc|out of (device |host )?memory", re.IGNORECASE)

Lines = list[tuple[int, str]]


class OutOfMemoryError(Exception):
    pass


class Allocation:
    """The one place that makes and frees them. `place` may be called again, with another plan."""

    plan: Plan
    capabilities: Capabilities

    def __init__(
        self,
        path: Path,
        header: Header,
        options: LoadOptions,
        pointers: dict[Device, int],
        draft_models: Sequence[Path] | None = None,
    ) -> None:
        self.path, self.header, self.options = path, header, options
        self.weights: Any = None
        self.context: Any = None
        self.with_context = ExitStack()
        """Takes the clean-up of anything that depends on `context`. It unwinds before that goes."""
        self._pointers = {device.name: pointer for device, pointer in pointers.items()}
        self.drafts = DraftLoader(path, header, options, pointers, draft_models)
        self._with_mtp = False
        """Whether the weights include the file's MTP layers."""
        self._files = self._identity()
        self._weights_bytes = self._context_bytes = 0

    @property
    def can_reload(self) -> bool:
        """Whether the files are still those that were loaded."""
        with suppress(OSError):
            return self._identity() == self._files
        return False

    def place(self, plan: Plan, progress: Callable[[float], bool] = lambda _: True) -> bool:
        """Make an empty context, after loading the weights unless they are in their places.

        Return False if `progress` cancelled the load.
        """
        self._free_context()
        while (draft := self.drafts.choose(plan)) and draft.changes_model:
            try:
                return self._place(plan, progress)
            except OutOfMemoryError:
                self.drafts.give_up("memory ran out")
            except ModelFileError:
                self.drafts.give_up("llama.cpp could not load the model that way")
        return self._place(plan, progress)

    def _place(self, plan: Plan, progress: Callable[[float], bool]) -> bool:
        mtp = bool(self.drafts.plan and self.drafts.plan.candidate.kind == "own_mtp")
        # On the CPU, MTP layers that are given up stay mapped, and the system takes their pages.
        frees_gpu = self._with_mtp and not mtp and bool(plan.devices) and self.can_reload
        if not self.weights or plan.placement != self.plan.placement or frees_gpu:
            self.close()
            self._with_mtp = mtp
            with runtime.capture_log() as lines:
                self.weights = self._load_weights(plan, progress)
            if not progress(1.0 if self.weights else 0.0):
                return False
            if not self.weights:
                raise self._failure(lines)
            self._weights_bytes = runtime.buffer_bytes(lines)
        self.plan = plan
        parameters = self._context_parameters()
        with runtime.capture_log() as lines:
            self.context = llama_cpp.llama_init_from_model(self.weights, parameters)
        if not self.context:
            raise self._failure(lines)
        self.with_context.callback(llama_cpp.llama_free, self.context)
        self._context_bytes = runtime.buffer_bytes(lines)
        self.capabilities = self._capabilities(lines)
        # A predictor that shares the KV cache empties it, so it opens before chats are restored.
        self.with_context.callback(self.drafts.close)
        self.drafts.open(plan, self.weights, self.context, parameters)
        return True

    def info(self, notes: tuple[str, ...]) -> ModelInfo:
        """The model as it is now, as if it could not grow."""
        plan = self.plan
        return ModelInfo(
            path=self.path,
            context=plan.context,
            allocated_context=plan.context,
            trained_context=self.header.count("context_length", plan.context),
            layers=plan.layers,
            gpu_layers=plan.gpu_layers,
            devices=plan.devices,
            sampling=default_sampling(self.header),
            memory=plan.memory,
            measured_bytes=self._weights_bytes + self._context_bytes,
            notes=notes,
        )

    def projector_gpu(self) -> int | None:
        """llama.cpp's pointer to the GPU on which the plan has room for the projector, if any."""
        return self._pointers.get(self.plan.projector_on or "")

    def close(self) -> None:
        self._free_context()
        if self.weights:
            llama_cpp.llama_model_free(self.weights)
            self.weights = None

    def _free_context(self) -> None:
        self.with_context.close()
        self.context = None

    def _identity(self) -> list[tuple[int, int, Path]]:
        files = [(part.stat(), part) for part in parts_of(self.path)]
        return [(about.st_size, about.st_mtime_ns, part.resolve()) for about, part in files]

    def _load_weights(self, plan: Plan, progress: Callable[[float], bool]) -> Any:
        pointers = [self._pointers[gpu.name] for gpu in plan.devices]
        parameters = llama_cpp.llama_model_default_params()
        # List only the devices that hold layers: llama.cpp sends work to any that is listed.
        devices = (ctypes.c_void_p * (len(plan.devices) + 1))(*pointers)
        parameters.devices = ctypes.cast(devices, ctypes.c_void_p)
        parameters.n_gpu_layers, parameters.load_mtp = plan.gpu_layers, self._with_mtp
        parameters.tensor_split = (ctypes.c_float * llama_cpp.llama_max_devices())(*plan.split)
        if plan.cpu_tensors:
            pattern = ctypes.create_string_buffer(plan.cpu_tensors.encode())
            on_cpu = runtime.ggml("backend_cpu_buffer_type", ctypes.c_void_p)()
            overrides = (ctypes.c_void_p * 4)(ctypes.addressof(pattern), on_cpu)
            parameters.tensor_buft_overrides = ctypes.cast(overrides, ctypes.c_void_p)
        parameters.progress_callback = llama_cpp.llama_progress_callback(
            lambda fraction, _: progress(fraction)
        )
        return llama_cpp.llama_model_load_from_file(os.fsencode(parts_of(self.path)[0]), parameters)

    def _context_parameters(self) -> Any:
        if is_embedding(self.header):
            return embedding_parameters(self.header, self.plan.context)
        options, small_cache = self.options, bool(estimate.window_cells(self.header))
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx = self.plan.context
        parameters.n_batch = parameters.n_ubatch = estimate.MICRO_BATCH
        parameters.n_seq_max = estimate.WINDOW_SEQUENCES if small_cache else estimate.SEQUENCES
        if runtime.is_recurrent(self.weights):
            parameters.n_seq_max = estimate.RECURRENT_SEQUENCES
        parameters.n_rs_seq = self.drafts.plan.rollback if self.drafts.plan else 0
        parameters.n_outputs_max = estimate.OUTPUTS
        parameters.kv_unified, parameters.swa_full = True, not small_cache
        flash = options.flash_attention
        parameters.flash_attn_type = -1 if flash is None else int(flash)
        parameters.type_k = estimate.CACHE_TYPES[options.cache_type]
        parameters.type_v = estimate.CACHE_TYPES[estimate.value_cache_type(options)]
        return parameters

    def wait_for_gpus(self) -> None:
        """Return when they have finished the last batch."""
        llama_cpp.llama_synchronize(self.context)
        # That only sends an RPC server its work. It answers a question once the work is done.
        for gpu in self.plan.devices:
            if gpu.name.startswith("RPC"):
                size = ctypes.byref(ctypes.c_size_t())
                ask = runtime.ggml("backend_dev_memory", None, *[ctypes.c_void_p] * 3)
                ask(self._pointers[gpu.name], size, size)

    def _capabilities(self, lines: Lines) -> Capabilities:
        memory: Any = "window" if llama_cpp.llama_model_n_swa(self.weights) else "plain"
        memory = "recurrent" if runtime.is_recurrent(self.weights) else memory
        # llama.cpp reports only in its log whether the back end has flash attention, and whether
        # attention reads just the cells of the batch's own sequences.
        said = "\n".join(line for _, line in lines)
        flash = self.options.flash_attention or "Flash Attention enabled" in said
        own_rows = "K/V rows enabled" in said
        # Phi-3 rotates its keys differently in any context that is longer than its original one.
        long_rope = any("rope_factors_long" in tensor.name for tensor in self.header.tensors) and (
            self.plan.context > self.header.count("rope.scaling.original_context_length")
        )
        # Over the whole KV cache, the CPU's flash attention gives each thread a part to sum. Latent
        # attention, as in DeepSeek, always runs that way.
        split_attention = not own_rows or self.header.count("attention.kv_lora_rank") > 0
        some_layers_on_cpu = self.plan.gpu_layers < self.plan.layers
        return Capabilities(
            max_sequences=llama_cpp.llama_n_seq_max(self.context),
            max_batch=llama_cpp.llama_n_batch(self.context),
            max_outputs=estimate.OUTPUTS,
            memory=memory,
            rollback=llama_cpp.llama_n_rs_seq(self.context),
            interruptible=not self.plan.gpu_layers,
            all_on_gpu=not (some_layers_on_cpu or self.plan.cpu_tensors),
            threads_change_rounding=flash and split_attention and some_layers_on_cpu,
            idle_slows_attention=memory == "plain" and not own_rows,
            state_key=repr(
                (runtime.VERSION, self._files, self.options.cache_type, flash, long_rope)
            ),
        )

    def _failure(self, lines: Lines) -> Exception:
        errors = [line for level, line in lines if level == logging.ERROR]
        if any(map(_OUT_OF_MEMORY.search, errors)):
            return OutOfMemoryError()
        cause = runtime.first_error(lines) or "no reason given"
        return ModelFileError(
            f"{self.path} cannot be loaded: {cause}. "
            "Choose another file, or check this model's settings."
        )
