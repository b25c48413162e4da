from itertools import pairwise

from msgspec.structs import replace

from inglenook.chats.prompt.history_cut import History
from inglenook.chats.records import ReplyReport
from inglenook_engine.requests import Request, Sampling, Turn
from tests.support.sample_chats import thread

SYSTEM = Request(messages=(Turn("system", "Be brief"),))


async def characters(request):
    return sum(len(turn.content) for turn in request.messages)


def numbered(count):
    return thread(*(f"{number:020}" for number in range(count)))


async def test_a_chat_that_fits_is_sent_whole_with_no_system_prompt_added():
    chosen = await History(thread("a", "b", "c"), Request(), 100, characters).select()
    assert chosen.request.messages == (Turn("user", "a"), Turn("assistant", "b"), Turn("user", "c"))
    assert (chosen.tokens, chosen.sent, chosen.left_out, chosen.first_sent) == (3, 3, 0, None)


async def test_a_growing_chat_is_cut_in_large_rare_steps_that_leave_room_for_the_reply():
    messages, cuts = numbered(400), []
    for reply in range(1, 400, 2):
        chosen = await History(messages[:reply], SYSTEM, 1000, characters).select()
        assert chosen.tokens <= 750
        assert chosen.request.messages[0] == Turn("system", "Be brief")
        assert chosen.request.messages[1].role == "user"
        assert chosen.request.messages[-1].content == messages[reply - 1].text
        assert chosen.sent + chosen.left_out == reply
        report = ReplyReport(context=1000, first_sent=chosen.first_sent)
        messages[reply] = replace(messages[reply], report=report)
        cuts.append(chosen.left_out)
    steps = [after - before for before, after in pairwise(cuts) if after != before]
    assert min(steps) * 20 >= 350
    assert max(steps) * 20 <= 450


async def test_a_pinned_message_stays_with_its_other_half():
    messages = numbered(101)
    messages[3] = replace(messages[3], pinned=True)
    chosen = await History(messages, SYSTEM, 400, characters).select()
    sent = [int(turn.content) for turn in chosen.request.messages[1:]]
    assert sent == [2, 3, *range(sent[2], 101)]
    assert chosen.first_sent == f"m{sent[2]}"
    assert sent[2] > 80


async def test_raising_the_context_brings_old_messages_back():
    messages = numbered(21)
    messages[19] = replace(messages[19], report=ReplyReport(context=200, first_sent="m16"))
    assert (await History(messages, SYSTEM, 200, characters).select()).left_out == 16
    assert (await History(messages, SYSTEM, 2000, characters).select()).left_out == 0


async def test_a_short_token_limit_needs_less_room():
    short = Request(sampling=Sampling(max_tokens=10))
    assert (await History(numbered(9), short, 200, characters).select()).left_out == 0
    assert (await History(numbered(9), Request(), 200, characters).select()).left_out > 0


async def test_the_last_message_is_sent_even_when_it_is_too_long():
    chosen = await History(thread("a", "b", "c" * 500), Request(), 100, characters).select()
    assert chosen.request.messages == (Turn("user", "c" * 500),)


async def test_roles_still_alternate_after_an_empty_reply():
    chosen = await History(thread("a", "", "b", ""), Request(), 100, characters).select()
    assert chosen.request.messages == (Turn("user", "a\n\nb"),)


async def test_a_very_long_chat_is_never_counted_whole():
    counted = []

    async def count(request):
        counted.append(await characters(request))
        return counted[-1]

    await History(numbered(20_001), Request(), 400, count).select()
    assert max(counted) < 20_000
    assert len(counted) < 15
