"""Batching, caching and drafting must not change a greedy reply at F32. These run llama.cpp."""

import json
import random
from functools import cache
from pathlib import Path

import llama_cpp
import pytest
from msgspec.structs import replace

from inglenook_engine import LoadOptions, Request, Sampling, Turn
from inglenook_engine.drafting.costs import DraftCosts
from inglenook_engine.drafting.drafter import Guess
from inglenook_engine.drafting.ngrams import NgramDrafter
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.options import DiskCache
from inglenook_engine.protocol import Cancel
from inglenook_engine.text.prompt import PromptRenderer
from tests.support.stepping import Stepper
from tests.support.tiny_models import tiny_model

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/smollm2-135m.json").read_bytes())
KINDS = ["llama", "llama+flash off", "qwen3moe", "gemma3", "mamba2", "lfm2", "qwen35"]
"""Each runs with the default attention, unless it says otherwise."""
STORY = "The keeper lit the lamp at dusk, and wrote the weather in her book. " * 2


def greedy(*texts, tokens=24, chat=None):
    turns = (Turn("assistant" if at % 2 else "user", text) for at, text in enumerate(texts))
    sampling = Sampling(temperature=0, max_tokens=tokens)
    return Request(messages=tuple(turns), sampling=sampling, chat=chat)


@pytest.fixture(scope="module", params=KINDS)
def loader(request, tmp_path_factory):
    architecture, _, flash_off = request.param.partition("+")
    path = tmp_path_factory.mktemp("tiny") / "módel one.gguf"
    tiny_model(path, architecture)
    # Rounding to a 16-bit cache could tip the near ties of random weights.
    flash = False if flash_off else None
    options = LoadOptions(context=1024, devices=(), flash_attention=flash, cache_type="f32")
    return LlamaLoader(path, options)


def stepper(loader, disk=None, **settings):
    return Stepper(loader, disk, threads=1, **settings)


def cold(loader, request):
    """The reply of an engine that has just started, and has no other work."""
    return _cold(loader, replace(request, id=""))


@cache
def _cold(loader, request):
    with stepper(loader, speculate=False) as engine:
        return engine.run(request)[0]


def test_batched_is_the_same_as_alone(loader):
    requests = [greedy(f"{number}. {STORY[: 40 * number]}") for number in range(1, 5)]
    alone = [cold(loader, request) for request in requests]
    with stepper(loader) as engine:
        tickets = []
        for request in requests:
            tickets.append(engine.add(request))
            engine.step(2)
        engine.finish()
        assert [engine.text(ticket) for ticket in tickets] == alone
    assert len(set(alone)) > 1


def test_a_next_turn_a_retry_and_an_edit_are_the_same_as_cold(loader):
    with stepper(loader) as engine:
        reply, _ = engine.run(greedy(STORY))
        following = greedy(STORY, reply, "And then?")
        for request in (following, following, greedy(STORY, reply, "But why?"), greedy(STORY)):
            text, started = engine.run(request)
            assert text == cold(loader, request)
            assert started.cached_tokens > len(STORY)


def test_a_second_chat_reuses_the_shared_text_and_is_the_same_as_cold(loader):
    shared = STORY * 2
    first = replace(greedy(f"{shared}Who lit it, and when?", chat="a"), shared_text=shared)
    second = greedy(f"{shared}And the weather?", chat="b")
    with stepper(loader) as engine:
        engine.run(first)
        text, started = engine.run(second)
    assert (text, started.cached_tokens > len(shared) - 8) == (cold(loader, second), True)


def test_restored_is_the_same_as_fresh(loader, tmp_path):
    disk = DiskCache(tmp_path, 10**8)
    with stepper(loader, disk) as engine:
        reply, _ = engine.run(greedy(STORY))
    following, edited = greedy(STORY, reply, "And then?"), greedy(STORY[:100] + "?")
    with stepper(loader, disk) as engine:
        text, started = engine.run(following)
        assert (text, started.cached_tokens > len(STORY)) == (cold(loader, following), True)
        assert engine.run(edited)[0] == cold(loader, edited)


def test_read_ahead_is_the_same_as_cold(loader):
    with stepper(loader) as engine:
        engine.add(greedy(STORY + "Wht", chat="a"), prefill_only=True)
        engine.finish()
        request = greedy(STORY + "What now?", chat="a")
        text, started = engine.run(request)
        assert (text, started.cached_tokens > len(STORY) - 16) == (cold(loader, request), True)


@pytest.mark.parametrize("temperature", [0, 0.9])
def test_drafts_right_or_wrong_change_nothing(loader, temperature, monkeypatch):
    if temperature:  # Flash attention always rounds to 16 bits, which can tip a random draw.
        loader = replace(loader, options=replace(loader.options, flash_attention=False))
    sampling = Sampling(temperature=temperature, seed=6, max_tokens=60, repeat_penalty=1.1)
    request = Request(messages=(Turn("user", STORY),), sampling=sampling)
    with stepper(loader, speculate=False) as engine:
        ticket = engine.add(request)
        tokens = engine.engine._requests[ticket].tokens
        engine.finish()
        expected = engine.text(ticket)

    rounds = []

    def guesses(drafter):
        at = len(drafter._tokens)
        return (Guess(token, 1.0) for token in [*tokens[at : at + at % 5], 65, 66])

    monkeypatch.setattr(NgramDrafter, "guesses", guesses)
    monkeypatch.setattr(NgramDrafter, "record", lambda _, *counts: rounds.append(counts))
    monkeypatch.setattr("inglenook_engine.llama.model.modelled_costs", lambda *_: DraftCosts())
    with stepper(loader) as engine:
        assert engine.run(request)[0] == expected
    assert any(0 < accepted < drafted for drafted, accepted in rounds)


def test_a_cancel_in_mid_batch_leaves_its_neighbour_and_the_next_reply_alone(loader):
    request, long = greedy(STORY, tokens=40), greedy("x" + STORY * 4)
    with stepper(loader, speculate=False) as engine:
        neighbour = engine.add(request)
        while not engine.text(neighbour):
            engine.step()
        cancelled = engine.add(long)
        engine.engine.interrupts.notice(Cancel(cancelled))
        engine.step()
        engine.engine.cancel(cancelled)
        engine.finish()
        assert engine.text(neighbour) == cold(loader, request)

        alone = engine.add(long)
        engine.engine.interrupts.notice(Cancel(alone))
        engine.step()
        assert len(engine.events[alone]) == 1, "the batch was not aborted"
        engine.engine.cancel(alone)
        assert engine.run(long)[0] == cold(loader, long)


def test_aborts_deep_in_the_graph_change_no_reply(loader):
    requests = [greedy(f"{number}. {STORY}", tokens=12) for number in range(3)]
    choose, nodes_left, aborts = random.Random(0), 0, 0

    @llama_cpp.ggml_abort_callback
    def count_down(_):
        nonlocal nodes_left
        nodes_left -= 1
        return nodes_left == 0

    with stepper(loader) as engine:
        llama_cpp.llama_set_abort_callback(engine.model._context, count_down, None)
        tickets = [engine.add(request) for request in requests]
        for step in range(18):
            nodes_left = choose.randint(1, 60) if step % 3 == 1 else 10**9
            engine.step()
            aborts += nodes_left <= 0
        nodes_left = 10**9
        engine.finish()
        assert [engine.text(ticket) for ticket in tickets] == [cold(loader, r) for r in requests]
    assert aborts > 1


def test_a_full_cache_changes_no_reply(loader, tmp_path):
    requests = [greedy(f"{number}. {STORY}", tokens=180) for number in range(4)]
    with stepper(loader, DiskCache(tmp_path, 10**8)) as engine:
        tickets = [engine.add(request) for request in requests]
        engine.finish()
        assert [engine.text(ticket) for ticket in tickets] == [cold(loader, r) for r in requests]


def test_the_real_model_matches_transformers_alone_batched_and_restored(real_model_f32, tmp_path):
    cases, disk = REFERENCE["cases"], DiskCache(tmp_path, 10**9)
    sampling = Sampling(temperature=0, max_tokens=24)
    requests = [
        Request(messages=tuple(Turn(**turn) for turn in case["messages"]), sampling=sampling)
        for case in cases
    ]
    loader = LlamaLoader(real_model_f32, LoadOptions(context=1024, devices=()))
    with Stepper(loader, disk, replies_at_once=1) as engine:
        renderer = PromptRenderer(engine.model.vocabulary, engine.model.template)
        for request, case in zip(requests, cases, strict=True):
            ticket = engine.add(request)
            tokens = engine.engine._requests[ticket].tokens
            engine.finish()
            assert renderer.build(request, None).text == case["prompt"]
            assert tokens == case["prompt_tokens"] + case["greedy_tokens"]
            assert engine.text(ticket) == case["greedy_text"]
    with Stepper(loader, disk) as engine:
        tickets = [engine.add(request) for request in requests]
        engine.finish()
        assert [engine.text(ticket) for ticket in tickets] == [c["greedy_text"] for c in cases]
        assert engine.events[tickets[0]][0].cached_tokens > 30
