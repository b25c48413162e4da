"""Loads a model as planned. If memory runs out, it tries again with a smaller plan."""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import llama_cpp
from msgspec.structs import replace

from inglenook_engine.embedding import LONGEST_TEXT, is_embedding
from inglenook_engine.errors import ModelFileError, UnavailableError
from inglenook_engine.llama.allocation import Allocation, OutOfMemoryError
from inglenook_engine.llama.devices import find_devices
from inglenook_engine.llama.embedding import LlamaEmbedder
from inglenook_engine.llama.growth import Growth
from inglenook_engine.llama.model import LlamaModel
from inglenook_engine.llama.vision import LlamaVision
from inglenook_engine.llama.vocabulary import LlamaVocabulary
from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights.fit import Plan, plan, smaller
from inglenook_engine.weights.header import Header, parts_of
from inglenook_engine.weights.projector import projector_for


def load(
    path: Path,
    header: Header,
    options: LoadOptions,
    progress: Callable[[float], bool],
    draft_models: Sequence[Path] | None = (),
) -> LlamaModel | LlamaEmbedder | None:
    if is_embedding(header) and not options.context:
        trained = header.count("context_length", LONGEST_TEXT)
        options = replace(options, context=min(trained, LONGEST_TEXT))
    try:
        projector, blind = projector_for(header, options), []
    except ModelFileError as error:
        projector, blind = None, [f"It cannot see images: {error}"]
    pointers = find_devices(options.rpc_servers)
    devices = list(pointers)
    first = plan(header, options, devices)
    with ExitStack() as owned:
        # A growth may load the weights again elsewhere, while replies go on using the vocabulary.
        may_move = first.devices and not options.context
        apart = _start_loading_vocabulary(path, owned) if may_move else None
        draft_models = None if is_embedding(header) else draft_models
        allocation = Allocation(path, header, options, pointers, draft_models)
        owned.callback(allocation.close)
        if not _place(allocation, first, devices, progress):
            return None
        weights, context, used = allocation.weights, allocation.context, allocation.plan
        notes = (*_notes(first, used, header, options, devices), *blind)
        if is_embedding(header):
            return LlamaEmbedder(weights, context, allocation.info(notes), owned)
        if not llama_cpp.llama_get_memory(context) or llama_cpp.llama_model_has_encoder(weights):
            raise ModelFileError(f"{path} is not a model that can chat. Choose another.")
        vocabulary = LlamaVocabulary(apart.result() if apart else weights)
        if vision := LlamaVision(allocation, projector) if projector else None:
            owned.callback(vision.close)
        survey = partial(_survey, options, vision)
        growth = Growth(allocation, survey, devices, notes, progress, ran_out=used is not first)
        template = options.chat_template or header.chat_template
        return LlamaModel(allocation, growth, vocabulary, template, vision, owned)


def _survey(options: LoadOptions, vision: LlamaVision | None) -> list[Device]:
    devices = list(find_devices(options.rpc_servers))
    return vision.as_if_unloaded(devices) if vision else devices


def _place(
    allocation: Allocation, attempt: Plan, devices: list[Device], progress: Callable[[float], bool]
) -> bool:
    while True:
        try:
            return allocation.place(attempt, progress)
        except OutOfMemoryError:
            if not (less := smaller(attempt, allocation.header, allocation.options, devices)):
                raise UnavailableError(
                    f"{allocation.path} does not fit in memory with a context of "
                    f"{attempt.context:,} tokens. "
                    "Lower the context, close other programs, or choose a smaller model."
                ) from None
            attempt = less


def _start_loading_vocabulary(path: Path, owned: ExitStack) -> Future[Any]:
    """Load a llama.cpp model with no weights, on a thread, so that it delays nothing."""

    def load_vocabulary() -> Any:
        parameters = llama_cpp.llama_model_default_params()
        no_devices = (ctypes.c_void_p * 1)()
        parameters.vocab_only, parameters.devices = True, ctypes.cast(no_devices, ctypes.c_void_p)
        return llama_cpp.llama_model_load_from_file(os.fsencode(parts_of(path)[0]), parameters)

    loading = owned.enter_context(ThreadPoolExecutor(1)).submit(load_vocabulary)
    owned.callback(lambda: (model := loading.result()) and llama_cpp.llama_model_free(model))
    return loading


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
