"""A reply that calls tools, from the first request to the stored steps."""

import asyncio
import json
import subprocess
import sys

import pytest
import regex

from inglenook.chats.calls import wording
from inglenook.chats.calls.limits import is_repeating
from inglenook.chats.calls.step import CallStep, spelled_out
from inglenook.chats.records import ChatSettings, Message, ReasoningStep, TextStep
from inglenook.chats.writer import MOST_ROUNDS
from inglenook.documents.records import Attachment, Document, document_id
from inglenook.services import open_services
from inglenook.transfer.as_html import as_html
from inglenook.transfer.as_json import as_json
from inglenook.transfer.as_markdown import as_markdown
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.formats import own
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import Sampling
from tests.support.mcp_servers import STANDIN
from tests.support.scripted import calling
from tests.support.waiting import until


@pytest.fixture
async def tools(scripted_services):
    await scripted_services.tools.servers.put("box", STANDIN)
    return scripted_services.tools


def replying(script, *replies):
    left = iter(replies)
    script.reply = lambda _: next(left)


def chat_with(chats, *names, **settings):
    return chats.new("first", ChatSettings(tools=names, **settings))


async def ask(chat, text):
    await chat.send(text)
    await chat.finished()
    return chat.branch[-1]


def states(chat):
    return [call.state for call in chat.branch[-1].calls]


async def decide(chat, decision):
    await until(lambda: "asking" in states(chat))
    call = next(call for call in chat.branch[-1].calls if call.state == "asking")
    chat.waiting_call.decide(call.id, decision)
    await until(lambda: call not in chat.branch[-1].calls)
    return call


async def test_tools_are_off_until_turned_on_and_the_meter_counts_them(
    scripted_services, chats, script
):
    plain = chats.new()
    await ask(plain, "Hi")
    assert script.requests[-1].tools == ()

    scripted_services.settings.change(default_tools=("python",))
    with_python = chats.new()
    assert (await with_python.next_prompt.usage()).tokens > 400
    with_python.state.set_draft("Hi")
    counted = await with_python.next_prompt.usage()
    reply = await ask(with_python, "Hi")
    assert (reply.report.tools, reply.report.prompt_tokens) == (("python",), counted.tokens)
    assert plain.chat.value.settings.tools == ()


async def test_python_runs_unasked_and_every_round_and_the_next_turn_reuse_the_cache(chats, script):
    first = "Let me see." + calling("python", code="6 * 7") + calling("python", code="1 + 1")
    replying(script, first, calling("python", code="2 ** 10"), "Done.", "Bye.")
    chat, reports = chat_with(chats, "python"), {}
    chat.state.watch(lambda: None, lambda m: reports.update({len(script.requests): m.report}))
    reply = await ask(chat, "Sums")
    await ask(chat, "Thanks")

    assert [(call.result, call.parallel) for call in reply.calls] == [
        ("42", False),
        ("2", True),
        ("1024", False),
    ]
    assert (reply.text, reply.state) == ("Let me see.\n\nDone.", "complete")
    roles = [turn.role for turn in script.requests[-1].messages]
    assert roles == ["user", "assistant", "tool", "tool", "assistant", "tool", "assistant", "user"]
    assert reports[2].cached_tokens >= reports[1].prompt_tokens + len("Let me see.")
    assert reports[3].cached_tokens >= reports[2].prompt_tokens + len(calling("python", code=""))
    assert reports[4].cached_tokens >= reports[3].prompt_tokens + len("Done.")
    assert "1024" in await chat.state.prompt(reply.id)


async def test_reasoning_and_text_keep_their_place_around_calls(chats, script):
    replying(script, f"<think>Hm.</think>{calling('python', code='1')}So.", "<think>Ah.</think>One")
    reply = await ask(chat_with(chats, "python"), "?")
    kinds = [ReasoningStep, TextStep, CallStep, ReasoningStep, TextStep]
    assert [type(step) for step in reply.steps] == kinds
    assert script.requests[1].messages[1].reasoning == "Hm."


async def test_each_call_to_a_server_waits_for_its_own_answer_and_holds_up_no_other_chat(
    chats, script, tools
):
    echoes = [calling("box__echo", text=word) for word in ("one", "two", "three", "four")]
    replying(script, "".join(echoes), "Other.", "End.")
    chat = chat_with(chats, "box")
    await chat.send("Go")
    await until(lambda: chats.asking.value == {chat.id})
    assert (await ask(chats.new(), "Hi")).text == "Other."
    with pytest.raises(InglenookError, match="Allow or deny it"):
        await chat.send("Well?")

    first = await decide(chat, "once")
    await until(lambda: states(chat)[1] == "asking")
    chat.waiting_call.decide(first.id, "always")
    await decide(chat, "deny")
    await decide(chat, "always")
    await chat.finished()

    assert [(call.state, call.decision, call.result) for call in chat.branch[-1].calls] == [
        ("done", "once", "one"),
        ("denied", "deny", ""),
        ("done", "always", "three"),
        ("done", None, "four"),
    ]
    assert "denied" in script.requests[-1].messages[3].content
    assert chats.asking.value == frozenset()


async def test_stop_cancels_the_running_call_and_continue_runs_nothing_again(
    chats, script, tools, monkeypatch
):
    running = []

    async def hang(*_):
        running.append(asyncio.Future())
        await running[-1]

    monkeypatch.setattr(tools, "call", hang)
    replying(script, calling("python", code="1") + calling("python", code="2"), "Sorry.")
    chat = chat_with(chats, "python")
    await chat.send("Go")
    await until(lambda: running)
    chat.stop()
    assert (chat.branch[-1].state, states(chat)) == ("stopped", ["stopped", "skipped"])
    await chat.finished()
    await chat.continue_reply()
    await chat.finished()
    assert ([each.cancelled() for each in running], chat.branch[-1].text) == ([True], "Sorry.")


async def test_a_tool_that_is_turned_off_during_a_reply_does_not_run_though_always_allowed(
    chats, script, tools
):
    replying(script, calling("box__echo", text="one") + calling("box__echo", text="two"), "End.")
    chat = chat_with(chats, "box")
    await chat.send("Go")
    await until(lambda: "asking" in states(chat))
    chat.state.set_settings(ChatSettings())
    await decide(chat, "always")
    await chat.finished()
    assert states(chat) == ["done", "skipped"]
    assert "turned this tool off" in script.requests[-1].messages[-1].content


async def test_a_call_that_a_kill_cuts_off_is_shown_as_interrupted_and_never_run_again(
    machine, script, monkeypatch, pytestconfig
):
    command = [sys.executable, "-m", "tests.support.call_until_killed"]
    killed = await asyncio.to_thread(
        subprocess.run, command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE, text=True
    )
    assert killed.returncode in (-9, 15)  # The second is how Windows reports it.

    async with open_services(machine) as after:
        await after.library.scan()
        monkeypatch.setattr(after.tools, "call", None)
        again = await after.chats.open_chat(killed.stdout.strip())
        assert (again.branch[-1].state, states(again)) == ("interrupted", ["interrupted"])
        assert again.branch[-1].calls[0].argument_rows == [("text", "zanzibar")]
        assert after.tools.statuses.value == {}
        await again.continue_reply()
        await again.finished()
        assert (again.branch[-1].state, states(again)) == ("complete", ["interrupted"])
        assert "not known" in script.requests[-1].messages[-1].content


async def test_a_call_that_is_cut_short_is_not_run_or_sent_back(chats, script):
    replying(script, calling("python", code="print('x' * 1000000)"), "Hi.")
    chat = chat_with(chats, "python", sampling=Sampling(max_tokens=62))
    assert ((await ask(chat, "Go")).state, states(chat)) == ("length", ["incomplete"])
    await ask(chat, "Hello")
    assert [turn.role for turn in script.requests[-1].messages] == ["user"]


async def test_a_bad_call_gives_the_model_its_problem(chats, script):
    replying(script, calling("python", source="1"), "Oops.")
    [call] = (await ask(chat_with(chats, "python"), "Go")).calls
    assert (call.state, "code" in call.result) == ("failed", True)
    assert script.requests[-1].messages[-1].content == call.result


async def test_rounds_are_bounded(chats, script):
    script.context = 32_768
    replying(script, *(calling("python", nothing=number) for number in range(MOST_ROUNDS + 1)))
    reply = await ask(chat_with(chats, "python"), "Go")
    assert (reply.state, reply.report.out_of_rounds) == ("length", True)
    assert len(reply.calls) == MOST_ROUNDS


async def test_a_model_that_repeats_a_call_is_made_to_answer(chats, script):
    replying(script, *(calling("python", code=code) for code in ("1", "2", "2")), "Two.")
    reply = await ask(chat_with(chats, "python"), "Go")
    assert [request.tool_choice for request in script.requests] == ["auto", "auto", "auto", "none"]
    assert (reply.text, reply.report.made_to_answer) == ("Two.", True)
    assert reply.report.cached_tokens > 0.8 * reply.report.prompt_tokens


@pytest.mark.parametrize(("result", "repeats"), [("At 20:24:0{}.5", True), ("{}0% done", False)])
def test_a_new_time_stamp_does_not_hide_a_repeat_but_progress_may_be_polled(result, repeats):
    steps = tuple(
        CallStep(id=str(n), name="box__ask", source="box", state="done", result=result.format(n))
        for n in range(4)
    )
    reply = Message(id="1", parent=None, role="assistant", steps=steps, created=0)
    assert is_repeating(reply) == repeats


async def test_only_the_first_request_is_made_to_call(chats, script):
    replying(script, calling("python", code="1"), "One.")
    await ask(chat_with(chats, "python", require_call=True), "Go")
    assert [request.tool_choice for request in script.requests] == ["required", "auto"]


async def test_a_long_result_is_cut_to_fit_the_context_and_says_so(chats, script):
    replying(script, calling("python", code="'x' * 50000"), "Long.")
    chat = chat_with(chats, "python")
    reply = await ask(chat, "Go")
    [call] = reply.calls
    assert (reply.text, call.result.count("x") + call.cut) == ("Long.", 50_000)
    assert f"The last {call.cut:,} characters" in as_markdown(await chats.archive(chat.id))


async def test_a_source_that_gives_no_tools_is_reported_and_the_reply_goes_on(chats):
    reply = await ask(chat_with(chats, "gone"), "Hi")
    assert reply.text == "Hello there."
    assert reply.report.tool_problems == ("There is no tool server named gone.",)


async def test_steps_are_searched_exported_and_imported(chats, script, tools):
    replying(script, calling("python", code="'<b>' + 'mar' + 'zipan ```' # quince"), "Sweet.")
    chat = chat_with(chats, "python", "box")
    reply = await ask(chat, "Go")
    for word in ("marzipan", "quince"):
        [found] = await chats.search(word)
        [(start, end)] = found.hits[0].matches
        assert found.hits[0].snippet[start:end] == word

    archive = await chats.archive(chat.id)
    assert "### Ran Python\n\n````python\n'<b>'" in as_markdown(archive)
    assert "````\n<b>marzipan ```\n````" in as_markdown(archive)
    assert "&lt;b&gt;marzipan" in as_html(archive)
    imported = own.read(Fields(json.loads(as_json(archive))))
    assert imported.messages[-1].steps == reply.steps
    assert imported.chat.settings.tools == ("python",)


async def test_the_file_tools_search_and_read_with_sources(chats, script):
    text = "The rent is 875.\fThe deposit is two months.\fPets are welcome."
    file = Attachment(
        document=document_id(text), name="flat/Lease.pdf", characters=len(text), tokens=20, pages=3
    )
    made = [
        calling("search_files", query="deposit"),
        calling("read_file", name="lease.pdf", page=3),
        calling("read_file", name="lease.pdf", page=4),
        calling("read_file", name="/etc/passwd"),
        calling("search_files", query="zebra"),
    ]
    replying(script, "No files.", "".join(made), "Two months.")
    chat = chat_with(chats, "files")
    assert (await ask(chat, "Hi")).report.tools == ()
    chat.files.add(Document(file, text))
    calls = (await ask(chat, "Deposit?")).calls

    assert [call.result for call in calls] == [
        "flat/Lease.pdf, page 2:\nThe deposit is two months.",
        "flat/Lease.pdf, page 3:\nPets are welcome.\n\n[The file ends here.]",
        "flat/Lease.pdf ends at page 3.",
        "No attached file is named /etc/passwd. The files are: flat/Lease.pdf.",
        "No passage matches. Try other words. The files are: flat/Lease.pdf.",
    ]
    assert [[source.page for source in call.sources] for call in calls] == [[2], [3], [], [], []]


def test_characters_that_hide_or_reorder_an_argument_are_spelled_out():
    arguments = json.dumps({"path": "a\u202etxt.exe\r", "force": True, "note": ""})
    call = CallStep(id="1", name="x", arguments=arguments, state="asking")
    assert call.argument_rows == [("path", r"a\u202etxt.exe\r"), ("force", "true"), ("note", '""')]
    assert r"get\u202etxt" in wording.question(
        CallStep(id="1", name="x", tool="get\u202etxt", state="asking")
    )


def test_all_that_unicode_draws_as_nothing_is_spelled_out_but_emoji_and_persian_are_kept():
    everything = "".join(map(chr, range(sys.maxunicode)))
    hidden = regex.findall(r"\p{Default_Ignorable_Code_Point}", everything)
    assert spelled_out("a".join(hidden)).isascii()
    assert spelled_out("é\u200d\u200c\ufe0f") == "é\u200d" + r"\u200c\ufe0f"
    for text in ("\u2764\ufe0f\u200d\U0001f525", "\u0645\u06cc\u200c\u0631\u0648\u0645"):
        assert spelled_out(text) == text
