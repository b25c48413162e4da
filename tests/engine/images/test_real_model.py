"""SmolVLM, pulled and converted, against what transformers answers."""

import json
from pathlib import Path

from inglenook_engine import Connector, Image, LoadOptions, Request, Sampling, Turn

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
