import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook_engine import Request, Sampling, Turn
from inglenook_engine.batching.disk_cache import delete_saved_states
from inglenook_engine.batching.model import Capabilities
from inglenook_engine.events import Finished
from inglenook_engine.options import DiskCache
from inglenook_engine.protocol import Cancel
from tests.support.scripted import Script, asking
from tests.support.stepping import Stepper


def chat(*texts, system="", name=None):
    turns = [Turn("system", system)] if system else []
    turns += [Turn("assistant" if at % 2 else "user", text) for at, text in enumerate(texts)]
    return Request(messages=tuple(turns), chat=name)


def model(context=8192, **capabilities):
    return Script(
        context=context,
        capabilities=Capabilities(max_sequences=8, max_batch=512, max_outputs=16, **capabilities),
    )


def unread(engine, request):
    started = engine.run(request)[1]
    return started.prompt_tokens - started.cached_tokens


@pytest.fixture
def disk(tmp_path):
    return DiskCache(tmp_path / "states", 10**6)


FIRST = chat("a" * 500, name="a")
NEXT = chat("a" * 500, "Hello there.", "more", name="a")
NEW_IN_NEXT = 4 + len("\nuser\nmore\nassistant\n")
"""The tokens that NEXT adds after the first reply: four control tokens, and their text."""


@pytest.mark.parametrize(
    "capabilities", [{}, {"idle_slows_attention": True}, {"memory": "recurrent"}], ids=str
)
def test_the_next_turn_reads_only_what_is_new_even_after_other_chats(capabilities, disk):
    with Stepper(model(**capabilities), disk) as engine:
        engine.run(FIRST)
        for letter in "bcdef":
            engine.run(chat(letter * 300, name=letter))
        assert unread(engine, NEXT) == NEW_IN_NEXT


def test_where_idle_chats_would_slow_attention_they_leave_the_cache(disk):
    with Stepper(model(idle_slows_attention=True), disk) as engine:
        engine.run(FIRST)
        engine.run(chat("b" * 50, name="b"))
        assert sum(map(len, engine.model.cells.values())) < 100


def test_branches_and_system_prompts_share_their_prefix():
    with Stepper(model(context=1500)) as engine:
        system = "s" * 1000
        engine.run(chat("first question", system=system, name="a"))
        assert unread(engine, chat("second question", system=system, name="b")) < 40
        assert unread(engine, chat("edited question", system=system, name="a")) < 40
        assert unread(engine, chat("first question", system=system, name="a")) == 1


def test_requests_that_come_together_read_their_common_prompt_once(script):
    with Stepper(script) as engine:
        for _ in range(3):
            engine.add(chat("x" * 2000))
        engine.finish()
    assert script.model.tokens_read < 2300


def test_a_model_that_cannot_rewind_retries_from_a_checkpoint():
    with Stepper(model(memory="recurrent")) as engine:
        engine.run(FIRST)
        for typed in range(20, 400, 40):
            engine.add(chat("a" * 500, "Hello there.", "b" * typed, name="a"), prefill_only=True)
            engine.finish()
        assert unread(engine, FIRST) == 8


def test_a_model_that_cannot_rewind_learns_a_shared_system_prompt():
    with Stepper(model(memory="recurrent")) as engine:
        read = [unread(engine, chat(n * 50, system="s" * 800, name=n)) for n in "abc"]
        assert (read[1] > 800, read[2] < 100) == (True, True)


def test_a_model_that_cannot_rewind_keeps_most_of_an_aborted_read():
    with Stepper(model(memory="recurrent")) as engine:
        long = chat("a" * 4000, name="a")
        ticket = engine.add(long)
        engine.step(4)
        read = engine.model.tokens_read
        engine.engine.interrupts.notice(Cancel(ticket))
        engine.step()
        engine.engine.cancel(ticket)
        assert (engine.model.aborts, engine.run(long)[1].cached_tokens) == (1, read)


@pytest.mark.parametrize("memory", ["window", "recurrent"])
def test_an_unsent_draft_does_not_spoil_the_saved_state(memory, disk):
    with Stepper(model(memory=memory), disk) as engine:
        engine.run(FIRST)
        engine.add(chat("a" * 500, "Hello there.", "never sent " * 9, name="a"), prefill_only=True)
        engine.finish()
    with Stepper(model(memory=memory), disk) as engine:
        assert engine.run(NEXT)[1].cached_tokens > 500


def test_a_chat_too_large_for_the_disk_stays_resident(tmp_path):
    with Stepper(model(idle_slows_attention=True), DiskCache(tmp_path, 100)) as engine:
        engine.run(FIRST)
        engine.run(chat("b" * 50, name="b"))
        assert unread(engine, NEXT) == NEW_IN_NEXT


def test_reading_ahead_leaves_send_little_to_read(script):
    with Stepper(script) as engine:
        for draft in ("a" * 300, "a" * 200 + "typo", "a" * 495):
            engine.add(chat(draft, name="a"), prefill_only=True)
            engine.finish()
        assert script.requests == []
        assert unread(engine, FIRST) < 20
        assert sum(map(bool, script.model.cells.values())) == 1


@pytest.mark.parametrize("idle_slows_attention", [False, True])
def test_an_edit_after_reading_ahead_leaves_the_old_branch_cached(idle_slows_attention, disk):
    old = "Hi", "Hello there.", "b" * 1000
    with Stepper(model(idle_slows_attention=idle_slows_attention), disk) as engine:
        engine.run(chat(*old, name="a"))
        engine.add(chat(*old, "Hello there.", "a draft", name="a"), prefill_only=True)
        engine.finish()
        engine.run(chat("Hi", "Hello there.", "edited", name="a"))
        assert unread(engine, chat(*old, "Hello there.", "more", name="a")) <= NEW_IN_NEXT


def test_a_saved_chat_with_no_room_still_shares_a_running_chats_prefix(disk):
    system = "s" * 1000
    with Stepper(model(context=2000, idle_slows_attention=True), disk) as engine:
        engine.run(chat("a" * 200, system=system, name="a"))
        engine.add(chat("forever", system=system, name="b"))
        engine.step(5)
        ticket = engine.add(chat("a" * 200, "Hello there.", "more", system=system, name="a"))
        engine.step(40)
        assert engine.events[ticket][0].cached_tokens >= 1000
        assert engine.text(ticket) == "Hello there."


def test_reading_ahead_waits_while_a_reply_is_written(script):
    with Stepper(script, speculate=False) as engine:
        engine.add(chat("a" * 5000, name="a"), prefill_only=True)
        engine.step()
        engine.add(asking("forever"))
        engine.step(20)
        assert script.model.tokens_read < 200


@pytest.mark.parametrize(
    ("memory", "read_again"), [("plain", 0), ("window", 20), ("recurrent", 20)]
)
def test_a_chat_resumes_after_a_restart(memory, read_again, disk):
    with Stepper(model(memory=memory), disk) as engine:
        engine.run(FIRST)
    with Stepper(model(memory=memory), disk) as engine:
        assert unread(engine, NEXT) == NEW_IN_NEXT + read_again
    assert len(list(disk.folder.iterdir())) == 1


def test_another_models_state_is_not_used(disk):
    with Stepper(model(state_key="one"), disk) as engine:
        engine.run(FIRST)
    with Stepper(model(state_key="other"), disk) as engine:
        assert engine.run(NEXT)[1].cached_tokens == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:30],
        lambda data: data[:-10],
        lambda data: data[:-10] + bytes([data[-10] ^ 1]) + data[-9:],
        lambda data: b"\xff" * len(data),
    ],
)
def test_a_damaged_entry_costs_only_a_re_read(damage, disk):
    with Stepper(model(), disk) as engine:
        engine.run(FIRST)
    (path,) = disk.folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    with Stepper(model(), disk) as engine:
        text, started = engine.run(NEXT)
        assert (text, started.cached_tokens) == ("Hello there.", 0)


def test_a_cache_that_cannot_be_written_fails_nothing(tmp_path):
    (tmp_path / "file").touch()
    with Stepper(
        model(idle_slows_attention=True), DiskCache(tmp_path / "file" / "states", 10**6)
    ) as engine:
        assert [engine.run(chat(letter * 99))[0] for letter in "aba"] == ["Hello there."] * 3


def test_the_oldest_entries_go_to_keep_under_the_cap(tmp_path):
    disk = DiskCache(tmp_path, 8000)
    for letter in "abcde":
        with Stepper(model(), disk) as engine:
            engine.run(chat(letter * 500))
    assert 3000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 8000
    with Stepper(model(), disk) as engine:
        assert unread(engine, chat("e" * 500)) == 1
        assert unread(engine, chat("a" * 500)) > 500


def test_forgetting_a_chat_leaves_nothing_of_it(disk):
    with Stepper(model(), disk) as engine:
        engine.run(FIRST)
        engine.run(chat("b" * 500, name="b"))
    with Stepper(model(), disk) as engine:
        engine.run(NEXT)
        engine.engine.forget("a")
        assert not any(engine.model.cells.values())
    assert len(list(disk.folder.iterdir())) == 1
    delete_saved_states(disk.folder, "b")
    assert not list(disk.folder.iterdir())


@settings(max_examples=60)
@given(
    capabilities=st.sampled_from(
        [{}, {"idle_slows_attention": True}, {"memory": "window"}, {"memory": "recurrent"}]
    ),
    moves=st.lists(
        st.tuples(
            st.sampled_from(["ask", "ask", "ahead", "cancel", "forget"]),
            st.lists(st.sampled_from(["a" * 40, "b" * 40, "c"]), min_size=1, max_size=5),
            st.sampled_from(["x", "y", None]),
            st.integers(0, 20),
        ),
        max_size=25,
    ),
)
def test_a_reply_always_comes_from_exactly_its_own_tokens(capabilities, moves, tmp_path_factory):
    """The scripted sampler fails its request if the sequence holds anything else."""
    disk = DiskCache(tmp_path_factory.mktemp("states"), 10**6)
    with Stepper(model(context=300, **capabilities), disk, replies_at_once=8) as engine:
        tickets = []
        for move, parts, name, steps in moves:
            if move == "cancel":
                engine.engine.cancel(max(tickets, default=0))
            elif move == "forget":
                engine.engine.forget("x")
            else:
                request = asking("forever" + "".join(parts), Sampling(max_tokens=40), chat=name)
                tickets.append(engine.add(request, prefill_only=move == "ahead"))
            engine.step(steps)
        engine.finish()
        for ticket in tickets:
            assert isinstance(engine.events[ticket][-1], Finished), engine.events[ticket][-1]
