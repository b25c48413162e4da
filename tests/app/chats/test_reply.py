import gc
import weakref
from itertools import groupby

import pytest
from msgspec.structs import replace

from inglenook.chats.records import ChatSettings
from inglenook.chats.sending import send_to_all
from inglenook_engine.errors import InglenookError, ModelFileError
from inglenook_engine.options import LiveSettings
from inglenook_engine.requests import Priority, Sampling, Turn
from inglenook_engine.status import QueueDepth
from tests.support.sample_chats import on_disk, say, texts
from tests.support.waiting import until


def phase(conversation):
    return conversation.activity.value and conversation.activity.value.phase


async def idle(services):
    queues = [each.status.queue for each in services.models.connectors().values()]
    await until(lambda: all(queue.value == QueueDepth() for queue in queues))


async def read_ahead(services, conversation):
    """Ask for reading ahead as a pane does, and wait until all that it began has ended."""
    conversation.next_prompt.read_ahead()
    await conversation.next_prompt.ended()
    await idle(services)


async def test_a_reply_goes_through_its_phases_and_records_what_the_model_saw(chats, script):
    script.reply, script.load_seconds = "<think>Hm.</think>Hello.", 0.05
    script.token_seconds = 0.004
    settings = ChatSettings(system_prompt="Be kind", sampling=Sampling(temperature=0.1))
    conversation, phases = chats.new("first", settings), []
    conversation.activity.listen(lambda _: phases.append(phase(conversation)))

    reply = await say(conversation, "Hi")

    order = [name for name, _ in groupby(phases)]
    assert order == ["loading", "queued", "reading", "thinking", "writing", None]
    assert (reply.text, reply.reasoning, reply.state) == ("Hello.", "Hm.", "complete")
    assert await conversation.state.prompt(reply.id) == (
        "<|im_start|>system\nBe kind<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n"
        "<|im_start|>assistant\n"
    )
    report = reply.report
    assert (reply.model, report.context, report.messages_sent) == ("first", 8192, 1)
    assert (report.sampling.temperature, report.sampling.top_k) == (0.1, 40)
    assert report.sampling.seed is not None
    assert min(report.tokens_per_second, report.thinking_seconds) > 0
    assert on_disk(conversation.id).messages[1] == reply
    assert (await say(conversation, "More")).report.cached_tokens >= report.prompt_tokens


async def test_the_users_message_is_on_disk_before_the_model_gets_it(chats, script):
    conversation = chats.new()
    script.reply = lambda _: f"saw {on_disk(conversation.id).messages[0].text}"
    assert (await say(conversation, "this")).text == "saw this"


async def test_a_reply_in_progress_reaches_the_disk_again_and_again(chats, script):
    script.token_seconds = 0.005
    conversation = chats.new()
    await conversation.send("forever")
    await until(lambda: conversation.branch[-1].text)
    for _ in range(2):
        shown = conversation.branch[-1].text
        await until(lambda shown=shown: len(on_disk(conversation.id).messages[1].text) > len(shown))
    assert on_disk(conversation.id).messages[1].state == "writing"


@pytest.mark.parametrize("when", ["at once", "loading", "queued", "reading", "writing"])
async def test_stop_is_immediate_in_every_phase(scripted_services, chats, script, when):
    script.token_seconds, script.forever = 0.002, True
    script.load_seconds = 20 * (when == "loading")
    script.read_seconds = 60 * (when == "reading")
    other, conversation = chats.new(), chats.new()
    if when == "queued":
        scripted_services.settings.change(engine=LiveSettings(replies_at_once=1))
        await other.send("forever")
        await until(lambda: phase(other) == "writing")
    await conversation.send("Hi")
    if when == "loading":
        await until(lambda: conversation.activity.value.progress)
    elif when == "queued":
        await until(lambda: scripted_services.models.ready("first").status.queue.value.waiting)
    elif when != "at once":
        await until(lambda: phase(conversation) == when)
    shown = conversation.branch[-1].text

    conversation.stop()

    assert (conversation.branch[-1].state, phase(conversation)) == ("stopped", None)
    assert conversation.id not in chats.writing.value
    await conversation.finished()
    await chats.save()
    stored = on_disk(conversation.id).messages[1]
    assert (stored.text, stored.state, bool(shown)) == (shown, "stopped", when == "writing")
    other.stop()
    script.load_seconds, script.read_seconds, script.forever = 0, 0, False
    assert (await say(conversation, "say:again")).text == "again"


async def test_continue_adds_to_the_same_reply(chats, script):
    conversation = chats.new(settings=ChatSettings(sampling=Sampling(max_tokens=3)))
    cut = await say(conversation, "Hi")
    assert (cut.text, cut.state) == ("Hel", "length")

    script.reply = "p!"
    await conversation.continue_reply()
    await conversation.finished()

    whole = conversation.branch[-1]
    assert (whole.id, whole.text, whole.state) == (cut.id, "Help!", "complete")
    assert (await conversation.state.prompt(cut.id)).endswith("assistant\nHel")


async def test_continuing_straight_after_stop_is_not_undone_by_the_old_request(chats, script):
    script.token_seconds, script.forever = 0.002, True
    conversation = chats.new()
    await conversation.send("Hi")
    await until(lambda: phase(conversation) == "writing")
    conversation.stop()
    kept, script.forever, script.reply = conversation.branch[-1].text, False, "END"
    await conversation.continue_reply()
    await conversation.finished()
    assert (texts(conversation)[1], conversation.branch[1].state) == (f"{kept}END", "complete")


async def test_a_watched_chat_goes_first(chats, script):
    conversation = chats.new()
    leave = conversation.state.watch(lambda: None, lambda _: None)
    await say(conversation, "one")
    leave()
    await say(conversation, "two")
    assert [request.priority for request in script.requests] == [Priority.VISIBLE, Priority.NORMAL]
    assert {request.chat for request in script.requests} == {conversation.id}


@pytest.mark.parametrize(
    ("text", "words"), [(" \n", "empty"), ("é" * 2_000_001, "limit of 4 MB")], ids=["empty", "big"]
)
async def test_a_message_that_cannot_be_sent_stays_a_draft(chats, text, words):
    conversation = chats.new()
    conversation.state.set_draft(text)
    with pytest.raises(InglenookError, match=words):
        await conversation.send(text)
    assert (texts(conversation), conversation.chat.value.draft) == ([], text)


async def test_half_a_surrogate_pair_does_not_stop_saves(chats):
    conversation = chats.new()
    await say(conversation, "a\ud83db")
    assert await chats.save()
    assert on_disk(conversation.id).messages[0].text == "a\ufffdb"


@pytest.mark.parametrize(
    ("model", "text", "remedy", "kept"),
    [
        ("absent", "Hi", "choose_model", ""),
        ("second", "Hi", "choose_model", ""),
        (None, "Hi", "choose_model", ""),
        ("first", "x" * 500, "raise_context", ""),
        ("first", "fail", "retry", "He"),
        ("first", "break", "retry", "He"),
    ],
    ids=["missing", "damaged", "none", "long", "request", "engine"],
)
async def test_a_failure_keeps_the_text_and_offers_its_remedy(
    scripted_services, machine, chats, model, text, remedy, kept
):
    scripted_services.settings.change(last_model=None)
    machine.scripts["first"].context = 256
    machine.scripts["second"].load_error = ModelFileError("It is damaged.")
    conversation = chats.new(model)
    reply = await say(conversation, text)
    assert (reply.state, reply.problem.remedy, reply.text) == ("failed", remedy, kept)
    assert phase(conversation) is None


async def test_a_missing_model_is_explained_without_the_command_line(chats):
    problem = (await say(chats.new("absent"), "Hi")).problem
    assert problem.message.startswith("absent is not on this computer.")
    assert "inglenook" not in problem.message


async def test_a_crash_on_the_gpu_offers_the_cpu(machine, chats, script):
    machine.transport, script.gpu_layers = "process", 9
    assert (await say(chats.new(), "crash")).problem.remedy == "use_cpu"


async def test_a_long_chat_is_cut_rarely_and_the_report_says_where(chats, script):
    script.context = 1024
    conversation = chats.new(settings=ChatSettings(system_prompt="Rules", summarise=False))
    await say(conversation, "Remember me")
    await conversation.state.pin(conversation.branch[0].id, True)
    replies = [await say(conversation, f"question {number}") for number in range(40)]

    last = replies[-1].report
    first_sent = next(each for each in conversation.branch if each.id == last.first_sent)
    assert {reply.state for reply in replies} == {"complete"}
    assert [turn.content for turn in script.requests[-1].messages[:4]] == [
        "Rules",
        "Remember me",
        "Hello there.",
        first_sent.text,
    ]
    assert last.messages_sent + last.messages_left_out == 81
    read_again = [r for r in replies if r.report.cached_tokens < r.report.prompt_tokens - 50]
    assert 1 <= len(read_again) <= 4


async def test_the_meter_counts_the_draft_exactly_once_the_model_is_loaded(chats, script):
    conversation = chats.new()
    conversation.state.set_draft("word " * 100)
    guess = await conversation.next_prompt.usage()
    assert (guess.exact, guess.context, script.models) == (False, 4096, [])
    assert 100 <= guess.tokens <= 150

    await say(conversation, "Hi")
    usage = await conversation.next_prompt.usage()
    reply = await say(conversation, "word " * 100)
    assert (usage.exact, usage.context, usage.tokens) == (True, 8192, reply.report.prompt_tokens)
    assert conversation.chat.value.draft == ""


async def test_reading_ahead_leaves_send_little_to_read(scripted_services, chats, script):
    conversation = chats.new()
    conversation.state.set_draft("x" * 300)
    await read_ahead(scripted_services, conversation)
    assert script.models == []

    await say(conversation, "Hi")
    before = script.model.tokens_read
    scripted_services.settings.change(read_ahead=False)
    await read_ahead(scripted_services, conversation)
    assert script.model.tokens_read == before

    scripted_services.settings.change(read_ahead=True)
    await read_ahead(scripted_services, conversation)
    assert script.model.tokens_read > before + 300
    report = (await say(conversation, "x" * 300)).report
    assert report.prompt_tokens - report.cached_tokens < 20


@pytest.mark.parametrize("when", ["reading ahead", "at once", "reading"])
async def test_after_stop_nothing_is_read_until_the_user_acts(
    scripted_services, chats, script, when
):
    conversation = chats.new()
    await say(conversation, "Hi")
    script.read_seconds = 60
    conversation.state.set_draft("x" * 2000)
    if when != "reading":
        conversation.next_prompt.read_ahead()
        await until(lambda: script.model.decoding)
    if when != "reading ahead":
        await conversation.send("x" * 2000)
    if when == "reading":
        await until(lambda: phase(conversation) == "reading")

    conversation.stop()

    await idle(scripted_services)
    script.read_seconds, before = 0, script.model.tokens_read
    await read_ahead(scripted_services, conversation)
    assert script.model.tokens_read == before < 1000
    conversation.state.set_draft("x" * 2001)
    await read_ahead(scripted_services, conversation)
    assert script.model.tokens_read > 2000


async def test_a_stopped_chat_is_not_read_when_it_is_opened_again(scripted_services, chats, script):
    conversation, script.read_seconds = chats.new(), 60
    await conversation.send("x" * 2000)
    await until(lambda: phase(conversation) == "reading")
    await conversation.settle()
    await chats.save()
    chat, in_memory = conversation.id, weakref.ref(conversation)
    conversation = None
    await until(lambda: not (gc.collect(), in_memory())[1])
    script.read_seconds = 0

    conversation = await chats.open_chat(chat)

    await read_ahead(scripted_services, conversation)
    assert script.model.tokens_read < 1000
    conversation.state.set_draft("Go on")
    await read_ahead(scripted_services, conversation)
    assert script.model.tokens_read > 2000


async def test_stop_leaves_another_chats_reading_ahead_alone(scripted_services, chats, script):
    stopped, other = chats.new(), chats.new()
    await say(stopped, "Hi")
    script.read_seconds = 0.0002
    other.state.set_draft("x" * 1000)
    other.next_prompt.read_ahead()
    await other.next_prompt.ended()
    stopped.stop()
    await idle(scripted_services)
    assert script.model.tokens_read > 1000


async def test_one_message_goes_to_several_chats_or_to_none(machine, chats, script):
    machine.scripts["second"].reply, script.token_seconds = "Second here.", 0.001
    first, second = chats.new("first"), chats.new("second")
    await send_to_all(chats.workspace, [first, second, first], "Hi", first)
    assert chats.writing.value == {first.id, second.id}
    await until(lambda: not chats.writing.value)
    assert (texts(first), texts(second)) == (["Hi", "Hello there."], ["Hi", "Second here."])

    await chats.delete(first.id)
    with pytest.raises(InglenookError, match="was deleted"):
        await send_to_all(chats.workspace, [second, first], "Again", second)
    assert len(second.branch) == 2


async def test_the_model_titles_a_chat_in_the_background(scripted_services, chats, script):
    scripted_services.settings.change(write_titles=True)
    script.reply = '"Herons."'
    conversation = chats.new()
    await conversation.send("Tell me about herons")
    assert chats.all.value[0].title == "Tell me about herons"
    await until(lambda: chats.all.value[0].title == "Herons")
    request = script.requests[-1]
    assert (request.priority, request.thinking) == (Priority.BACKGROUND, False)

    await say(conversation, "And egrets?")
    await conversation.settle()
    assert script.requests[-1].messages[-1] == Turn("user", "And egrets?")


async def test_a_title_never_replaces_the_users_own(scripted_services, chats, script):
    scripted_services.settings.change(write_titles=True)
    script.reply, script.token_seconds = "Herons", 0.01
    conversation = chats.new()
    await say(conversation, "Tell me about herons")
    await until(lambda: len(script.requests) == 2)
    chats.rename(conversation.id, "Mine")
    await until(lambda: not chats.workspace.tasks)
    assert conversation.chat.value.title == "Mine"


async def test_settings_out_of_range_are_refused(chats):
    conversation = chats.new()
    with pytest.raises(InglenookError, match="out of range"):
        conversation.state.set_settings(replace(ChatSettings(), sampling=Sampling(top_p=7)))
    assert conversation.chat.value.settings == ChatSettings()
