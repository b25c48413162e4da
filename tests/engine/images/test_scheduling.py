"""Images in the scheduler, the caches and the worker, with a scripted model."""

import io
import struct
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image as Pillow

from inglenook_engine import Image, Request, Sampling, Tool, ToolCall, Turn
from inglenook_engine.batching.step_timer import StepTimer
from inglenook_engine.errors import PromptTooLongError, RequestError
from inglenook_engine.events import Failed
from inglenook_engine.images import encoder
from inglenook_engine.images.pictures import pixels_of
from inglenook_engine.images.spans import Tile
from tests.support.scripted import Script, asking
from tests.support.stepping import Stepper
from tests.support.tiny_projectors import picture
from tests.support.waiting import until

PICTURES = [picture(seed, (8, 8)) for seed in range(3)]
FIRST = PICTURES[0]


@pytest.fixture
def script():
    return Script(sees_images=True)


def showing(content=FIRST, text="What is this?", at=0, **fields):
    return Request(messages=(Turn("user", text, images=(Image(content, at),)),), **fields)


async def test_stop_and_other_replies_do_not_wait_for_a_tile(script):
    script.encode_seconds = 1000
    async with script.connector() as connector:
        vision, looking = script.model.vision, await connector.submit(showing())
        await until(lambda: vision.begun)
        assert (await (await connector.submit(asking("Hi"))).result()).text == "Hello there."
        looking.cancel()
        assert (await looking.result()).finish_reason == "cancelled"
        await until(lambda: vision.abandoned)


async def test_a_tile_that_has_begun_is_not_abandoned_for_another_requests(script):
    script.encode_seconds = 1000
    async with script.connector() as connector:
        vision, long = script.model.vision, await connector.submit(showing(text="Why? " * 20))
        await until(lambda: vision.begun)
        short = await connector.submit(showing(PICTURES[1]))
        await (await connector.submit(asking("Hi"))).result()
        script.encode_seconds = 0
        await long.result()
        await short.result()
    assert (vision.encoded, vision.abandoned) == (2, 0)


async def test_reading_an_image_ahead_gives_way_to_another_chat(script):
    script.encode_seconds = 1000
    async with script.connector() as connector:
        await connector.read_ahead(showing(chat="a"))
        await until(lambda: script.model.vision.begun)
        await connector.submit(asking("forever", chat="b"))
        await until(lambda: script.model.vision.abandoned)


async def test_the_worker_sleeps_while_a_tile_is_encoded(script, monkeypatch):
    steps = []
    monkeypatch.setattr(StepTimer, "chunk_size", lambda *_, **__: steps.append(1) or 512)
    script.encode_seconds, script.reply = 0.2, ""
    async with script.connector() as connector:
        await (await connector.submit(showing())).result()
    assert len(steps) < 10


async def test_unloading_abandons_a_tile(script):
    script.encode_seconds = 1000
    async with script.connector() as connector:
        await connector.submit(showing())
        await until(lambda: script.model.vision.begun)
    assert script.model.vision.abandoned == 1


async def test_stop_and_other_replies_do_not_wait_for_the_projector_to_load(script):
    async with script.connector() as connector:
        script.model.vision.may_load.clear()
        stopped, kept = [await connector.submit(showing()) for _ in range(2)]
        assert (await (await connector.submit(asking("Hi"))).result()).text == "Hello there."
        stopped.cancel()
        assert (await stopped.result()).finish_reason == "cancelled"
        script.model.vision.may_load.set()
        assert (await kept.result()).text == "Hello there."


async def test_send_takes_over_the_tile_that_reading_ahead_began(script):
    script.encode_seconds = 1000
    async with script.connector() as connector:
        vision = script.model.vision
        await connector.read_ahead(showing(text="Wha", chat="a"))
        await until(lambda: vision.begun)
        connector.stop_reading_ahead()
        sent = await connector.submit(showing(chat="a"))
        await until(lambda: sent.started)
        script.encode_seconds = 0
        await sent.result()
    assert (vision.begun, vision.abandoned) == (1, 0)


def test_a_reply_gets_a_token_between_the_batches_of_an_image(script):
    script.tiles = (Tile(200, 15),)
    script.capabilities = replace(script.capabilities, max_batch=64)
    with Stepper(script, speculate=False) as engine:
        engine.add(asking("forever", Sampling(max_tokens=300)))
        engine.step(3)
        engine.add(showing())
        engine.finish()
    kinds = "".join("i" if batch[0].tile else "t" for batch in engine.model.batches)
    assert "iti" in kinds
    assert "ii" not in kinds


@pytest.mark.parametrize(("room", "encodes"), [(2**20, 2), (1, 3)])
def test_an_image_after_changed_text_is_not_encoded_again(script, monkeypatch, room, encodes):
    monkeypatch.setattr(encoder, "MOST_BYTES", room)
    with Stepper(script) as engine:
        for content, text in ((FIRST, "A"), (PICTURES[1], "B"), (FIRST, "C")):
            engine.run(showing(content, text, at=1))
    assert engine.model.vision.encoded == encodes


def test_forgetting_a_chat_forgets_its_images(script):
    with Stepper(script) as engine:
        engine.run(showing(chat="a"))
        engine.engine.forget("a")
        engine.run(showing(chat="a"))
    assert engine.model.vision.encoded == 2


def test_images_stand_where_they_were_put_and_a_tools_result_may_hold_one(script):
    images = Image(picture(0, (4, 2)), 3), Image(FIRST, 0), Image(picture(0, (6, 2)), 3)
    turns = (
        Turn("user", "A, B", images=images),
        Turn("assistant", "", calls=(ToolCall("1", "draw"),)),
        Turn("tool", "Drawn", call_id="1", images=(Image(FIRST, 5),)),
    )
    with Stepper(script) as engine:
        _, started = engine.run(Request(messages=turns, tools=(Tool("draw"),)))
    assert "[Image 1: 8 x 8]A, [Image 2: 4 x 2][Image 3: 6 x 2]B" in started.prompt
    assert "Drawn[Image 4: 8 x 8]" in started.prompt


def claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + FIRST[24:29]
    return FIRST[:12] + header + struct.pack(">I", zlib.crc32(header)) + FIRST[33:]


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        (Turn("user", "", images=(Image(b"GIF89a"),)), "not a PNG or JPEG"),
        (Turn("user", "", images=(Image(FIRST[:20]),)), "damaged"),
        (Turn("user", "", images=(Image(FIRST[:80]),)), "damaged"),
        (Turn("user", "", images=(Image(claiming(9000, 9000)),)), "64 megapixels"),
        (Turn("user", "", images=(Image(claiming(1, 10**6)),)), "64 megapixels"),
        (Turn("user", "", images=(Image(FIRST),) * 1001), "1,000 images"),
        (Turn("user", "", images=(Image(FIRST, 1),)), "outside the text"),
        (Turn("system", "", images=(Image(FIRST),)), "Only a user's"),
    ],
)
async def test_a_bad_image_fails_only_its_request(script, turn, cause):
    async with script.connector() as connector:
        with pytest.raises(RequestError, match=cause):
            await (await connector.submit(Request(messages=(turn,)))).result()
        assert (await (await connector.submit(showing())).result()).text == "Hello there."


async def test_a_model_that_cannot_see_refuses():
    async with Script().connector("process") as connector:
        assert not (await connector.describe()).sees_images
        with pytest.raises(RequestError, match="cannot see images"):
            await (await connector.submit(showing())).result()
        with pytest.raises(RequestError, match="cannot see images"):
            await connector.count_tokens(showing())


async def test_an_image_counts_against_the_context(script):
    script.context, script.tiles = 200, (Tile(180, 14),)
    async with script.connector() as connector:
        with pytest.raises(PromptTooLongError):
            await (await connector.submit(showing())).result()
        assert not script.model.vision.begun


def test_a_template_that_leaves_an_image_out_is_an_error(script):
    script.template = "{{ messages[-1].content }}:"
    turns = (*showing().messages, Turn("assistant", "A dot."), Turn("user", "And?"))
    with Stepper(script) as engine, pytest.raises(RequestError, match="no place for one"):
        engine.engine.count_tokens(Request(messages=turns))


def test_a_template_that_takes_only_lists_of_parts_is_used(script):
    script.template = (
        "{% for m in messages %}{% for part in m.content %}{% if part.type == 'text' %}"
        "{{ m.role }}={{ part.text }};{% endif %}{% endfor %}{% endfor %}"
    )
    with Stepper(script) as engine:
        assert engine.run(showing())[1].prompt == "user=[Image 1: 8 x 8]What is this?;"


def test_transparency_is_put_on_white():
    Pillow.new("RGBA", (1, 1), (9, 9, 9, 0)).save(file := io.BytesIO(), "PNG")
    assert pixels_of(Image(file.getvalue())) == b"\xff\xff\xff"


ACTIONS = st.lists(
    st.tuples(
        st.sampled_from(["send", "send", "read ahead", "stop"]),
        st.lists(st.sampled_from(PICTURES), max_size=3),
        st.sampled_from(["", "Why?", "A longer question, which is about all of these. " * 2]),
        st.integers(0, 8),
    ),
    max_size=8,
)


@pytest.mark.parametrize("memory", ["plain", "window", "recurrent"])
@settings(max_examples=25, derandomize=True, deadline=None)
@given(actions=ACTIONS)
def test_any_order_of_sends_and_stops_gives_each_request_its_own_cells(memory, actions):
    """The scripted model asserts on each batch's cells and positions, and on each rewind."""
    script = Script(sees_images=True, reply="Ok", context=700)
    script.tiles = Tile(90, 10), Tile(20, 20, whole=True)
    script.capabilities = replace(script.capabilities, memory=memory, max_batch=32, max_sequences=3)
    with Stepper(script) as engine:
        ticket = -1
        for action, pictures, text, steps in actions:
            turn = Turn("user", text, images=tuple(map(Image, pictures)))
            if action == "stop":
                engine.engine.cancel(ticket)
            else:
                request = Request(messages=(turn,), chat=str(steps % 2))
                ticket = engine.add(request, prefill_only=action == "read ahead")
            engine.step(steps)
        engine.finish()
    assert not [events[-1] for events in engine.events.values() if isinstance(events[-1], Failed)]
