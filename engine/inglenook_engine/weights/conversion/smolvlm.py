"""SmolVLM and Idefics3: a Llama text model, and a SigLIP image encoder that becomes a projector."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct, structs

from inglenook_engine.weights.conversion import llama
from inglenook_engine.weights.conversion.recipe import Copied, Metadata, Recipe
from inglenook_engine.weights.conversion.source import Count, ModelSource

PREPROCESSOR_FILE = "preprocessor_config.json"

_Colours = Annotated[list[Annotated[float, Meta(gt=0, le=1)]], Meta(min_length=3, max_length=3)]


class _Vision(Struct, frozen=True):
    """With the defaults that transformers gives it."""

    hidden_size: Count = 1152
    intermediate_size: Count = 3072
    num_hidden_layers: Annotated[int, Meta(ge=1, le=512)] = 12
    num_attention_heads: Count = 16
    image_size: Count = 224
    patch_size: Count = 32
    hidden_act: str = "gelu_pytorch_tanh"
    layer_norm_eps: Annotated[float, Meta(gt=0, le=1)] = 1e-6


class _Config(Struct, frozen=True):
    text_config: llama.Config
    vision_config: _Vision = _Vision()
    scale_factor: Count = 2


class _Size(Struct, frozen=True):
    longest_edge: Count


class _Preprocessor(Struct, frozen=True):
    image_mean: _Colours
    image_std: _Colours
    size: _Size


def recipe(source: ModelSource) -> Recipe:
    config = source.json("config.json", _Config)
    text = llama.recipe_for(source, config.text_config, "model.text_model")
    return structs.replace(text, projector=_projector(source, config))


def _projector(source: ModelSource, config: _Config) -> Recipe:
    vision, pictures = config.vision_config, source.json(PREPROCESSOR_FILE, _Preprocessor)
    if vision.hidden_act != "gelu_pytorch_tanh":
        raise source.refused(f"its image encoder's activation is {vision.hidden_act!r}")
    whole_tokens = vision.image_size % (vision.patch_size * config.scale_factor) == 0
    if not whole_tokens or vision.hidden_size % vision.num_attention_heads:
        raise source.damaged("config.json", "its image encoder's sizes do not fit together")
    own: Metadata = {
        "has_vision_encoder": True,
        "projector_type": "idefics3",
        "use_gelu": True,
        "vision.projection_dim": config.text_config.hidden_size,
        "vision.embedding_length": vision.hidden_size,
        "vision.feed_forward_length": vision.intermediate_size,
        "vision.block_count": vision.num_hidden_layers,
        "vision.attention.head_count": vision.num_attention_heads,
        "vision.attention.layer_norm_epsilon": vision.layer_norm_eps,
        "vision.image_size": vision.image_size,
        "vision.patch_size": vision.patch_size,
        "vision.projector.scale_factor": config.scale_factor,
        "vision.preproc_image_size": pictures.size.longest_edge,
        "vision.image_mean": pictures.image_mean,
        "vision.image_std": pictures.image_std,
    }
    return Recipe(
        architecture="clip",
        metadata={f"clip.{key}": value for key, value in own.items()},
        copied=list(_tensors(config)),
        computed={},
        unused=(),
    )


def _tensors(config: _Config) -> Iterator[Copied]:
    vision, tower = config.vision_config, "model.vision_model"
    width, inner, patch = vision.hidden_size, vision.intermediate_size, vision.patch_size
    yield Copied(
        "v.position_embd.weight",
        f"{tower}.embeddings.position_embedding.weight",
        ((vision.image_size // patch) ** 2, width),
        exact=True,
    )
    with_bias: list[tuple[str, str, tuple[int, ...]]] = [
        ("patch_embd", "embeddings.patch_embedding", (width, 3, patch, patch)),
        ("post_ln", "post_layernorm", (width,)),
    ]
    for layer in range(vision.num_hidden_layers):
        with_bias += [
            (f"blk.{layer}.{name}", f"encoder.layers.{layer}.{origin}", shape)
            for name, origin, shape in (
                ("ln1", "layer_norm1", (width,)),
                ("attn_q", "self_attn.q_proj", (width, width)),
                ("attn_k", "self_attn.k_proj", (width, width)),
                ("attn_v", "self_attn.v_proj", (width, width)),
                ("attn_out", "self_attn.out_proj", (width, width)),
                ("ln2", "layer_norm2", (width,)),
                ("ffn_up", "mlp.fc1", (inner, width)),
                ("ffn_down", "mlp.fc2", (width, inner)),
            )
        ]
    for name, origin, shape in with_bias:
        yield Copied(f"v.{name}.weight", f"{tower}.{origin}.weight", shape, exact=len(shape) > 2)
        yield Copied(f"v.{name}.bias", f"{tower}.{origin}.bias", shape[:1])
    yield Copied(
        "mm.model.fc.weight",
        "model.connector.modality_projection.proj.weight",
        (config.text_config.hidden_size, width * config.scale_factor**2),
    )
