"""Images in requests to a remote model."""

import base64

import pytest

from inglenook_engine import Image, Request, ToolCall, Turn
from inglenook_engine.errors import RequestError
from tests.support.remote_standin import standing_in, status
from tests.support.serving import remote_connector
from tests.support.tiny_projectors import picture

PNG, JPEG = picture(), picture(kind="JPEG")
ASKING = Request(messages=(Turn("user", "Is  red?", images=(Image(PNG, 3),)),))


def part(kind, content):
    url = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


async def test_images_travel_as_data_urls_and_a_tools_follow_the_results():
    turns = (
        *ASKING.messages,
        Turn("assistant", "", calls=(ToolCall("a", "draw"), ToolCall("b", "draw"))),
        Turn("tool", "Drawn", call_id="a", images=(Image(JPEG),)),
        Turn("tool", "Failed", call_id="b"),
    )
    async with standing_in() as server, remote_connector(server.address, "big/model") as connector:
        assert (await connector.describe()).sees_images
        reply = await (await connector.submit(Request(messages=turns))).result()
        assert await connector.count_tokens(ASKING) > 256
    user, _, first, second, pictures = server.bodies[0]["messages"]
    before, after = ({"type": "text", "text": text} for text in ("Is ", " red?"))
    assert user == {"role": "user", "content": [before, part("png", PNG), after]}
    assert (first["content"], second["content"]) == ("Drawn", "Failed")
    assert (pictures["role"], pictures["content"][1:]) == ("user", [part("jpeg", JPEG)])
    assert f"data:image/png;base64,[{len(PNG) // 1024} kB]" in reply.prompt


async def test_nothing_is_sent_to_a_model_that_its_server_says_cannot_see():
    async with standing_in() as server:
        listed = {"id": "big/model", "architecture": {"input_modalities": ["text"]}}
        server.listing = status(200, {"data": [listed]})
        async with remote_connector(server.address, "big/model") as connector:
            assert not (await connector.describe()).sees_images
            with pytest.raises(RequestError, match="cannot see images"):
                await (await connector.submit(ASKING)).result()
    assert not server.bodies
