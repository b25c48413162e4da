"""Images on the three protocols: inline only, and prepared for the model."""

import base64

import pytest

from inglenook.folders import Folders
from tests.support.image_files import opened, phone_photo, plain
from tests.support.model_files import projector_bytes, seeing_model_bytes

ROUTES = ["chat/completions", "responses", "messages"]


@pytest.fixture
def eyes(served):
    folder = Folders.create().data / "models"
    (folder / "eyes.gguf").write_bytes(seeing_model_bytes())
    (folder / "mmproj-eyes.gguf").write_bytes(projector_bytes())
    return served.machine.scripts["eyes"]


def image(route, content):
    """The part for a file's bytes, or for an address."""
    data = None if isinstance(content, str) else base64.encodebytes(content).decode()
    url = f"data:image/png;base64,{data}" if data else content
    source = {"type": "base64", "data": data} if data else {"type": "url", "url": url}
    return {
        "chat/completions": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url},
        "messages": {"type": "image", "source": source},
    }[route]


def text(route, words):
    return {"type": "input_text" if route == "responses" else "text", "text": words}


def post(http, route, messages, model="eyes"):
    key = "input" if route == "responses" else "messages"
    return http.post(route, json={"model": model, key: messages})


def user(*parts):
    return [{"role": "user", "content": parts}]


async def test_an_image_keeps_its_place_and_arrives_upright_and_without_its_location(http, eyes):
    for route in ROUTES:
        parts = text(route, "This:"), image(route, phone_photo()), text(route, "What is it?")
        assert (await post(http, route, user(*parts))).status_code == 200
    first, *others = [request.messages[0] for request in eyes.requests]
    [photo] = first.images
    assert (first.content, photo.at, others) == ("This:\nWhat is it?", 5, [first, first])
    assert opened(photo.content).size == (40, 80)
    assert b"Home address" not in photo.content


async def test_a_tools_result_may_be_an_image(http, eyes):
    chat, responses, messages = ([image(route, plain())] for route in ROUTES)
    call = {"id": "a", "function": {"name": "look"}}
    histories = [
        [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": chat},
        ],
        [
            {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": responses},
        ],
        [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look"}]},
            *user({"type": "tool_result", "tool_use_id": "a", "content": messages}),
        ],
    ]
    for route, history in zip(ROUTES, histories, strict=True):
        reply = await post(http, route, [*user(text(route, "Look")), *history])
        assert reply.status_code == 200, reply.text
        result = eyes.requests[-1].messages[-1]
        assert (result.role, len(result.images)) == ("tool", 1)


async def test_an_image_that_cannot_be_shown_is_refused_before_any_model_loads(http, served, eyes):
    async def refusal(route, messages, model="eyes"):
        response = await post(http, route, messages, model)
        assert response.status_code == 400
        return response.json()["error"]["message"]

    for route in ROUTES:
        for address in (f"{served.address}/picture.png", "picture.png"):
            assert "fetches nothing" in await refusal(route, user(image(route, address)))
        red = image(route, plain())
        assert "first cannot see" in await refusal(route, user(red), "first")
        assert "assistant role" in await refusal(route, [{"role": "assistant", "content": [red]}])
    assert "not base64" in await refusal(
        route, user({**red, "source": {**red["source"], "data": "?"}})
    )
    assert "Image 2" in await refusal(route, user(red, image(route, b"not a picture")))
    assert not served.machine.recipes
    assert all(record.route != "/v1/picture.png" for record in served.recent.value)
