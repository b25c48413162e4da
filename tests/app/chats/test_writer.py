"""The writer alone, as `ask` uses it: no history and no window."""

import asyncio
from functools import partial

import pytest

from inglenook.chats.prompt.builder import PromptSource
from inglenook.chats.records import ChatSettings, ReasoningStep, TextStep
from inglenook.chats.writer import ReplyWriter
from inglenook.tasks import Tasks
from inglenook_engine.requests import Turn
from tests.support.sample_chats import message
from tests.support.waiting import until


@pytest.fixture
def start(scripted_services):
    def start(follow_up):
        branch = [message("q", None, "Hi"), message("a", "q", role="assistant", state="writing")]
        use = partial(scripted_services.models.use, "first")
        source = PromptSource(branch, ChatSettings(), load_documents=None)
        writer = ReplyWriter(source, use, search=None, follow_up=follow_up)
        writer.start(Tasks())
        return writer

    return start


async def test_each_request_of_a_reply_is_built_from_the_steps_before_it(start, script):
    replies = iter(["<think>Hm.</think>One.", " Three."])
    script.reply = lambda _: next(replies)

    async def follow_up(reply):
        return [TextStep(" Two.")] if reply.text == "One." else []

    writer = start(follow_up)
    await writer.task

    reply = writer.message.value
    assert [(type(step), step.text) for step in reply.steps] == [
        (ReasoningStep, "Hm."),
        (TextStep, "One."),
        (TextStep, " Two. Three."),
    ]
    assert script.requests[1].messages[-1] == Turn("assistant", "One. Two.", "Hm.")
    assert (reply.state, reply.steps[0].seconds) == ("complete", reply.report.thinking_seconds)
    assert reply.report.completion_tokens >= len("<think>Hm.</think>One. Three.")


async def test_stop_cancels_what_the_writer_waits_for_between_requests(
    scripted_services, start, script
):
    waits = []

    async def follow_up(_):
        waits.append(asyncio.Future())
        await waits[0]

    writer = start(follow_up)
    await until(lambda: waits)
    assert [model.busy for model in scripted_services.models.status.value] == [False]
    writer.stop()

    assert (writer.message.value.state, writer.activity.value) == ("stopped", None)
    await asyncio.wait([writer.task])
    assert (waits[0].cancelled(), len(script.requests)) == (True, 1)


async def test_a_fault_between_requests_fails_the_reply_and_keeps_its_text(start):
    async def follow_up(_):
        raise OSError("no luck")

    writer = start(follow_up)
    await writer.task
    reply = writer.message.value
    assert (reply.state, reply.text, reply.problem.message) == ("failed", "Hello there.", "no luck")
