import json
import math
import os
import tracemalloc
from contextlib import closing

import llama_cpp
import numpy as np
import pytest

from inglenook_engine.errors import InglenookError, ModelFileError
from inglenook_engine.llama import runtime
from inglenook_engine.weights.conversion import write
from inglenook_engine.weights.convert import QUANTISATIONS, check_convertible, convert
from inglenook_engine.weights.header import read_model
from tests.support.tiny_models import byte_tokens

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": 272,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000,
    "max_position_embeddings": 256,
}
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "factor": 8,
    "low_freq_factor": 1,
    "high_freq_factor": 4,
    "original_max_position_embeddings": 64,
}
LLAMA_3_WORDS = (
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}|"
    " ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
)
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
TOKENIZER = {
    "added_tokens": [
        {"id": 258, "content": "<|begin|>", "special": True},
        {"id": 259, "content": "<|done|>", "special": True},
        {"id": 260, "content": "<|call|>", "special": False},
        {"id": 261, "content": "<think>", "special": False},
    ],
    "normalizer": None,
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [
            {"type": "Split", "pattern": {"Regex": LLAMA_3_WORDS}, "behavior": "Isolated"},
            BYTE_LEVEL | {"use_regex": False},
        ],
    },
    "post_processor": {
        "type": "Sequence",
        "processors": [
            BYTE_LEVEL,
            {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<|begin|>"}}]},
        ],
    },
    "model": {
        "type": "BPE",
        "vocab": {token: number for number, token in enumerate([*byte_tokens(), "hi", "Ġhi"])},
        "merges": [["h", "i"], ["Ġ", "hi"]],
    },
}
TOKENS = list(range(40, 100))


def random_weights(config):
    width, inner, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width)}
    shapes["model.norm.weight"] = (width,)
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    for layer in range(config["num_hidden_layers"]):
        for name, shape in {
            "input_layernorm": (width,),
            "post_attention_layernorm": (width,),
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, queries),
            "mlp.gate_proj": (inner, width),
            "mlp.up_proj": (inner, width),
            "mlp.down_proj": (width, inner),
        }.items():
            shapes[f"model.layers.{layer}.{name}.weight"] = shape
            if "proj" in name and config.get("attention_bias" if "attn" in name else "mlp_bias"):
                shapes[f"model.layers.{layer}.{name}.bias"] = shape[:1]
    random = np.random.default_rng(0)
    # Small multiples of a power of two are exact in every stored type.
    return {
        name: random.integers(-30, 30, shape) / 128 + ("norm" in name)
        for name, shape in shapes.items()
    }


def save_safetensors(path, weights, stored):
    table, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights.items():
        raw = values.astype("<f2" if stored == "F16" else "<f4")
        raw = (raw.view("<u2")[..., 1::2] if stored == "BF16" else raw).tobytes()
        offsets = [len(data), len(data) + len(raw)]
        table[name] = {"dtype": stored, "shape": values.shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(table).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


class Repository:
    def __init__(self, tmp_path):
        self.folder, self.out = tmp_path / "mon modèle", tmp_path / "résultat 猫" / "out.gguf"
        self.folder.mkdir()
        self.put("config.json", CONFIG)
        self.put("tokenizer.json", TOKENIZER)
        self.put("tokenizer_config.json", {"bos_token": "<|begin|>", "eos_token": "<|done|>"})

    def put(self, name, content, encoding="utf-8"):
        (self.folder / name).write_text(json.dumps(content, ensure_ascii=False), encoding)

    def fill(self, stored="BF16", shards=1, **changes):
        self.put("config.json", CONFIG | changes)
        weights = random_weights(CONFIG | changes)
        files = [f"model-{n}.safetensors" for n in range(shards)]
        files = files if shards > 1 else ["model.safetensors"]
        places = {name: files[number % shards] for number, name in enumerate(weights)}
        for file in files:
            held = {name: values for name, values in weights.items() if places[name] == file}
            save_safetensors(self.folder / file, held, stored)
        if shards > 1:
            self.put("model.safetensors.index.json", {"weight_map": places})
        return weights

    def convert(self, quantisation="F32", on_progress=None):
        convert(self.folder, self.out, quantisation, on_progress)
        return read_model(self.out)

    def load(self):
        runtime.start()
        options = {"n_ctx": 128, "n_threads": 1, "n_threads_batch": 1, "n_gpu_layers": 0}
        return closing(llama_cpp.Llama(str(self.out), logits_all=True, **options))

    def logits(self):
        with self.load() as model:
            model.eval(TOKENS)
            return model.scores[: len(TOKENS)].copy()

    def left_behind(self):
        return sorted(self.out.parent.rglob("*"))


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


def forward(weights, slowdown=1.0):
    """Llama as transformers defines it, on the weights as they are stored."""

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"]

    def heads(x, name, rotated):
        x = linear(x, name).reshape(len(x), -1, 32).swapaxes(0, 1)
        turned = np.concatenate([-x[..., 16:], x[..., :16]], -1)
        x = x * np.cos(angles) + turned * np.sin(angles) if rotated else x
        return x.repeat(4 // len(x), axis=0)

    angles = np.tile(np.outer(range(len(TOKENS)), 1000 ** -(np.arange(16) / 16) / slowdown), 2)
    x = weights["model.embed_tokens.weight"][TOKENS]
    for layer in ("model.layers.0", "model.layers.1"):
        y = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(y, f"{layer}.self_attn.{n}_proj", n != "v") for n in "qkv")
        scores = np.tril(np.exp(q @ k.swapaxes(1, 2) / math.sqrt(32)))
        mixed = (scores / scores.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(len(x), -1)
        x = x + linear(mixed, f"{layer}.self_attn.o_proj")
        y = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = linear(y, f"{layer}.mlp.gate_proj"), linear(y, f"{layer}.mlp.up_proj")
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    head = "lm_head" if "lm_head.weight" in weights else "model.embed_tokens"
    return linear(norm(x, "model.norm"), head)


def llama_3_slowdown():
    turns = 64 * 1000 ** -(np.arange(16) / 16) / (2 * math.pi)
    return 1 / np.interp(turns, [1, 4], [1 / 8, 1])


@pytest.mark.parametrize(
    ("changes", "slowdown"),
    [
        ({}, 1),
        ({"stored": "F16", "tie_word_embeddings": True}, 1),
        ({"stored": "F32", "shards": 3}, 1),
        ({"attention_bias": True, "mlp_bias": True}, 1),
        ({"rope_scaling": {"type": "linear", "factor": 4}}, 4),
        ({"rope_scaling": LLAMA_3_ROPE}, llama_3_slowdown()),
        ({"rope_theta": 5, "rope_parameters": {"rope_type": "default", "rope_theta": 1000}}, 1),
    ],
)
def test_the_converted_model_computes_what_the_original_does(
    repository, monkeypatch, changes, slowdown
):
    monkeypatch.setattr(write, "_PIECE", 3000)  # so that tensors are cut, as large ones are
    weights = repository.fill(**changes)
    repository.convert()
    np.testing.assert_allclose(repository.logits(), forward(weights, slowdown), atol=0.02)


@pytest.mark.parametrize("quantisation", QUANTISATIONS)
def test_every_quantisation_offered_loads_and_stays_close(repository, quantisation):
    weights = repository.fill(hidden_size=256, intermediate_size=72)
    header = repository.convert(quantisation.lower())
    assert header.quantisation == quantisation
    query = next(tensor for tensor in header.tensors if "attn_q" in tensor.name)
    bits = 8 * query.size / math.prod(query.shape)
    assert bits == pytest.approx(QUANTISATIONS[quantisation], rel=0.25)
    likeness = np.corrcoef(repository.logits().ravel(), forward(weights).ravel())[0, 1]
    assert likeness > (0.99 if bits > 8 else 0.4)
    assert repository.left_behind() == [repository.out]


def test_the_vocabulary_tokenises_as_its_json_says(repository):
    repository.fill()
    repository.put("generation_config.json", {"eos_token_id": [259, 260]})
    assert repository.convert().metadata["tokenizer.ggml.pre"] == "llama-bpe"
    with repository.load() as model:
        assert model.tokenize(b"hi hi<|done|>", special=True) == [258, 256, 257, 259]
        assert model.tokenize(b"<think><|call|>", add_bos=False) == [261, *b"<|call|>"]
        vocabulary = llama_cpp.llama_model_get_vocab(model.model)
        assert [n for n in range(272) if llama_cpp.llama_vocab_is_eog(vocabulary, n)] == [259, 260]


def test_sampling_defaults_are_carried_over(repository):
    repository.fill()
    repository.put("generation_config.json", {"temperature": 1, "top_p": 0.5, "top_k": 20})
    sampling = {k: v for k, v in repository.convert().metadata.items() if ".sampling." in k}
    assert sampling == {
        "general.sampling.temp": 1.0,
        "general.sampling.top_k": 20,
        "general.sampling.top_p": 0.5,
    }


@pytest.mark.parametrize(
    ("setting", "file"),
    [
        ("chat é", None),
        ([{"name": "tools", "template": "no"}, {"name": "default", "template": "chat é"}], None),
        ("an older one", "chat é"),
    ],
)
def test_the_chat_template_is_found_wherever_it_is_kept(repository, setting, file):
    repository.fill()
    repository.put("tokenizer_config.json", {"chat_template": setting}, "utf-16")
    if file:
        (repository.folder / "chat_template.jinja").write_text(file, "utf-8-sig")
    assert repository.convert().metadata["tokenizer.chat_template"] == "chat é"


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        ("config.json", {"architectures": ["Qwen2ForCausalLM"]}, "'Qwen2ForCausalLM'"),
        ("config.json", {"model_type": "whisper"}, "'whisper'"),
        ("config.json", CONFIG | {"quantization_config": {"bits": 4}}, "already quantised"),
        ("config.json", CONFIG | {"rope_scaling": {"type": "dynamic"}}, "'dynamic'"),
        ("config.json", CONFIG | {"hidden_act": "gelu"}, "'gelu'"),
        ("config.json", CONFIG | {"num_hidden_layers": 10**9}, "num_hidden_layers"),
        ("config.json", CONFIG | {"num_key_value_heads": 3}, "attention heads"),
        ("config.json", CONFIG | {"vocab_size": 100}, "100 tokens"),
        ("config.json", [], "config.json"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("tokenizer.json", {"model": {"type": "BPE", "byte_fallback": True}}, "SentencePiece"),
        ("tokenizer.json", {"model": {"type": "Unigram", "vocab": [["a", 0]]}}, "'Unigram'"),
        ("tokenizer.json", TOKENIZER | {"pre_tokenizer": {"type": "Metaspace"}}, "'Metaspace'"),
        ("tokenizer.json", TOKENIZER | {"normalizer": {"type": "NFC"}}, "normalises"),
        ("model.safetensors.index.json", {"weight_map": {"a": "../b.safetensors"}}, "index.json"),
    ],
)
def test_anything_else_is_refused_by_name_before_the_weights(repository, file, content, named):
    assert check_convertible(repository.folder) == ["model.safetensors"]
    repository.put(file, content)
    if content is None:
        (repository.folder / file).unlink()
    with pytest.raises(ModelFileError, match="owner/model") as caught:
        check_convertible(repository.folder, "owner/model")
    assert named in str(caught.value)


def test_the_check_names_the_shards_to_fetch(repository):
    repository.fill(shards=2)
    assert check_convertible(repository.folder) == ["model-0.safetensors", "model-1.safetensors"]


@pytest.mark.parametrize(
    ("name", "values", "quantisation", "named"),
    [
        ("model.norm.weight", None, "F32", "lack model.norm.weight"),
        ("model.norm.weight", np.ones(65), "F32", r"is \(65,\), but its config says \(64,\)"),
        ("model.extra.weight", np.ones(2), "F32", "unexpected 'model.extra.weight'"),
        ("lm_head.weight", np.full((272, 64), np.nan), "Q8_0", "lm_head.weight is not all numbers"),
        ("lm_head.weight", np.full((272, 64), 1e6), "F16", "too large for F16"),
    ],
)
def test_weights_that_would_talk_nonsense_are_refused(
    repository, name, values, quantisation, named
):
    weights = {k: v for k, v in (repository.fill() | {name: values}).items() if v is not None}
    save_safetensors(repository.folder / "model.safetensors", weights, "F32")
    with pytest.raises(ModelFileError, match=named):
        repository.convert(quantisation)
    assert repository.left_behind() == []


@pytest.mark.parametrize("length", [0, 5, 100, 50_000])
def test_truncated_weights_are_named(repository, length):
    repository.fill(shards=2)
    os.truncate(repository.folder / "model-1.safetensors", length)
    with pytest.raises(ModelFileError, match=r"model-1\.safetensors of .* is damaged"):
        repository.convert()


def test_an_unknown_quantisation_lists_the_known_ones(repository):
    with pytest.raises(InglenookError, match=r"'Q9'.*Q8_0.*Q4_K_M"):
        repository.convert("Q9")


@pytest.mark.parametrize("quantisation", ["Q8_0", "Q4_0"])
def test_progress_rises_to_one_and_raising_from_it_leaves_the_old_file(repository, quantisation):
    repository.fill()
    seen = []
    repository.convert(quantisation, seen.append)
    assert seen == sorted(seen)
    assert seen[0] < 0.5 < seen[-1] == 1

    def cancel(part):
        if part > 0.7:
            raise KeyboardInterrupt

    repository.out.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        repository.convert(quantisation, cancel)
    assert repository.left_behind() == [repository.out]
    assert repository.out.read_bytes() == b"old"


def test_no_tensor_is_ever_in_memory_whole(repository, monkeypatch):
    monkeypatch.setattr(write, "_PIECE", 2**14)
    repository.fill(num_hidden_layers=1, intermediate_size=2**14)
    tracemalloc.start()
    try:
        largest = max(tensor.size for tensor in repository.convert().tensors)
        assert tracemalloc.get_traced_memory()[1] < largest / 2
    finally:
        tracemalloc.stop()


def test_the_real_model_keeps_its_vocabulary_and_template(real_model):
    header = read_model(real_model)
    assert (header.quantisation, header.vocabulary_size) == ("Q8_0", 49_152)
    assert header.metadata["tokenizer.ggml.pre"] == "smollm"
    assert header.metadata["tokenizer.ggml.add_bos_token"] is False
    assert "named SmolLM" in header.metadata["tokenizer.chat_template"]
