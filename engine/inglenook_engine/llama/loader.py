"""A picklable Loader for a GGUF file. Only the process that calls it imports llama.cpp."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from inglenook_engine.batching.model import Model
from inglenook_engine.embedding import Embedder
from inglenook_engine.options import LoadOptions
from inglenook_engine.weights.header import read_model


class LlamaLoader(Struct, frozen=True):
    path: Path
    options: LoadOptions = LoadOptions()
    draft_models: tuple[Path, ...] | None = ()

    def __str__(self) -> str:
        return str(self.path)

    def __call__(self, progress: Callable[[float], bool], /) -> Model | Embedder | None:
        header = read_model(self.path)
        from inglenook_engine.llama.loading import load

        return load(self.path, header, self.options, progress, self.draft_models)
