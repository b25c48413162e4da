"""Turning a model in Hugging Face's safetensors layout into a GGUF file, without torch."""

import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, structs

from inglenook_engine.errors import InglenookError
from inglenook_engine.weights.conversion import bert, llama, smolvlm
from inglenook_engine.weights.conversion.recipe import Metadata, Recipe
from inglenook_engine.weights.conversion.source import ModelSource
from inglenook_engine.weights.formats import FILE_TYPES

SMALL_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
    "modules.json",
    bert.POOLING_FILE,
    smolvlm.PREPROCESSOR_FILE,
)
"""All that is read besides the weights. Fetch those of them that the repository has."""

DEFAULT_QUANTISATION = "Q8_0"
QUANTISATIONS = {
    "F32": 32.0,
    "F16": 16.0,
    "BF16": 16.0,
    "Q8_0": 8.5,
    "Q6_K": 6.6,
    "Q5_K_M": 5.7,
    "Q5_K_S": 5.6,
    "Q5_1": 6.1,
    "Q5_0": 5.6,
    "Q4_K_M": 4.9,
    "Q4_K_S": 4.7,
    "Q4_1": 5.1,
    "Q4_0": 4.7,
    "IQ4_NL": 4.7,
    "IQ4_XS": 4.5,
    "Q3_K_L": 4.3,
    "Q3_K_M": 4.0,
    "Q3_K_S": 3.7,
    "Q2_K": 3.2,
}
"""Each with its rough bits to a weight. A narrow model takes more, up to about Q8_0's."""

_WRITTEN_DIRECTLY = ("F32", "F16", "BF16", "Q8_0")
_F16 = 1
_RECIPES: dict[str, Callable[[ModelSource], Recipe]] = {
    "LlamaForCausalLM": llama.recipe,
    "BertModel": bert.recipe,
    "Idefics3ForConditionalGeneration": smolvlm.recipe,
    "SmolVLMForConditionalGeneration": smolvlm.recipe,
}

_Setting = Annotated[float, Meta(ge=0, le=1000)]


class _Kind(Struct, frozen=True):
    architectures: list[str] | None = None
    model_type: str = "unnamed"
    quantization_config: object = None
    quantization: object = None


class _Sampling(Struct, frozen=True):
    temperature: _Setting | None = None
    top_k: Annotated[int, Meta(ge=-1, lt=2**31)] | None = None
    top_p: _Setting | None = None
    min_p: _Setting | None = None
    repetition_penalty: _Setting | None = None


def check_convertible(folder: Path, name: str | None = None) -> list[str]:
    """Refuse, from SMALL_FILES alone, what `convert` would. Returns the weight files it needs.

    `name` is what messages call the model, if not by its folder.
    """
    source = ModelSource(folder, name or str(folder))
    _recipe(source)
    return source.weight_files()


def projector_of(out: Path) -> Path:
    """Where `convert` writes the projector of a model that sees images."""
    return out.with_name(f"mmproj-{out.name}")


def convert(
    folder: Path,
    out: Path,
    quantisation: str = DEFAULT_QUANTISATION,
    on_progress: Callable[[float], object] | None = None,
    name: str | None = None,
) -> None:
    """Write `out` whole or not at all. `on_progress` gets 0 to 1, and may raise to cancel.

    A model that sees images also gets `projector_of(out)`, in F16.

    llama.cpp's quantiser, which makes the types below Q8_0, cannot be interrupted: a cancel
    during it takes effect when it ends.
    """
    from inglenook_engine.weights.conversion.write import matched, write

    quantisation = quantisation.upper()
    if quantisation not in QUANTISATIONS:
        raise InglenookError(
            f"A model cannot be converted to {quantisation!r}. "
            f"Choose one of {', '.join(QUANTISATIONS)}."
        )
    report = on_progress or (lambda _: None)
    file_type = next(number for number, known in FILE_TYPES.items() if known == quantisation)
    source = ModelSource(folder, name or str(folder))
    recipe = _recipe(source)
    general: Metadata = {
        "general.type": "model",
        "general.name": (name or folder.name).rpartition("/")[2],
        "general.file_type": file_type,
        "general.quantization_version": 2,
    }
    recipe = structs.replace(recipe, metadata=general | recipe.metadata)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".converting-", dir=out.parent) as scratch:
            draft, exact = Path(scratch, "draft"), Path(scratch, "exact")
            stored, share = matched(source, recipe), _text_share(recipe)
            written = {}
            if recipe.projector:
                seeing = Path(scratch, "projector")
                about: Metadata = {"general.type": "mmproj", "general.file_type": _F16}
                metadata = general | about | recipe.projector.metadata
                projector = structs.replace(recipe.projector, metadata=metadata)
                write(source, stored, projector, seeing, "F16", lambda n: report(n * (1 - share)))
                written[seeing] = projector_of(out)

            def report_text(part: float) -> None:
                report(1 - share * (1 - part) if recipe.projector else part)

            if quantisation in _WRITTEN_DIRECTLY:
                write(source, stored, recipe, draft, quantisation, report_text)
            else:
                from inglenook_engine.llama.quantise import quantise

                write(source, stored, recipe, exact, None, lambda part: report_text(part / 2))
                quantise(exact, draft, file_type, source.name)
                report(1.0)
            for made, target in (written | {draft: out}).items():
                with made.open("r+b") as file:
                    os.fsync(file.fileno())
                made.replace(target)
    except OSError as error:
        raise InglenookError(
            f"{source.name} could not be converted into {out}: {error.strerror or error}. "
            "Check that folder's free space and permissions."
        ) from error


def _text_share(recipe: Recipe) -> float:
    """The share of the weights that are not the projector's."""
    text = sum(math.prod(tensor.shape) for tensor in recipe.copied)
    return text / sum(math.prod(tensor.shape) for tensor in recipe.every_copied)


def _recipe(source: ModelSource) -> Recipe:
    kind = source.json("config.json", _Kind)
    architecture = (kind.architectures or [kind.model_type])[0]
    if architecture not in _RECIPES:
        raise source.refused(
            f"its architecture is {architecture[:60]!r}, and only Llama, SmolVLM and BERT can be"
        )
    if kind.quantization_config or kind.quantization:
        raise source.refused("its weights are already quantised for another program")
    recipe = _RECIPES[architecture](source)
    return structs.replace(recipe, metadata=recipe.metadata | _sampling(source))


def _sampling(source: ModelSource) -> Metadata:
    given = source.optional_json("generation_config.json", _Sampling)
    values = {
        "temp": given.temperature,
        "top_k": given.top_k and max(given.top_k, 0),
        "top_p": given.top_p,
        "min_p": given.min_p,
        "penalty_repeat": given.repetition_penalty,
    }
    return {f"general.sampling.{key}": value for key, value in values.items() if value is not None}
