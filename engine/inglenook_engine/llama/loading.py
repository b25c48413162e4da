"""Loads a model as planned. If memory runs out, it tries again with a smaller plan."""

import ctypes
import logging
import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import llama_cpp
from msgspec.structs import replace

from inglenook_engine.batching.model import Capabilities
from inglenook_engine.embedding import LONGEST_TEXT, is_embedding
from inglenook_engine.errors import ModelFileError, UnavailableError
from inglenook_engine.llama import runtime
from inglenook_engine.llama.devices import find_devices
from inglenook_engine.llama.embedding import LlamaEmbedder, embedding_parameters
from inglenook_engine.llama.model import LlamaModel
from inglenook_engine.options import Device, LoadOptions, ModelInfo
from inglenook_engine.weights import estimate
from inglenook_engine.weights.fit import Plan, plan, smaller
from inglenook_engine.weights.header import Header, parts_of
from inglenook_engine.weights.sampling import default_sampling

_OUT_OF_MEMORY = re.compile(r"alloc|out of (device |host )?memory", re.IGNORECASE)
_BUFFER = re.compile(r"(\S+) +(model|KV|RS|compute|output) buffer size = +([0-9.]+) MiB")

Lines = list[tuple[int, str]]


class _OutOfMemoryError(Exception):
    pass


def load(
    path: Path, header: Header, options: LoadOptions, progress: Callable[[float], bool]
) -> LlamaModel | LlamaEmbedder | None:
    if is_embedding(header) and not options.context:
        trained = header.count("context_length", LONGEST_TEXT)
        options = replace(options, context=min(trained, LONGEST_TEXT))
    pointers = find_devices(options.rpc_servers)
    devices = list(pointers)
    first = attempt = plan(header, options, devices)
    while True:
        notes = _notes(first, attempt, header, options, devices)
        try:
            return _LoadAttempt(path, header, options, attempt, notes).run(pointers, progress)
        except _OutOfMemoryError:
            if not (less := smaller(attempt, header, options, devices)):
                raise UnavailableError(
                    f"{path} does not fit in memory with a context of {attempt.context:,} tokens. "
                    "Lower the context, close other programs, or choose a smaller model."
                ) from None
            attempt = less


def _notes(
    first: Plan, used: Plan, header: Header, options: LoadOptions, devices: list[Device]
) -> tuple[str, ...]:
    notes = []
    if used is not first:
        notes.append(
            f"Memory ran out, so it was loaded with less: {used.gpu_layers} of {used.layers} "
            f"layers on the GPU, and a context of {used.context:,} tokens."
        )
    elif devices[1:] and not used.gpu_layers and options.devices != () and options.gpu_layers != 0:
        notes.append(
            "The GPU is idle: it has too little free memory, or is not among this model's devices. "
            "Close other programs, or choose a smaller model."
        )
    elif options.gpu_layers and not devices[1:]:
        notes.append("No GPU was found, so it runs on the CPU. `inglenook doctor` may say why.")
    if used.context > (trained := header.count("context_length", used.context)):
        notes.append(f"It was trained for {trained:,} tokens, and may write nonsense past them.")
    return tuple(notes)


class _LoadAttempt:
    def __init__(
        self, path: Path, header: Header, options: LoadOptions, plan: Plan, notes: tuple[str, ...]
    ) -> None:
        self._path, self._header, self._options = path, header, options
        self._plan, self._notes = plan, notes

    def run(
        self, pointers: dict[Device, int], progress: Callable[[float], bool]
    ) -> LlamaModel | LlamaEmbedder | None:
        with ExitStack() as owned, runtime.capture_log() as lines:
            weights = self._weights(pointers, progress)
            if weights:
                owned.callback(llama_cpp.llama_model_free, weights)
            if not progress(1.0 if weights else 0.0):
                return None
            if not weights:
                raise self._failure(lines)
            parameters = self._context_parameters(weights)
            if not (context := llama_cpp.llama_init_from_model(weights, parameters)):
                raise self._failure(lines)
            owned.callback(llama_cpp.llama_free, context)
            if parameters.embeddings:
                return LlamaEmbedder(weights, context, self._info(lines), owned)
            if not llama_cpp.llama_get_memory(context) or llama_cpp.llama_model_has_encoder(
                weights
            ):
                raise ModelFileError(f"{self._path} is not a model that can chat. Choose another.")
            template = self._options.chat_template or self._header.chat_template
            capabilities = self._capabilities(weights, context, lines)
            return LlamaModel(weights, context, self._info(lines), capabilities, template, owned)

    def _weights(self, pointers: dict[Device, int], progress: Callable[[float], bool]) -> Any:
        plan = self._plan
        parameters = llama_cpp.llama_model_default_params()
        # List only the devices that hold layers: llama.cpp sends work to any that is listed.
        devices = (ctypes.c_void_p * (len(plan.devices) + 1))(*map(pointers.get, plan.devices))
        parameters.devices = ctypes.cast(devices, ctypes.c_void_p)
        parameters.n_gpu_layers = plan.gpu_layers
        parameters.tensor_split = (ctypes.c_float * llama_cpp.llama_max_devices())(*plan.split)
        if plan.cpu_tensors:
            pattern = ctypes.create_string_buffer(plan.cpu_tensors.encode())
            on_cpu = runtime.ggml("backend_cpu_buffer_type", ctypes.c_void_p)()
            overrides = (ctypes.c_void_p * 4)(ctypes.addressof(pattern), on_cpu)
            parameters.tensor_buft_overrides = ctypes.cast(overrides, ctypes.c_void_p)
        parameters.progress_callback = llama_cpp.llama_progress_callback(
            lambda fraction, _: progress(fraction)
        )
        return llama_cpp.llama_model_load_from_file(
            os.fsencode(parts_of(self._path)[0]), parameters
        )

    def _context_parameters(self, weights: llama_cpp.llama_model_p) -> Any:
        if is_embedding(self._header):
            return embedding_parameters(self._header, self._plan.context)
        options = self._options
        parameters = llama_cpp.llama_context_default_params()
        parameters.n_ctx = self._plan.context
        parameters.n_batch = parameters.n_ubatch = estimate.MICRO_BATCH
        parameters.n_seq_max = (
            estimate.RECURRENT_SEQUENCES if _is_recurrent(weights) else estimate.SEQUENCES
        )
        parameters.n_outputs_max = estimate.OUTPUTS
        parameters.kv_unified = parameters.swa_full = True
        flash = options.flash_attention
        parameters.flash_attn_type = -1 if flash is None else int(flash)
        parameters.type_k = estimate.CACHE_TYPES[options.cache_type]
        parameters.type_v = estimate.CACHE_TYPES[estimate.value_cache_type(options)]
        return parameters

    def _capabilities(self, weights: Any, context: Any, lines: Lines) -> Capabilities:
        memory: Any = "window" if llama_cpp.llama_model_n_swa(weights) else "plain"
        memory = "recurrent" if _is_recurrent(weights) else memory
        # llama.cpp reports only in its log whether the back end has flash attention, and whether
        # attention reads just the cells of the batch's own sequences.
        said = "\n".join(line for _, line in lines)
        flash = self._options.flash_attention or "Flash Attention enabled" in said
        own_rows = "K/V rows enabled" in said
        files = [(part.stat(), part) for part in parts_of(self._path)]
        identity = [(about.st_size, about.st_mtime_ns, part.resolve()) for about, part in files]
        return Capabilities(
            max_sequences=llama_cpp.llama_n_seq_max(context),
            max_batch=llama_cpp.llama_n_batch(context),
            max_outputs=estimate.OUTPUTS,
            memory=memory,
            interruptible=not self._plan.gpu_layers,
            idle_slows_attention=memory == "plain" and not own_rows,
            state_key=repr(
                (runtime.VERSION, identity, self._plan.context, self._options.cache_type, flash)
            ),
        )

    def _info(self, lines: Lines) -> ModelInfo:
        plan = self._plan
        buffers = filter(None, (_BUFFER.search(line) for _, line in lines))
        return ModelInfo(
            path=self._path,
            context=plan.context,
            trained_context=self._header.count("context_length", plan.context),
            layers=plan.layers,
            gpu_layers=plan.gpu_layers,
            devices=plan.devices,
            sampling=default_sampling(self._header),
            memory=plan.memory,
            measured_bytes=int(sum(float(buffer[3]) for buffer in buffers) * 2**20),
            notes=self._notes,
        )

    def _failure(self, lines: Lines) -> Exception:
        errors = [line for level, line in lines if level == logging.ERROR]
        if any(map(_OUT_OF_MEMORY.search, errors)):
            return _OutOfMemoryError()
        cause = re.sub(
            r"^(\w+: |error loading model[\w ]*: )+", "", (errors or ["no reason given"])[0]
        )
        return ModelFileError(
            f"{self._path} cannot be loaded: {cause[:300]}. "
            "Choose another file, or check this model's settings."
        )


def _is_recurrent(weights: llama_cpp.llama_model_p) -> bool:
    return any(
        (llama_cpp.llama_model_is_recurrent(weights), llama_cpp.llama_model_is_hybrid(weights))
    )
