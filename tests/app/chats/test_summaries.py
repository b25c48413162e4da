"""A chat that outgrows the context: its summary, and the plain cut behind that."""

import json

import pytest
from msgspec.structs import replace

from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import Activity, ChatSettings, Summary, TextStep
from inglenook.documents.image_files import read_image
from inglenook.transfer.export import render
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.formats import own
from inglenook_engine.requests import Priority
from tests.support.image_files import plain
from tests.support.remote_standin import standing_in
from tests.support.sample_chats import archive, on_disk, say, store, thread
from tests.support.scripted import calling
from tests.support.waiting import until

PADDING = "x" * 150


def is_summary(request):
    return any("Write a summary" in turn.content for turn in request.messages[-2:])


def asked(script):
    return [request for request in script.requests if is_summary(request)]


def text_of(request):
    return "\n".join(turn.content for turn in request.messages)


@pytest.fixture(autouse=True)
def summarising(script):
    script.context = 4096
    script.reply = lambda r: f"Summary {len(asked(script))}." if is_summary(r) else "Noted."


async def talk_until(chat, done):
    while not done():
        assert len(chat.branch) < 200
        await say(chat, f"question {len(chat.branch) // 2}. {PADDING}")
    return chat.branch[-1].report


async def summarised(chat):
    return await talk_until(chat, lambda: chat.branch and chat.branch[-1].report.first_sent)


async def nearly_full(chat):
    await talk_until(chat, lambda: chat.branch and chat.branch[-1].report.prompt_tokens > 2600)


async def idle(chat):
    chat.next_prompt.read_ahead()
    await chat.next_prompt.ended()


async def stored(chats, messages, **values):
    store(archive(messages, model="first", **values))
    return await chats.open_chat("chat")


async def test_a_summary_takes_the_place_of_the_cut_and_no_message_is_lost(chats, script):
    chat = chats.new(settings=ChatSettings(system_prompt="Rules"))
    await say(chat, "Remember me")
    await chat.state.pin(chat.branch[0].id, True)
    report = await summarised(chat)

    turns = [turn.content for turn in script.requests[-1].messages]
    assert turns[:3] == ["Rules", "Remember me", "Noted."]
    assert "Summary 1." in turns[3]
    [request] = asked(script)
    questions = [message.text for message in chat.branch[2::2]]
    assert all((q in text_of(request)) != (q in "".join(turns)) for q in questions)
    assert (report.messages_left_out, report.summary_problem) == (0, "")
    assert report.messages_sent + report.messages_summarised == len(chat.branch) - 1
    assert "Summary 1." in await chat.state.prompt(chat.branch[-1].id)
    assert (await chat.next_prompt.usage()).messages_summarised == report.messages_summarised
    await chats.save()
    assert on_disk(chat.id).messages == list(chat.branch)


async def test_each_summary_builds_on_the_last_and_the_prompt_changes_only_then(chats, script):
    chat = chats.new()
    await talk_until(chat, lambda: len(asked(script)) == 3)
    assert "Summary 2." in text_of(asked(script)[2])
    assert "Summary 1." not in text_of(asked(script)[2])
    reports = [message.report for message in chat.branch[1::2]]
    assert sum(r.cached_tokens < r.prompt_tokens - 250 for r in reports) == 3
    assert len(reports) > 24


async def test_it_is_prepared_from_the_cache_at_lowest_priority_and_send_does_not_wait(
    chats, script
):
    await nearly_full(chat := chats.new())
    before = script.model.tokens_read
    await idle(chat)
    [request] = asked(script)
    assert request.priority is Priority.BACKGROUND
    assert script.model.tokens_read - before < 600 < len(text_of(request)) // 3
    await idle(chat)
    report = (await say(chat, "This still fits")).report
    assert report.first_sent is None
    assert report.cached_tokens > 2600

    assert (await summarised(chat)).messages_summarised
    assert len(asked(script)) == 1


async def test_nothing_is_prepared_after_stop_until_the_user_types(chats, script):
    await nearly_full(chat := chats.new())
    chat.stop()
    await idle(chat)
    assert not asked(script)
    chat.state.set_draft("And")
    await idle(chat)
    assert len(asked(script)) == 1


async def test_a_summary_that_is_interrupted_goes_on_from_its_text(chats, script):
    await nearly_full(chat := chats.new())
    script.reply, script.token_seconds = "word " * 90, 0.005
    chat.next_prompt.read_ahead()
    await until(lambda: (chat.summaries.progress.value or 0) > 0.3)
    chat.stop()
    await chat.next_prompt.ended()
    assert not any(message.summary for message in chat.branch)
    script.reply, script.token_seconds = "END", 0
    await summarised(chat)
    [summary] = [message.summary.text for message in chat.branch if message.summary]
    assert (summary[:4], summary[-3:]) == ("word", "END")


async def test_a_remote_model_is_asked_only_on_send(chats, scripted_services):
    async with standing_in() as standin:
        await scripted_services.models.remote.add(standin.host)
        chat = await stored(chats, thread(*["word " * 150] * 10))
        chat.state.set_model(f"big/model @ {standin.host}")
        await say(chat, "Hi")
        chat.state.set_draft(text := "more " * 600)
        await idle(chat)
        assert len(standin.bodies) == 1
        assert (await say(chat, text)).report.messages_summarised
        assert "Write a summary" in standin.bodies[1]["messages"][-1]["content"]


async def test_a_summary_belongs_to_its_branch_and_goes_with_a_fork_and_an_export(chats, script):
    await summarised(chat := chats.new())
    last = chat.branch[-1].id
    fork = await chats.fork(chat)
    await say(fork, "Next")
    assert "Summary 1." in text_of(script.requests[-1])
    whole = await chats.archive(chat.id)
    assert own.read(Fields(json.loads(render(whole, "json")))).messages == whole.messages
    assert "Summary 1." in render(whole, "md")

    await chat.edit(chat.branch[2].id, "Another way")
    await chat.finished()
    assert "Summary" not in text_of(script.requests[-1])
    await chat.state.show(last)
    await say(chat, "Back")
    assert "Summary 1." in text_of(script.requests[-1])
    assert len(asked(script)) == 1


async def test_an_edit_is_sent_and_outdates_the_summary_that_was_prepared_from_it(chats, script):
    await summarised(chat := chats.new())
    await nearly_full(chat)
    await idle(chat)
    (_, in_use), _ = chat.summaries.on_branch()
    chat.summaries.edit(in_use.id, "My cat is Miso.")
    await talk_until(chat, lambda: len(asked(script)) == 3)
    assert "My cat is Miso." in text_of(asked(script)[2])
    assert "Summary 3." in text_of(script.requests[-1])


async def test_the_plain_cut_sends_no_summary_and_asks_for_none(chats, script):
    await summarised(chat := chats.new())
    chat.state.set_settings(ChatSettings(summarise=False))
    await nearly_full(chat)
    await idle(chat)
    report = chat.branch[-1].report
    assert (report.messages_summarised, report.messages_left_out > 0) == (0, True)
    assert "Summary" not in text_of(script.requests[-1])
    assert len(asked(script)) == 1


async def test_a_failed_summary_falls_back_to_the_cut_and_is_not_tried_at_every_send(chats, script):
    working, script.reply = script.reply, lambda r: "" if is_summary(r) else "Noted."
    await summarised(chat := chats.new())
    reply = await say(chat, "Next")
    assert (reply.text, reply.report.messages_left_out > 0) == ("Noted.", True)
    assert "wrote nothing" in reply.report.summary_problem
    assert len(asked(script)) == 1
    script.reply = working
    chat.summaries.put(None, None)
    assert (await say(chat, "Next")).report.messages_left_out == 0


@pytest.mark.parametrize(("action", "state"), [("skip", "complete"), ("stop", "stopped")])
async def test_a_reply_need_not_wait_for_its_summary(chats, script, action, state):
    chat = await stored(chats, thread(*[PADDING] * 30))
    script.reply, script.token_seconds = lambda r: "a" * 500 if is_summary(r) else "Noted.", 0.02
    await chat.send("Hi")
    await until(lambda: (chat.activity.value or Activity("queued")).phase == "summarising")
    chat.summaries.skip() if action == "skip" else chat.stop()
    await chat.finished()
    assert chat.branch[-1].state == state
    assert not any(message.summary for message in chat.branch)
    if action == "skip":
        assert chat.branch[-1].report.summary_problem == "You skipped it."


async def test_an_import_of_many_contexts_is_summarised_in_several_passes(chats, script):
    texts = [f"fact {number}. {PADDING}" for number in range(80)]
    texts[10] = f"start {'y' * 200_000} end"
    chat = await stored(chats, thread(*texts))
    report = (await say(chat, "Hi")).report
    read = "".join(map(text_of, script.requests))
    assert all(text in read for text in [*texts[:10], "start y", "y end", *texts[11:]])
    assert report.messages_left_out == 0
    [(_, holder)] = chat.summaries.on_branch()
    assert holder.summary.incomplete


async def test_results_of_calls_are_summarised_and_a_call_in_place_of_a_summary_is_not_run(
    chats, script
):
    messages = thread(*[PADDING] * 20)
    call = CallStep(id="c", name="python", arguments="{}", result="2286.29", state="done")
    messages[1] = replace(messages[1], steps=(call, TextStep("Done.")))
    chat = await stored(chats, messages, settings=ChatSettings(tools=("python",)))
    script.reply = lambda r: (
        calling("python", code="1") if is_summary(r) and r.tool_choice == "auto" else "Fine."
    )
    reply = await say(chat, "Hi")
    assert "2286.29" in text_of(asked(script)[0])
    assert (reply.calls, reply.report.messages_left_out) == ([], 0)
    assert chat.summaries.on_branch()[0][1].summary.text == "Fine."


async def test_a_summary_that_runs_on_is_ended_at_a_sentence_and_marked(chats, script):
    script.reply = lambda r: "One more fact. " * 100 if is_summary(r) else "Noted."
    await summarised(chat := chats.new())
    summary = chat.summaries.on_branch()[0][1].summary
    assert (summary.cut_short, summary.text[-5:]) == (True, "fact.")


async def test_a_summary_gives_way_to_a_message_that_needs_all_the_room(chats):
    messages = thread(*[PADDING] * 10)
    messages[-1] = replace(messages[-1], summary=Summary("s" * 500))
    reply = await say(await stored(chats, messages), "z" * 2900)
    assert (reply.state, reply.report.messages_left_out) == ("complete", 10)
    assert "no room" in reply.report.summary_problem


async def test_the_model_sees_an_image_while_it_summarises_and_not_after(chats, script):
    script.sees_images, chat = True, chats.new()
    chat.files.add(read_image(plain("red"), "red.png"))
    report = await summarised(chat)
    assert len(asked(script)[0].messages[0].images) == 1
    assert not any(turn.images for turn in script.requests[-1].messages)
    assert report.messages_left_out == 0


async def test_the_new_prompt_is_read_ahead_when_any_message_would_overflow(
    chats, scripted_services
):
    await nearly_full(chat := chats.new())
    await idle(chat)
    room = 3072 - (await chat.next_prompt.usage()).tokens
    assert (await say(chat, "y" * (room - 120))).report.first_sent is None
    await idle(chat)
    await until(
        lambda: not scripted_services.models.ready("first").status.queue.value.reading_ahead
    )
    report = (await say(chat, PADDING)).report
    assert report.messages_summarised
    assert report.prompt_tokens - report.cached_tokens < 200


async def test_opening_a_very_long_chat_does_not_grow_the_context_for_a_summary(chats, script):
    script.context, script.first_context = 65_536, 8192
    await say(chats.new(), "Load the model")
    chat = await stored(chats, thread(*["x" * 4000] * 30))
    await idle(chat)
    assert not asked(script)
