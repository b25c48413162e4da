"""SmolVLM, pulled and converted, against what transformers answers."""

import json
from contextlib import closing
from pathlib import Path

from inglenook_engine import Connector, Image, LoadOptions, Request, Sampling, Turn
from inglenook_engine.llama import runtime
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.weights.header import read_header
from inglenook_engine.weights.projector import Projector

REFERENCE = Path(__file__).parents[2] / "reference"


async def test_its_answers_agree_with_the_reference(real_seeing_model):
    model, projector = real_seeing_model
    options = LoadOptions(projector=str(projector), image_tokens=64)
    async with Connector.for_file(model, options) as connector:
        for case in json.loads((REFERENCE / "smolvlm.json").read_bytes())["cases"]:
            image = Image((REFERENCE / "pictures" / case["image"]).read_bytes())
            turn = Turn("user", case["question"], images=(image,))
            request = Request(messages=(turn,), sampling=Sampling(temperature=0, max_tokens=16))
            reply = await (await connector.submit(request)).result()
            assert reply.text == case["reply"].strip()


def test_the_estimate_covers_the_buffer_that_llama_cpp_reserves(real_seeing_model, caplog):
    model, projector = real_seeing_model
    options = LoadOptions(projector=str(projector), context=512, devices=())
    with closing(LlamaLoader(model, options)(lambda _: True)) as loaded:
        caplog.set_level("DEBUG", "inglenook.llama")
        caplog.clear()
        loaded.vision.load()
    reserved = runtime.buffer_bytes([(0, line) for line in caplog.messages])
    estimated = Projector.of(read_header(projector)).memory
    assert reserved < estimated - projector.stat().st_size < 2 * reserved
