"""How many passages a question brings: what the room and the reading speed allow."""

import pytest
from msgspec.structs import replace

from inglenook.chats.prompt.passage_count import most_passages
from inglenook.chats.records import ChatSettings, ReplyReport
from inglenook.documents.formats import from_text
from tests.support.sample_chats import say, thread

TEXT = "\n\n".join(f"Clause {number} is about rent. {'Filler. ' * 90}" for number in range(150))
LONG = from_text(TEXT, "lease.txt", lines=True)


async def passages_sent(chat):
    chat.files.add(LONG)
    return (await say(chat, "What about the rent?")).report.coverage.shares[0].passages


def timed(seconds, tokens=2000, model="first"):
    question, reply = thread("Why?", "Because.")
    report = ReplyReport(
        prompt_tokens=tokens + 9000, cached_tokens=9000, first_token_seconds=seconds
    )
    return [question, replace(reply, report=report, model=model)]


@pytest.mark.parametrize(
    ("branch", "count"),
    [
        ([], 12),
        (timed(10), 20),
        (timed(200), 6),
        (timed(0.1), 50),
        (timed(10) + timed(200), 20),
        (timed(10, tokens=30), 12),
        (timed(10, model="other") + thread("Why?", "Because."), 12),
    ],
    ids=["guessed", "timed", "slow", "fast", "queued once", "too short to time", "another model"],
)
def test_passages_take_about_twenty_seconds_to_read(branch, count):
    assert most_passages(branch, expected_speed=120) == count


async def test_passages_fill_the_free_room_and_leave_the_reply_its_own(chats, script):
    script.context = 12_288
    assert await passages_sent(chat := chats.new()) == 13
    assert 10_240 - 800 < chat.branch[-1].report.prompt_tokens <= 10_240


async def test_old_messages_do_not_make_way_for_more_than_six(chats, script):
    script.context = 12_288
    await say(chat := chats.new(), "x" * 4000)
    assert await passages_sent(chat) == 7
    assert chat.branch[-1].report.first_sent is None


async def test_old_messages_are_summarised_to_make_way_for_six(chats, script):
    script.context = 12_288
    await say(chat := chats.new(), "x" * 9500)
    assert await passages_sent(chat) >= 6
    report = chat.branch[-1].report
    assert (report.messages_summarised, report.messages_left_out) == (2, 0)


async def test_passages_leave_room_for_the_results_of_calls(chats, script):
    script.context = 16_384
    alone = await passages_sent(chats.new())
    chat = chats.new(settings=ChatSettings(tools=("python",)))
    assert 6 < await passages_sent(chat) < alone
    assert chat.branch[-1].report.prompt_tokens < 11_500
