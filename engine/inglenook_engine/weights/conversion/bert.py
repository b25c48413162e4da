"""BERT with a WordPiece vocabulary, as sentence-transformers publishes it for embedding."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct

from inglenook_engine.weights.conversion.recipe import Copied, Metadata, Recipe
from inglenook_engine.weights.conversion.source import Count, ModelSource

POOLING_FILE = "1_Pooling/config.json"

_NORMAL, _CONTROL, _UNUSED = 1, 3, 5
_POOLINGS = {"mean_tokens": 1, "mean": 1, "cls_token": 2, "cls": 2}
_SPECIAL = {
    "bos": "[CLS]",
    "seperator": "[SEP]",  # As GGUF spells it.
    "unknown": "[UNK]",
    "padding": "[PAD]",
    "mask": "[MASK]",
}


class _BertConfig(Struct, frozen=True):
    vocab_size: Annotated[int, Meta(ge=1, le=2**21)]
    hidden_size: Annotated[int, Meta(ge=1, le=2**17)]
    intermediate_size: Count
    num_hidden_layers: Annotated[int, Meta(ge=1, le=512)]
    num_attention_heads: Count
    max_position_embeddings: Count = 512
    type_vocab_size: Count = 2
    layer_norm_eps: Annotated[float, Meta(ge=1e-30, le=1)] = 1e-12
    hidden_act: str = "gelu"
    position_embedding_type: str = "absolute"


class _Module(Struct, frozen=True):
    type: str


class _Normalizer(Struct, frozen=True):
    lowercase: bool = False
    strip_accents: bool | None = None


class _Pieces(Struct, frozen=True):
    type: str = "WordPiece"
    vocab: dict[str, Annotated[int, Meta(ge=0)]] | list[Any] = {}


class _WordPieceTokenizer(Struct, frozen=True):
    model: _Pieces
    normalizer: _Normalizer | None = None


def recipe(source: ModelSource) -> Recipe:
    config = source.json("config.json", _BertConfig)
    if (config.hidden_act, config.position_embedding_type) != ("gelu", "absolute"):
        raise source.refused("it is not a plain BERT, with GELU and a table of positions")
    if config.hidden_size % config.num_attention_heads:
        raise source.damaged("config.json", "its attention heads do not fit together")
    own: Metadata = {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.layer_norm_epsilon": config.layer_norm_eps,
        "attention.causal": False,
        "pooling_type": _pooling(source),
    }
    return Recipe(
        architecture="bert",
        metadata={f"bert.{key}": value for key, value in own.items()} | _vocabulary(source, config),
        copied=list(_tensors(config)),
        computed={},
        unused=("pooler.dense.weight", "pooler.dense.bias"),
    )


def _pooling(source: ModelSource) -> int:
    for module in source.json("modules.json", list[_Module]):
        if (kind := module.type.rpartition(".")[2]) not in ("Transformer", "Pooling", "Normalize"):
            raise source.refused(f"its vectors pass through a {kind[:60]!r} module")
    modes = [
        str(value) if key == "pooling_mode" else key.removeprefix("pooling_mode_")
        for key, value in source.json(POOLING_FILE, dict[str, Any]).items()
        if key.startswith("pooling_mode") and value
    ]
    if len(modes) != 1 or modes[0] not in _POOLINGS:
        raise source.refused("it pools neither by the mean nor by the first token")
    return _POOLINGS[modes[0]]


def _vocabulary(source: ModelSource, config: _BertConfig) -> Metadata:
    tokenizer = source.json("tokenizer.json", _WordPieceTokenizer)
    ids, normalizer = tokenizer.model.vocab, tokenizer.normalizer or _Normalizer()
    if tokenizer.model.type != "WordPiece" or not isinstance(ids, dict):
        raise source.refused(f"its tokenizer is {tokenizer.model.type[:60]!r}, not WordPiece")
    if not ids.keys() >= {*_SPECIAL.values()} or max(ids.values()) >= config.vocab_size:
        raise source.damaged("tokenizer.json", "its tokens do not fit the model")
    tokens = [f"[PAD{number}]" for number in range(config.vocab_size)]
    kinds = [_UNUSED] * config.vocab_size
    for piece, number in ids.items():
        if piece in _SPECIAL.values():
            tokens[number], kinds[number] = piece, _CONTROL
        else:
            # WordPiece marks the pieces that continue a word; llama.cpp, those that start one.
            tokens[number] = piece[2:] if piece.startswith("##") else f"▁{piece}"
            kinds[number] = _NORMAL
    strip_accents = normalizer.strip_accents
    values: Metadata = {
        "model": "bert",
        "tokens": tokens,
        "token_type": kinds,
        "token_type_count": config.type_vocab_size,
        "normalizer.lowercase": normalizer.lowercase,
        "normalizer.strip_accents": normalizer.lowercase
        if strip_accents is None
        else strip_accents,
        **{f"{role}_token_id": ids[piece] for role, piece in _SPECIAL.items()},
    }
    return {f"tokenizer.ggml.{key}": value for key, value in values.items()}


def _tensors(config: _BertConfig) -> Iterator[Copied]:
    width, inner = config.hidden_size, config.intermediate_size
    for name, origin, rows in (
        ("token_embd", "word", config.vocab_size),
        ("position_embd", "position", config.max_position_embeddings),
        ("token_types", "token_type", config.type_vocab_size),
    ):
        origin = f"embeddings.{origin}_embeddings.weight"
        yield Copied(f"{name}.weight", origin, (rows, width), exact=name != "token_embd")
    yield from _with_bias("token_embd_norm", "embeddings.LayerNorm", (width,))
    for layer in range(config.num_hidden_layers):
        for name, origin, *shape in (
            ("attn_q", "attention.self.query", width, width),
            ("attn_k", "attention.self.key", width, width),
            ("attn_v", "attention.self.value", width, width),
            ("attn_output", "attention.output.dense", width, width),
            ("attn_output_norm", "attention.output.LayerNorm", width),
            ("ffn_up", "intermediate.dense", inner, width),
            ("ffn_down", "output.dense", width, inner),
            ("layer_output_norm", "output.LayerNorm", width),
        ):
            yield from _with_bias(f"blk.{layer}.{name}", f"encoder.layer.{layer}.{origin}", shape)


def _with_bias(name: str, origin: str, shape: Any) -> Iterator[Copied]:
    yield Copied(f"{name}.weight", f"{origin}.weight", tuple(shape))
    yield Copied(f"{name}.bias", f"{origin}.bias", (shape[0],))
