"""A byte-level BPE vocabulary, with its special tokens and chat template, as GGUF metadata."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from inglenook_engine.weights.conversion.recipe import Metadata
from inglenook_engine.weights.conversion.source import ModelSource

_NORMAL, _CONTROL, _USER_DEFINED, _UNUSED = 1, 3, 4, 5
_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_Id = Annotated[int, Meta(ge=0)]


class _Step(Struct, frozen=True):
    """A normaliser, a pre-tokenizer or a post-processor."""

    type: str
    pretokenizers: tuple["_Step", ...] = ()
    processors: tuple["_Step", ...] = ()
    normalizers: tuple["_Step", ...] = ()
    individual_digits: bool = False
    add_prefix_space: bool = False
    use_regex: bool = True
    pattern: dict[str, str] = {}
    behavior: str = ""
    single: tuple[dict[str, Any], ...] = ()


# llama.cpp has each way of cutting text into words built in, and knows it by a name.
_SPLITTERS = {
    "gpt-2": (_Step("ByteLevel"),),
    "smollm": (_Step("Digits", individual_digits=True), _Step("ByteLevel")),
    "llama-bpe": (
        _Step("Split", pattern={"Regex": _LLAMA_3_WORDS}, behavior="Isolated"),
        _Step("ByteLevel", use_regex=False),
    ),
}


class _Model(Struct, frozen=True):
    type: str = "BPE"
    vocab: dict[str, _Id] | list[Any] = {}
    merges: list[str | tuple[str, str]] = []
    byte_fallback: bool = False


class _Added(Struct, frozen=True):
    content: str
    id: _Id = 0
    special: bool = False


class _Tokenizer(Struct, frozen=True):
    model: _Model
    added_tokens: tuple[_Added, ...] = ()
    normalizer: _Step | None = None
    pre_tokenizer: _Step | None = None
    post_processor: _Step | None = None


class _NamedTemplate(Struct, frozen=True):
    name: str
    template: str


class _Settings(Struct, frozen=True):
    bos_token: str | _Added | None = None
    eos_token: str | _Added | None = None
    add_bos_token: bool | None = None
    chat_template: str | tuple[_NamedTemplate, ...] | None = None


class _Ids(Struct, frozen=True):
    bos_token_id: int | None = None
    eos_token_id: int | list[int] | None = None

    @property
    def ends(self) -> list[int | None]:
        ends = self.eos_token_id
        return [*ends] if isinstance(ends, list) else [ends]


def vocabulary(source: ModelSource, size: int) -> Metadata:
    """`size` is the rows of the embedding, which may be more than the tokens."""
    if not source.has("tokenizer.json"):
        raise source.refused("it has no tokenizer.json with a BPE vocabulary")
    tokenizer = source.json("tokenizer.json", _Tokenizer)
    model = tokenizer.model
    if model.type != "BPE" or model.byte_fallback or not isinstance(model.vocab, dict):
        kind = "SentencePiece" if model.byte_fallback else repr(model.type)
        raise source.refused(f"its vocabulary is {kind}, and only byte-level BPE is supported")
    splitter = _splitter(source, tokenizer)

    ids = model.vocab | {added.content: added.id for added in tokenizer.added_tokens}
    if max(ids.values(), default=size) >= size:
        raise source.damaged("tokenizer.json", f"it does not fit the model's {size:,} tokens")
    tokens, kinds = [f"[PAD{number}]" for number in range(size)], [_UNUSED] * size
    for text, number in ids.items():
        tokens[number], kinds[number] = text, _NORMAL
    for added in tokenizer.added_tokens:
        # Many models forget to mark their <|markers|>, which a user's text could then spell.
        marker = added.content.startswith("<|") and added.content.endswith("|>")
        kinds[added.id] = _CONTROL if added.special or marker else _USER_DEFINED
    if len(set(tokens)) < size or not model.merges:
        raise source.damaged("tokenizer.json", "it repeats a token or has no merges")

    settings = source.optional_json("tokenizer_config.json", _Settings)
    metadata: Metadata = {
        "model": "gpt2",
        "pre": splitter,
        "tokens": tokens,
        "token_type": kinds,
        "merges": [pair if isinstance(pair, str) else " ".join(pair) for pair in model.merges],
        "add_bos_token": _adds_bos(tokenizer, settings),
        **_special_ids(source, settings, ids, size),
    }
    named = {f"tokenizer.ggml.{key}": value for key, value in metadata.items()}
    if template := _template(source, settings):
        named["tokenizer.chat_template"] = template
    return named


def _splitter(source: ModelSource, tokenizer: _Tokenizer) -> str:
    if tokenizer.normalizer not in (None, _Step("Sequence")):
        raise source.refused("its tokenizer normalises text, which llama.cpp would not do")
    step = tokenizer.pre_tokenizer
    steps = (step.pretokenizers or (step,)) if step else ()
    for name, known in _SPLITTERS.items():
        if steps == known:
            return name
    kinds = [step.type for step in steps]
    raise source.refused(f"its pre-tokenizer {kinds} is not that of SmolLM2, Llama 3 or GPT-2")


def _adds_bos(tokenizer: _Tokenizer, settings: _Settings) -> bool:
    if settings.add_bos_token is not None:
        return settings.add_bos_token
    step = tokenizer.post_processor
    steps = (step.processors or (step,)) if step else ()
    return any("SpecialToken" in first for step in steps for first in step.single[:1])


def _special_ids(
    source: ModelSource, settings: _Settings, ids: dict[str, int], size: int
) -> Metadata:
    def named(token: str | _Added | None) -> int | None:
        return ids.get(token.content if isinstance(token, _Added) else token or "")

    def valid(*numbers: int | None) -> list[int]:
        return list(dict.fromkeys(n for n in numbers if n is not None and 0 <= n < size))

    config = source.json("config.json", _Ids)
    generation = source.optional_json("generation_config.json", _Ids)
    starts = valid(named(settings.bos_token), config.bos_token_id)
    # llama.cpp ends a reply at any of these three.
    ends = valid(named(settings.eos_token), *generation.ends, *config.ends)
    return {
        **dict(zip(["bos_token_id"], starts, strict=False)),
        **dict(zip(["eos_token_id", "eot_token_id", "eom_token_id"], ends, strict=False)),
    }


def _template(source: ModelSource, settings: _Settings) -> str | None:
    if source.has(file := "chat_template.jinja"):
        return source.read(file).decode("utf-8-sig", errors="replace")
    if isinstance(settings.chat_template, tuple):
        return {named.name: named.template for named in settings.chat_template}.get("default")
    return settings.chat_template
