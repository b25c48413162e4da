"""A loaded embedding model and its context, behind the engine's Embedder protocol."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import llama_cpp
from msgspec.structs import replace

from inglenook_engine.embedding import TEXTS_AT_ONCE
from inglenook_engine.errors import ModelFileError, RequestError
from inglenook_engine.llama import runtime, thread_pool
from inglenook_engine.llama.vocabulary import LlamaVocabulary
from inglenook_engine.options import ModelInfo
from inglenook_engine.weights.header import Header


def embedding_parameters(header: Header, context: int) -> Any:
    parameters = llama_cpp.llama_context_default_params()
    parameters.n_ctx = parameters.n_batch = parameters.n_ubatch = max(context, TEXTS_AT_ONCE)
    parameters.n_seq_max = TEXTS_AT_ONCE
    parameters.embeddings = parameters.kv_unified = True
    parameters.pooling_type = header.count("pooling_type") or llama_cpp.LLAMA_POOLING_TYPE_MEAN
    return parameters


class LlamaEmbedder:
    def __init__(
        self,
        weights: llama_cpp.llama_model_p,
        context: llama_cpp.llama_context_p,
        info: ModelInfo,
        owned: ExitStack,
    ) -> None:
        if llama_cpp.llama_pooling_type(context) == llama_cpp.LLAMA_POOLING_TYPE_RANK:
            raise ModelFileError(f"{info.path} ranks texts, and gives no vectors. Choose another.")
        self.info = replace(
            info,
            context=min(info.context, info.trained_context),
            dimensions=llama_cpp.llama_model_n_embd_out(weights),
        )
        self._vocabulary = LlamaVocabulary(weights)
        self._context = context
        self._batch: Any = llama_cpp.llama_batch_ext_init(context)
        owned.callback(llama_cpp.llama_batch_ext_free, self._batch)
        self._owned = owned.pop_all()

    def tokenize(self, text: str) -> list[int]:
        return self._vocabulary.tokenize(text, special=False, markers=True) or [0]

    def pool(self, texts: Sequence[Sequence[int]]) -> list[list[float]]:
        batch, context = self._batch, self._context
        llama_cpp.llama_batch_ext_clear(batch)
        if memory := llama_cpp.llama_get_memory(context):
            llama_cpp.llama_memory_clear(memory, False)
        for sequence, tokens in enumerate(texts):
            for position, token in enumerate(tokens):
                row = runtime.add_token(batch, sequence, position, token)
                llama_cpp.llama_batch_ext_set_output_embd(batch, row, True)
        if result := thread_pool.process(context, batch):
            raise RequestError(
                f"The model failed while embedding ({runtime.last_error() or result}). "
                "If memory is short, lower its context."
            )
        return [
            llama_cpp.llama_get_embeddings_seq(context, sequence)[: self.info.dimensions]
            for sequence in range(len(texts))
        ]

    def set_threads(self, count: int) -> None:
        thread_pool.set_threads(count, spin=self.info.gpu_layers < self.info.layers)

    def close(self) -> None:
        self._owned.close()
