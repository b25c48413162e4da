"""The memory that llama.cpp will take for a model, layer by layer, from its header alone."""

import re
from collections.abc import Sequence

from msgspec import Struct

from inglenook_engine.options import LoadOptions
from inglenook_engine.weights.formats import TENSOR_TYPES
from inglenook_engine.weights.header import Header, Tensor

# The parameters of every llama.cpp context that the engine creates.
MICRO_BATCH = 512
SEQUENCES = 16
RECURRENT_SEQUENCES = 4
WINDOW_SEQUENCES = 4
"""Few, because a sliding-window layer's cache holds a window for each sequence."""
OUTPUTS = 16

EXPERTS = r"ffn_(up|down|gate|gate_up)_(ch)?exps"
"""Matches the names of a mixture of experts' tensors, of which each token uses a few slices."""
CACHE_TYPES = {kind.name.lower(): number for number, kind in TENSOR_TYPES.items()}
"""ggml's number for each name that `LoadOptions.cache_type` can have."""

_FLOAT = 4
_TOKEN_BYTES = 360  # llama.cpp's tables of text and merges: 320 to 425 over four vocabularies
_MOST_LAYERS = 512
_IN_LAYER = re.compile(r"blk\.([0-9]{1,3})\.(.*)", re.DOTALL)
_WINDOW_PERIODS = {"gemma2": 2, "gemma3": 6, "gemma3n": 5, "gpt-oss": 2, "cohere2": 4, "olmo2": 4}
"""In these architectures, every nth layer has full attention, unless the header says otherwise."""
_INPUTS = {"token_embd", "position_embd", "token_types", "value_embd", "per_layer_token_embd"}


class Layer(Struct, frozen=True):
    """One layer's memory. Every field is in bytes."""

    weights: int
    experts: int = 0
    """The part of `weights` that can stay on the CPU while the rest is on a GPU."""
    largest_tensor: int = 0
    cache: int = 0
    """The KV cache, for each token of context."""
    state: int = 0
    """A recurrent layer's memory, which does not grow with the context."""
    most_cells: int | None = None
    """The limit of a sliding-window layer's cache, in tokens."""

    def size(self, context: int) -> int:
        return self.weights + self.cache * _padded_cells(context, self.most_cells) + self.state


class Estimate(Struct, frozen=True, kw_only=True):
    layers: tuple[Layer, ...]
    """The output layer is last."""
    embedding: int
    """The input tables, which stay on the CPU."""
    tied: int
    """Output-layer bytes that are tied to the input embedding. The CPU holds only one copy."""
    vocabulary: int
    """The tokeniser's tables. They are on the CPU, outside the buffers that llama.cpp reports."""
    logits: int
    width: int
    widest: int
    """The most values that one token needs at once inside a layer, leaving out attention scores."""
    queries: int
    masks: tuple[int | None, ...]
    """The limit of each attention mask's length, or None for one as long as the context."""
    scored_heads: int
    """How many heads hold attention scores for the whole context. With flash attention, none."""

    def inputs(self, context: int) -> int:
        """The bytes of a batch's inputs, which the CPU prepares: embeddings and attention masks."""
        cells = sum(_padded_cells(context, most) for most in self.masks)
        mask = cells * (_FLOAT if self.scored_heads else 2)
        return min(MICRO_BATCH, context) * (mask + 2 * self.width * _FLOAT)

    def compute(self, context: int) -> int:
        """The bytes of the compute buffer on each device that runs layers. All layers reuse it."""
        attention = 2 * self.queries + self.scored_heads * _padded_cells(context)
        per_value = min(MICRO_BATCH, context) * _FLOAT
        peak = max(per_value * max(self.widest, attention), self.logits)
        return self.inputs(context) + per_value * 3 * self.width + peak

    def pipeline(self, context: int, split: Sequence[int], experts_on_cpu: int) -> int:
        """Extra input bytes on each device: GPUs that share a whole model overlap four batches."""
        whole = sum(split) == len(self.layers) and not experts_on_cpu
        return 3 * self.inputs(context) if whole and len(split) > 1 else 0

    def on_gpu(self, number: int, context: int, experts_on_cpu: int) -> int:
        layer = self.layers[number]
        return layer.size(context) - (layer.experts if number < experts_on_cpu else 0)

    def memory(self, context: int, split: Sequence[int] = (), experts_on_cpu: int = 0) -> list[int]:
        """Bytes on the CPU, then on each GPU. `split` is each GPU's share of the last layers."""
        first = start = len(self.layers) - sum(split)
        gpus = []
        for count in split:
            held = range(start, start := start + count)
            gpus.append(sum(self.on_gpu(number, context, experts_on_cpu) for number in held))
        rest = sum(layer.size(context) for layer in self.layers) - sum(gpus)
        if first == len(self.layers):
            rest -= self.tied
        inputs, compute = self.inputs(context), self.compute(context)
        copies = self.pipeline(context, split, experts_on_cpu)
        # Experts on the CPU reuse the space of inputs that were already copied to the GPU.
        working = compute if first else max(inputs + copies, compute - inputs if rest else 0)
        cpu = self.embedding + self.vocabulary + self.logits + rest + working
        return [cpu, *(held + compute + copies for held in gpus)]


def estimate(header: Header, options: LoadOptions) -> Estimate:
    blocks = min(header.count("block_count"), _MOST_LAYERS)
    inside: list[list[Tensor]] = [[] for _ in range(blocks)]
    outside: dict[str, int] = {}
    for tensor in header.tensors:
        if not (match := _IN_LAYER.fullmatch(tensor.name)):
            stem = tensor.name.partition(".")[0]
            outside[stem] = outside.get(stem, 0) + tensor.size
        elif int(match[1]) < blocks:
            inside[int(match[1])].append(tensor)

    # Multi-token prediction layers count towards `block_count`, but are not loaded.
    used = blocks - header.count("nextn_predict_layers")
    layers = [
        _layer(header, options, number, tensors) if number < used else Layer(0)
        for number, tensors in enumerate(inside)
    ]
    embedding = sum(size for stem, size in outside.items() if stem in _INPUTS)
    tied = 0 if "output" in outside else outside.get("token_embd", 0)
    heads = _largest_value(header, "attention.head_count")
    masks = (None, window_cells(header)) if header.count("attention.sliding_window") else (None,)
    return Estimate(
        layers=(*layers, Layer(sum(outside.values()) - embedding + tied)),
        embedding=embedding,
        tied=tied,
        vocabulary=header.vocabulary_size * _TOKEN_BYTES,
        logits=OUTPUTS * header.vocabulary_size * _FLOAT,
        width=header.count("embedding_length"),
        widest=_widest(header, dense=any(_is_dense(tensors) for tensors in inside)),
        queries=heads * _head_size(header, "key", sliding=False),
        masks=masks if heads else (),
        scored_heads=heads if options.flash_attention is False else 0,
    )


def value_cache_type(options: LoadOptions) -> str:
    """llama.cpp can read quantised values only through flash attention, so otherwise use F16."""
    unreadable = options.flash_attention is False and options.cache_type.startswith("q")
    return "f16" if unreadable else options.cache_type


def window_cells(header: Header) -> int | None:
    """The size of the sliding-window layers' small cache. None if every layer has a full one.

    A full one is kept where the header does not tell which layers slide.
    """
    window = header.count("attention.sliding_window")
    known = header.architecture in _WINDOW_PERIODS or header.architecture == "gemma4"
    return window * WINDOW_SEQUENCES + MICRO_BATCH if window and known else None


def _slides(header: Header, layer: int) -> bool:
    pattern = "attention.sliding_window_pattern"
    if isinstance(header.get(pattern), tuple):
        return bool(_layer_value(header, pattern, layer))
    if header.architecture not in _WINDOW_PERIODS:
        return False
    period = header.count(pattern, _WINDOW_PERIODS[header.architecture])
    return not period or layer % period < period - 1


def _padded_cells(context: int, most: int | None = None) -> int:
    cells = min(context, most or context)
    return cells + -cells % 256


def _layer_value(header: Header, key: str, layer: int, default: int = 0) -> int:
    """A number that a model gives either once or for each layer."""
    value = header.get(key)
    if isinstance(value, tuple):
        value = value[layer] if layer < len(value) else 0
    return int(value) if isinstance(value, int) and value >= 0 else default


def _largest_value(header: Header, key: str) -> int:
    value = header.get(key)
    layers = len(value) if isinstance(value, tuple) else 1
    return max((_layer_value(header, key, layer) for layer in range(layers)), default=0)


def _head_size(header: Header, of: str, sliding: bool) -> int:
    even = header.count("embedding_length") // (_largest_value(header, "attention.head_count") or 1)
    full = header.count(f"attention.{of}_length", even)
    return header.count(f"attention.{of}_length_swa", full) if sliding else full


def _layer(header: Header, options: LoadOptions, number: int, tensors: list[Tensor]) -> Layer:
    # Each hybrid's metadata marks recurrent layers differently, so go by the tensors' names.
    names = " ".join(tensor.name for tensor in tensors)
    recurrent = any(mark in names for mark in (".ssm_", ".shortconv.", ".time_mix_"))
    attends = not recurrent or ".attn_output." in names
    borrows = number >= header.count("block_count") - header.count("attention.shared_kv_layers")
    return Layer(
        weights=sum(tensor.size for tensor in tensors),
        experts=sum(tensor.size for tensor in tensors if re.search(EXPERTS, tensor.name)),
        largest_tensor=max((tensor.size for tensor in tensors), default=0),
        cache=_cache(header, options, number) if attends and not borrows else 0,
        state=_state(header) * _FLOAT * RECURRENT_SEQUENCES if recurrent else 0,
        most_cells=window_cells(header) if _slides(header, number) else None,
    )


def _cache(header: Header, options: LoadOptions, number: int) -> int:
    """A layer's KV cache bytes for each token."""
    heads = _layer_value(
        header,
        "attention.head_count_kv",
        number,
        _layer_value(header, "attention.head_count", number),
    )
    sliding = _slides(header, number)
    key_type = TENSOR_TYPES[CACHE_TYPES[options.cache_type]]
    keys = key_type.size_of(heads * _head_size(header, "key", sliding))
    if header.count("attention.key_length_mla"):  # the values are a view of the keys
        return keys
    value_type = TENSOR_TYPES[CACHE_TYPES[value_cache_type(options)]]
    return keys + value_type.size_of(heads * _head_size(header, "value", sliding))


def _state(header: Header) -> int:
    """The values that one recurrent layer keeps for one sequence."""
    width = header.count("embedding_length")
    history = header.count("ssm.conv_kernel", 4) - 1
    if head := header.count("wkv.head_size"):
        return width * (header.count("token_shift_count", 2) + head)
    if window := header.count("shortconv.l_cache"):
        return width * (window - 1)
    if head := header.count("kda.head_dim"):
        return _largest_value(header, "attention.head_count") * head * (3 * history + head)
    inner, state = header.count("ssm.inner_size"), header.count("ssm.state_size")
    return inner * state + history * (inner + 2 * header.count("ssm.group_count") * state)


def _is_dense(tensors: list[Tensor]) -> bool:
    return any(".ffn_down." in tensor.name for tensor in tensors)


def _widest(header: Header, dense: bool) -> int:
    """The most values that a token needs at once, with factors fitted to llama.cpp's buffers."""
    inner, used = (
        _largest_value(header, "feed_forward_length"),
        _largest_value(header, "expert_used_count"),
    )
    expert = _largest_value(header, "expert_feed_forward_length") or inner
    # Small Gemma models keep an input for every layer beside them, and a projection of that.
    per_layer = header.count("embedding_length_per_layer_input") * header.count("block_count")
    return 2 * per_layer + max(
        3 * inner if dense else 0,
        3 * used * expert,
        (2 * used + 1) * header.count("embedding_length"),
        6 * header.count("ssm.inner_size"),
    )
