"""Which BERT models the converter takes. tests/engine/test_embedding.py checks its results."""

import json

import pytest

from inglenook_engine.errors import ModelFileError
from inglenook_engine.weights.convert import check_convertible

SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
CONFIG = {"architectures": ["BertModel"], "vocab_size": 8} | dict.fromkeys(SIZES, 2)
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##b"]
FILES = {
    "config.json": CONFIG,
    "modules.json": [{"type": "models.Transformer"}, {"type": "models.Pooling"}],
    "1_Pooling/config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
    "tokenizer.json": {"model": {"vocab": {piece: at for at, piece in enumerate(PIECES)}}},
}


def repository(folder, changes):
    (folder / "1_Pooling").mkdir()
    for name, content in (FILES | changes).items():
        if content is not None:
            (folder / name).write_text(json.dumps(content))
    return folder


def test_a_model_that_pools_by_its_first_token_is_taken(tmp_path):
    assert check_convertible(repository(tmp_path, {})) == ["model.safetensors"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"modules.json": None}, "no modules.json"),
        ({"modules.json": [{"type": "models.Dense"}]}, "'Dense' module"),
        ({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, "pools neither"),
        ({"tokenizer.json": {"model": {"type": "Unigram", "vocab": []}}}, "not WordPiece"),
        ({"config.json": CONFIG | {"vocab_size": 3}}, "do not fit"),
        ({"config.json": CONFIG | {"hidden_act": "relu"}}, "not a plain BERT"),
    ],
)
def test_one_whose_vectors_would_be_wrong_is_refused(tmp_path, changes, cause):
    with pytest.raises(ModelFileError, match=cause):
        check_convertible(repository(tmp_path, changes))
