"""A model on the CPU changes between flash attention and plain attention, and loses nothing."""

import json
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import llama_cpp
import pytest
from msgspec.structs import replace

from inglenook_engine import LoadOptions, Request, Sampling, Turn, UnavailableError
from inglenook_engine.batching import attention
from inglenook_engine.batching.model import Piece
from inglenook_engine.llama.layout import for_attention
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.messages import Submit
from inglenook_engine.options import DiskCache
from inglenook_engine.requests import Priority
from tests.support import tiny_models
from tests.support.stepping import Stepper
from tests.support.tiny_models import tiny_model

CASES = json.loads((Path(__file__).parents[2] / "reference/smollm2-135m.json").read_bytes())


def loader(path, **options):
    return LlamaLoader(path, LoadOptions(context=2048, devices=(), **options), saves_states=True)


def asking(text, tokens):
    return Request(
        messages=(Turn("user", text),), sampling=Sampling(temperature=0, max_tokens=tokens)
    )


def watch_changes(model):
    changes, change = [], model.use_flash
    model.use_flash = lambda flash: changes.append(flash) or change(flash)
    return changes


@pytest.fixture
def tiny(tmp_path):
    return tiny_model(tmp_path / "tiny.gguf")


def qwen3vl(s):
    """Its positions have several dimensions."""
    layer = tiny_models.attention(s, normed=True) | tiny_models.feed_forward(s)
    return {"rope.dimension_sections": [8, 4, 4, 0]}, [layer] * s.layers


def gemma2(s):
    """It has a second cache for a sliding window, of which its header says nothing."""
    norms = {"post_attention_norm": (s.width,), "post_ffw_norm": (s.width,)}
    return {}, [tiny_models.attention(s) | tiny_models.feed_forward(s) | norms] * s.layers


@pytest.fixture(autouse=True)
def rarer_architectures(monkeypatch):
    for make in (qwen3vl, gemma2):
        monkeypatch.setitem(tiny_models.ARCHITECTURES, make.__name__, make)


@pytest.mark.parametrize("architecture", ["llama", "qwen3moe", "deepseek2", "qwen3vl"])
def test_sequences_come_through_a_change_and_back_byte_for_byte(tmp_path, architecture):
    with closing(loader(tiny_model(tmp_path / "m.gguf", architecture))(lambda _: True)) as model:
        model.set_threads(1)
        model.decode([Piece(0, 0, range(40, 90), 0), Piece(3, 0, range(70, 77), 0)])
        before = model.save(0), model.save(3)
        assert model.use_flash(True)
        assert model.save(0) != before[0]
        model.rewind(3, 0)
        assert model.restore(3, before[1])
        assert not model.use_flash(False)
        assert (model.save(0), model.save(3)) == before
        assert llama_cpp.llama_n_threads(model._context.pointer) == 1


def test_a_state_of_another_shape_is_not_rewritten(tiny):
    with closing(loader(tiny)(lambda _: True)) as model:
        model.decode([Piece(0, 0, range(40, 90), 0)])
        state = model.save(0)
    assert for_attention(state, False) is state
    for other in (state[:-2], state + state, state[:20], bytearray(b"\xff" * 99)):
        assert for_attention(other, True) is None


def test_the_attention_follows_the_work(tiny, tmp_path):
    def flash_after(*requests):
        for request in requests:
            engine.add(request)
        engine.finish()
        return engine.model._context.flash

    with Stepper(loader(tiny), DiskCache(tmp_path, 10**9), threads=1, speculate=False) as engine:
        assert not flash_after(asking("Short.", 8))
        assert flash_after(asking("a" * 600, 8))
        assert not flash_after(asking("a" * 1800, 50))
        assert not flash_after(asking("Short again.", 50))
        assert flash_after(asking("Short, and for longer.", 50))
        assert not flash_after(asking("a" * 1800, 50))
        assert flash_after(asking("One.", 50), asking("Two.", 50))


def test_work_that_would_not_repay_a_change_makes_none(tiny, tmp_path):
    with Stepper(loader(tiny), DiskCache(tmp_path, 10**9), threads=1, speculate=False) as engine:
        changes = watch_changes(engine.model)
        engine.run(replace(asking("t" * 900, 1), priority=Priority.BACKGROUND))
        engine.add(asking("r" * 200, 1), ahead=True)
        engine.finish()
        assert changes == []
        for letter in "abc":
            engine.run(asking(letter * 600, 40))
    assert changes == [True]


def test_pastes_are_read_ahead_with_flash_attention_and_typing_does_not_undo_it(tiny, tmp_path):
    with Stepper(loader(tiny), DiskCache(tmp_path, 10**9), threads=1) as engine:
        changes, draft = watch_changes(engine.model), ""
        for more in ("a" * 300, "b" * 1300, " More.", "c" * 300, " More."):
            draft += more
            engine.add(asking(draft, 1), ahead=True)
            engine.finish()
            assert changes == [True]
        assert engine.run(asking(draft, 8))[1].cached_tokens > len(draft)
    assert changes == [True, False]


def test_reading_ahead_that_has_given_way_does_not_fight_over_the_attention(tiny, tmp_path):
    with Stepper(loader(tiny), DiskCache(tmp_path, 10**9), threads=1) as engine:
        engine.run(asking("a" * 1600, 1))
        changes = watch_changes(engine.model)
        engine.add(replace(asking("b" * 1000, 1), chat="left"), ahead=True)
        engine.engine.admit()
        engine.run(asking("a" * 1600 + " More.", 1))
        engine.finish()
    assert changes == [False]


def test_reading_ahead_starts_no_change_while_a_request_is_on_its_way(tiny, tmp_path):
    with Stepper(loader(tiny), DiskCache(tmp_path, 10**9), threads=1) as engine:
        engine.add(replace(asking("a" * 600, 1), chat="left"), ahead=True)
        engine.engine.interrupts.notice(Submit(99, asking("Hello.", 1), 0.0))
        engine.step()
        assert not engine.model._context.flash


def test_send_in_the_middle_of_a_read_finishes_it_with_flash_attention(tiny, tmp_path):
    with Stepper(loader(tiny), DiskCache(tmp_path, 10**9), threads=1) as engine:
        engine.add(asking("a" * 1600, 1), ahead=True)
        engine.finish()
        engine.run(asking("a" * 1800, 1))
        assert engine.model._context.flash


def test_a_deep_chat_comes_back_to_plain_attention_before_it_is_fetched(tiny, tmp_path):
    with Stepper(loader(tiny), DiskCache(tmp_path, 10**9), threads=1) as engine:
        engine.run(asking("a" * 1600, 1))
        engine.run(asking("Another chat.", 1))
        changes = watch_changes(engine.model)
        assert engine.run(asking("a" * 1600 + " More.", 1))[1].cached_tokens > 1600
    assert changes == [False]


def test_a_chat_that_has_ended_does_not_hold_up_a_change(tiny, tmp_path):
    with Stepper(loader(tiny), DiskCache(tmp_path, 10**9), threads=1, speculate=False) as engine:
        engine.add(asking("a" * 800, 2))
        engine.add(asking("b" * 1000, 150))
        engine.finish()
        assert not engine.model._context.flash


def test_a_change_with_no_memory_for_the_chats_is_called_off(tiny, monkeypatch):
    with closing(loader(tiny)(lambda _: True)) as model:
        model.decode([Piece(0, 0, range(40, 90), 0)])
        monkeypatch.setattr(model, "save", Mock(side_effect=MemoryError))
        assert not model.use_flash(True)
        assert model.decode([Piece(0, 50, [66], 1)]) == "done"


@pytest.mark.parametrize("chosen", [False, True])
def test_a_users_choice_is_kept(tiny, chosen):
    with Stepper(loader(tiny, flash_attention=chosen), threads=1) as engine:
        engine.run(asking("a" * 600, 1))
        assert engine.model._context.flash is chosen


def test_sequences_that_fit_only_by_sharing_stay_as_they_are(tiny):
    with closing(loader(tiny)(lambda _: True)) as model:
        model.set_threads(1)
        model.decode([Piece(0, 0, [65] * 500, 0)])
        for sequence in range(1, 5):
            model.share(0, sequence)
        assert not model.use_flash(True)
        assert model.decode([Piece(4, 500, [66], 1)]) == "done"


def test_a_model_with_two_caches_keeps_one_kind_of_attention(tmp_path):
    with Stepper(loader(tiny_model(tmp_path / "m.gguf", "gemma2")), threads=1) as engine:
        engine.run(asking("a" * 600, 1))
        assert not engine.model._context.flash


def test_a_change_that_fails_costs_no_reply_and_is_not_tried_again(tiny, monkeypatch):
    requests = asking("Short.", 90), asking("a" * 1500, 8)
    with Stepper(loader(tiny, flash_attention=False), threads=1) as engine:
        expected = [engine.run(request)[0] for request in requests]
    asked, make = [], llama_cpp.llama_init_from_model

    def plain_only(weights, parameters):
        asked.append(parameters.flash_attn_type)
        return None if parameters.flash_attn_type else make(weights, parameters)

    monkeypatch.setattr(llama_cpp, "llama_init_from_model", plain_only)
    with Stepper(loader(tiny), threads=1) as engine:
        assert [engine.run(request)[0] for request in requests] == expected
    assert asked == [0, 1, 0]


def test_a_context_that_cannot_be_made_again_is_an_error_and_no_crash(tiny, monkeypatch):
    with closing(loader(tiny)(lambda _: True)) as model:
        monkeypatch.setattr(llama_cpp, "llama_init_from_model", lambda *_: None)
        with pytest.raises(UnavailableError, match="turn flash attention on"):
            model.use_flash(True)


def test_the_real_model_matches_transformers_through_changes_in_mid_reply(
    real_model_f32, tmp_path, monkeypatch
):
    monkeypatch.setattr(attention, "LONG", 16)
    monkeypatch.setattr(attention, "DEEP", 16)
    monkeypatch.setattr(attention, "PATIENCE", 4)
    with Stepper(loader(real_model_f32), DiskCache(tmp_path, 10**9)) as engine:
        changes = watch_changes(engine.model)
        for case in CASES["cases"][:2]:
            turns = tuple(Turn(**turn) for turn in case["messages"])
            request = Request(messages=turns, sampling=Sampling(temperature=0, max_tokens=24))
            assert engine.run(request)[0] == case["greedy_text"]
    assert changes[:2] == [True, False]
