"""Chooses a model's predictor among the files on offer, and loads it beside the model."""

import ctypes
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import llama_cpp
from msgspec.structs import replace

from inglenook_engine.batching.model import Predictor
from inglenook_engine.errors import ModelFileError
from inglenook_engine.llama import runtime
from inglenook_engine.llama.predictors import Assistant, DraftContext, MtpLayers, SmallModel
from inglenook_engine.log import log
from inglenook_engine.options import Device, LoadOptions, ModelInfo
from inglenook_engine.weights.draft_plan import (
    DRAFT_CONTEXT,
    Candidate,
    DraftPlan,
    drafts_as,
    left_by_others,
    mtp_files,
    plans_for,
)
from inglenook_engine.weights.fit import Plan
from inglenook_engine.weights.header import Header, parts_of, read_model

_WINDOW, _WINDOW_ON_GPU = 256, 1024
"""How many of a chat's latest tokens a predictor reads when it starts."""
_BATCH = 128
_TOKENS_COMPARED = 2000
_NO_ROOM = "there is too little spare memory"


class DraftLoader:
    """A candidate that fails, or stops fitting, is given up for as long as the model is loaded."""

    def __init__(
        self,
        path: Path,
        header: Header,
        options: LoadOptions,
        pointers: Mapping[Device, int],
        small_models: Sequence[Path] | None,
    ) -> None:
        """With `small_models` of None there is no predictor, not even MTP layers."""
        self._header, self._options = header, options
        self._devices = list(pointers)
        self._others: Mapping[str, int] = {}
        self._pointers = {device.name: pointer for device, pointer in pointers.items()}
        self._notes: list[str] = []
        self._candidates: list[Candidate] = []
        self._open = ExitStack()
        self._rollback_memory: dict[str, int] = {}
        self._measured = 0
        self._context: Any = None
        self.plan: DraftPlan | None = None
        self.predictor: Predictor | None = None
        self._unread = [] if small_models is None else [*mtp_files(path), *small_models]
        if small_models is not None and drafts_as(header, header, same_file=True):
            self._candidates.append(Candidate(path, header, "own_mtp"))

    def choose(self, main: Plan, may_change_model: bool = True) -> DraftPlan | None:
        """Plan the first candidate that fits in what `main` leaves spare."""
        self.plan = None
        while candidate := self._next_candidate():
            plans = self._plans(candidate, main)
            self.plan = next((p for p in plans if may_change_model or not p.rollback), None)
            if self.plan:
                break
            self.give_up(_NO_ROOM)
        return self.plan

    def reserve(self, others: Mapping[str, int], main: Plan) -> None:
        """Count what other models hold, and free the predictor if it does not fit beside them."""
        self._others = others
        if now := self.plan:
            fitting = self._plans(now.candidate, main)
            if not any(plan.memory.keys() == now.memory.keys() for plan in fitting):
                self.give_up(f"{_NO_ROOM} beside the other loaded models")

    def give_up(self, cause: str) -> None:
        """Free the present candidate, and tell the user why."""
        self.close()
        self.plan = None
        if self._candidates:
            self._note(self._candidates.pop(0).name, cause)

    def open(self, main: Plan, weights: Any, context: Any, parameters: Any) -> None:
        """Load the chosen candidate, or the next, beside the context that `parameters` made."""
        self._rollback_memory = self.plan.rollback_memory if self.plan else {}
        while plan := self.plan:
            with runtime.capture_log() as lines:
                try:
                    self.predictor = self._load(plan, weights, context, parameters)
                    self._measured = runtime.buffer_bytes(lines)
                    return
                except ModelFileError as error:
                    self.give_up(runtime.first_error(lines) or str(error))
            self.choose(main, may_change_model=False)

    def set_abort_callback(self, callback: Any, data: Any) -> None:
        if self.predictor:
            llama_cpp.llama_set_abort_callback(self._context, callback, data)

    def describe(self, info: ModelInfo) -> ModelInfo:
        """Add the predictor, its memory and what became of the others to a model's description."""
        plan, memory = self.plan if self.predictor else None, dict(info.memory)
        for name, size in (*self._rollback_memory.items(), *(plan.memory.items() if plan else ())):
            memory[name] = memory.get(name, 0) + size
        return replace(
            info,
            drafter=plan.candidate.name if plan else "",
            memory=memory,
            measured_bytes=info.measured_bytes + self._measured,
            drafter_notes=tuple(self._notes),
        )

    def close(self) -> None:
        self.predictor, self._measured = None, 0
        self._open.close()

    def _plans(self, candidate: Candidate, main: Plan) -> Iterator[DraftPlan]:
        main, cpu = left_by_others(main, self._devices, self._others)
        return plans_for(candidate, self._header, self._options, main, cpu)

    def _note(self, name: str, cause: str) -> None:
        log.info("drafter given up", drafter=name, cause=cause)
        self._notes.append(f"Not drafting with {name}: {cause.rstrip('.')}.")

    def _next_candidate(self) -> Candidate | None:
        """Headers are slow to parse, so each file is read only when those before it will not do."""
        while not self._candidates and self._unread:
            path = self._unread.pop(0)
            try:
                header = read_model(path)
            except ModelFileError as error:
                self._note(path.stem, str(error))
                continue
            if kind := drafts_as(self._header, header):
                self._candidates.append(Candidate(path, header, kind))
        return self._candidates[0] if self._candidates else None

    def _load(self, plan: DraftPlan, main_weights: Any, main: Any, parameters: Any) -> Predictor:
        kind = plan.candidate.kind
        weights = main_weights if kind == "own_mtp" else self._load_weights(plan)
        vocabulary = _shared_vocabulary(main_weights, weights)
        parameters = llama_cpp.llama_context_params.from_buffer_copy(parameters)
        parameters.n_rs_seq = 0
        if kind == "assistant":  # It shares the main context's cache, so it keeps that shape.
            parameters.ctx_other = main
        else:
            parameters.n_ctx, parameters.n_seq_max, parameters.swa_full = DRAFT_CONTEXT, 1, True
            parameters.n_batch = parameters.n_ubatch = _BATCH
        if kind != "small_model":
            parameters.ctx_type = llama_cpp.LLAMA_CONTEXT_TYPE_MTP
        if not (pointer := llama_cpp.llama_init_from_model(weights, parameters)):
            raise ModelFileError("its context could not be made")
        self._open.callback(llama_cpp.llama_free, pointer)
        if not llama_cpp.llama_get_memory(pointer) or llama_cpp.llama_model_has_encoder(weights):
            raise ModelFileError("it is not a model that writes text")
        self._context = pointer
        context = DraftContext(pointer, vocabulary, self._open)
        if kind == "small_model":
            window = _WINDOW_ON_GPU if plan.gpu else _WINDOW
            return SmallModel(context, window, runtime.is_recurrent(weights))
        # The assistant needs only the last token's hidden state, and other MTP layers need all.
        outputs_only = kind == "assistant"
        llama_cpp.llama_set_embeddings_nextn(main, True, outputs_only)
        self._open.callback(llama_cpp.llama_set_embeddings_nextn, main, False, False)
        llama_cpp.llama_set_embeddings_nextn(pointer, True, True)
        return (Assistant if outputs_only else MtpLayers)(context, _WINDOW, main, outputs_only)

    def _load_weights(self, plan: DraftPlan) -> Any:
        parameters = llama_cpp.llama_model_default_params()
        devices = (ctypes.c_void_p * 2)(self._pointers[plan.gpu.name] if plan.gpu else None)
        parameters.devices = ctypes.cast(devices, ctypes.c_void_p)
        parameters.n_gpu_layers = -1 if plan.gpu else 0
        parameters.load_mtp = plan.candidate.kind != "small_model"
        # With no callback, llama.cpp logs its progress.
        parameters.progress_callback = llama_cpp.llama_progress_callback(lambda *_: True)
        path = os.fsencode(parts_of(plan.candidate.path)[0])
        if not (weights := llama_cpp.llama_model_load_from_file(path, parameters)):
            raise ModelFileError("it did not load")
        self._open.callback(llama_cpp.llama_model_free, weights)
        return weights


def _shared_vocabulary(one: Any, other: Any) -> int:
    """How many tokens both models have. A stray difference would only spoil a guess, so a sample
    of the tokens is compared.
    """
    vocabularies: list[Any] = [llama_cpp.llama_model_get_vocab(each) for each in (one, other)]
    size = int(min(map(llama_cpp.llama_vocab_n_tokens, vocabularies)))
    sample = range(0, size, size // _TOKENS_COMPARED + 1)
    different = sum(
        len({llama_cpp.llama_vocab_get_text(each, token) for each in vocabularies}) > 1
        for token in sample
    )
    # Fine-tunes rename a few reserved tokens.
    if different > len(sample) // 50:
        raise ModelFileError("its vocabulary is not this model's")
    return size
