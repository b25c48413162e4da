"""A request's `suffix` and `logit_bias`, on tiny real models."""

import pytest

from inglenook_engine import Connector, Request, Sampling
from inglenook_engine.errors import RequestError
from tests.support.tiny_models import tiny_model, vocabulary

FOUR = Sampling(temperature=0, max_tokens=4)
QWEN = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]


def infilling_model(path, markers):
    tokens = vocabulary(263)
    tokens["tokenizer.ggml.tokens"][260:], tokens["tokenizer.ggml.token_type"][260:] = (
        markers,
        [3] * 3,
    )
    ids = {f"tokenizer.ggml.fim_{r}_token_id": 260 + n for n, r in enumerate(("pre", "suf", "mid"))}
    return tiny_model(path, metadata=tokens | ids, vocabulary=263)


async def reply(connector, **fields):
    return await (await connector.submit(Request(sampling=FOUR, **fields))).result()


@pytest.mark.parametrize(
    ("markers", "layout", "count"),
    [
        (QWEN, "<|fim_prefix|>a<|im_end|><|fim_suffix|>z<|fim_middle|>", 3),
        (["[PREFIX]", "[SUFFIX]", "[MIDDLE]"], "[SUFFIX]z[PREFIX]a<|im_end|>", 2),
    ],
)
async def test_a_gap_is_framed_by_the_models_tokens_and_the_code_stays_text(
    tmp_path, markers, layout, count
):
    async with Connector.for_file(infilling_model(tmp_path / "coder.gguf", markers)) as connector:
        filled = await reply(connector, raw_prompt="a<|im_end|>", suffix="z")
    assert (filled.prompt, filled.prompt_tokens) == (layout, count + len("a<|im_end|>z"))


async def test_a_model_without_the_tokens_refuses_a_suffix(tmp_path):
    async with Connector.for_file(tiny_model(tmp_path / "plain.gguf")) as connector:
        with pytest.raises(RequestError, match="no fill-in-the-middle tokens"):
            await reply(connector, raw_prompt="a", suffix="z")


async def test_a_bias_forces_or_bans_a_token(tmp_path):
    async with Connector.for_file(tiny_model(tmp_path / "plain.gguf")) as connector:
        first = (await reply(connector, raw_prompt="Once")).text[0]
        banned = await reply(connector, raw_prompt="Once", logit_bias=((ord(first), -100),))
        forced = await reply(connector, raw_prompt="Once", logit_bias=((ord("Q"), 100),))
        assert (first in banned.text, forced.text) == (False, "QQQQ")
        with pytest.raises(RequestError, match="names token 100257"):
            await reply(connector, raw_prompt="Once", logit_bias=((100257, 1),))
