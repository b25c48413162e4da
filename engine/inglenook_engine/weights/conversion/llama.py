"""The Llama architecture, which SmolLM2 and Llama 3 share."""

import math
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from inglenook_engine.weights.conversion import bpe
from inglenook_engine.weights.conversion.recipe import Copied, Metadata, Recipe
from inglenook_engine.weights.conversion.source import Count, ModelSource

_Positive = Annotated[float, Meta(ge=1e-30, le=1e30)]


class _Rope(Struct, frozen=True):
    rope_type: str | None = None
    type: str = "default"
    """The older name of rope_type."""
    rope_theta: _Positive | None = None
    factor: _Positive = 8.0
    low_freq_factor: _Positive = 1.0
    high_freq_factor: _Positive = 4.0
    original_max_position_embeddings: Count = 8192


class Config(Struct, frozen=True):
    """config.json, with the defaults that transformers gives it."""

    vocab_size: Annotated[int, Meta(ge=1, le=2**21)]
    hidden_size: Annotated[int, Meta(ge=1, le=2**17)]
    intermediate_size: Count
    num_hidden_layers: Annotated[int, Meta(ge=1, le=512)]
    num_attention_heads: Count
    num_key_value_heads: Count | None = None
    head_dim: Annotated[int, Meta(ge=2, le=2**17)] | None = None
    max_position_embeddings: Count = 2048
    rms_norm_eps: _Positive = 1e-6
    hidden_act: str = "silu"
    attention_bias: bool = False
    mlp_bias: bool = False
    tie_word_embeddings: bool = False
    rope_theta: _Positive = 10_000.0
    rope_parameters: _Rope | None = None
    rope_scaling: _Rope | None = None

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def cached_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads


def recipe(source: ModelSource) -> Recipe:
    return recipe_for(source, source.json("config.json", Config), "model")


def recipe_for(source: ModelSource, config: Config, prefix: str) -> Recipe:
    """`prefix` starts the stored names of the model's tensors."""
    if config.hidden_act != "silu":
        raise source.refused(f"its activation is {config.hidden_act!r}, not silu")
    head = config.head_size
    if not head or head % 2 or config.num_attention_heads % config.cached_heads:
        raise source.damaged("config.json", "its attention heads do not fit together")
    rope = config.rope_parameters or config.rope_scaling or _Rope()
    base = rope.rope_theta or config.rope_theta
    own: Metadata = {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "vocab_size": config.vocab_size,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.cached_heads,
        "attention.key_length": head,
        "attention.value_length": head,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "rope.dimension_count": head,
        "rope.freq_base": base,
    }
    computed = {}
    match rope.rope_type or rope.type:
        case "default":
            pass
        case "linear":
            own |= {"rope.scaling.type": "linear", "rope.scaling.factor": rope.factor}
        case "llama3":
            computed["rope_freqs.weight"] = [
                _slowdown(2 * math.pi * base ** (pair / head), rope) for pair in range(0, head, 2)
            ]
        case other:
            raise source.refused(f"it scales positions by the method {other!r}")
    return Recipe(
        architecture="llama",
        metadata={f"llama.{key}": value for key, value in own.items()}
        | bpe.vocabulary(source, config.vocab_size),
        copied=list(_tensors(config, prefix)),
        computed=computed,
        unused=("rotary_emb.inv_freq", "lm_head.weight"),
    )


def _slowdown(wavelength: float, rope: _Rope) -> float:
    """Llama 3.1 stretches slow rotations, keeps fast ones, and blends those between."""
    turns = rope.original_max_position_embeddings / wavelength
    if turns >= rope.high_freq_factor:
        return 1.0
    if turns <= rope.low_freq_factor:
        return rope.factor
    kept = (turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)
    return 1 / (kept + (1 - kept) / rope.factor)


def _tensors(config: Config, prefix: str) -> Iterator[Copied]:
    width, inner, head = config.hidden_size, config.intermediate_size, config.head_size
    queries, keys = config.num_attention_heads * head, config.cached_heads * head
    yield Copied("token_embd.weight", f"{prefix}.embed_tokens.weight", (config.vocab_size, width))
    for layer in range(config.num_hidden_layers):
        ours, theirs = f"blk.{layer}.", f"{prefix}.layers.{layer}."
        yield Copied(f"{ours}attn_norm.weight", f"{theirs}input_layernorm.weight", (width,))
        yield Copied(f"{ours}ffn_norm.weight", f"{theirs}post_attention_layernorm.weight", (width,))
        # transformers rotates each value with one in the head's other half; llama.cpp, with its
        # neighbour. So queries and keys are interleaved.
        for name, origin, rows, columns, interleave in (
            ("attn_q", "self_attn.q_proj", queries, width, head),
            ("attn_k", "self_attn.k_proj", keys, width, head),
            ("attn_v", "self_attn.v_proj", keys, width, 0),
            ("attn_output", "self_attn.o_proj", width, queries, 0),
            ("ffn_gate", "mlp.gate_proj", inner, width, 0),
            ("ffn_up", "mlp.up_proj", inner, width, 0),
            ("ffn_down", "mlp.down_proj", width, inner, 0),
        ):
            name, origin = ours + name, theirs + origin
            yield Copied(f"{name}.weight", f"{origin}.weight", (rows, columns), interleave)
            if config.mlp_bias if ".mlp." in origin else config.attention_bias:
                yield Copied(f"{name}.bias", f"{origin}.bias", (rows,), interleave)
    yield Copied("output_norm.weight", f"{prefix}.norm.weight", (width,))
    if not config.tie_word_embeddings:
        yield Copied("output.weight", "lm_head.weight", (config.vocab_size, width))
