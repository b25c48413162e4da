"""No drafter changes an answer at F32. These run llama.cpp on tiny random-weight files."""

from collections import Counter
from functools import cache, partial

import llama_cpp
import psutil
import pytest
from msgspec.structs import replace

from inglenook_engine import Connector, LoadOptions, Request, Sampling, Turn
from inglenook_engine.batching.model import Chunk, FollowedReply
from inglenook_engine.drafting.costs import DraftCosts
from inglenook_engine.drafting.speculator import Speculator
from inglenook_engine.events import Text
from inglenook_engine.llama import model as llama_model
from inglenook_engine.llama import predictors
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.protocol import Cancel
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.weights import draft_plan
from tests.support.rpc_server import rpc_server
from tests.support.stepping import Stepper
from tests.support.tiny_drafters import tensors, with_assistant, with_mtp, with_small_model
from tests.support.tiny_models import tiny_model

STORY = "The keeper lit the lamp at dusk, and wrote the weather in her book. " * 2
# Flash attention and a 16-bit cache both round, which could tip the near ties of random weights.
EXACT = LoadOptions(context=1024, devices=(), flash_attention=False, cache_type="f32")
CHEAP = DraftCosts(tuple(1 + extra / 100 for extra in range(16)), guess=0.005, snapshot=0.01)
SETUPS = {
    **{
        f"small {name}": partial(with_small_model, architecture=name)
        for name in ("llama", "qwen3moe", "gemma3", "mamba2", "lfm2", "qwen35")
    },
    "own MTP": lambda folder: [with_mtp(folder)],
    "MTP file": lambda folder: [with_mtp(folder, beside=True)],
    "assistant": lambda folder: [with_assistant(folder)],
}


def loader_for(model, *small, options=EXACT):
    return LlamaLoader(model, options, small)


@pytest.fixture(scope="module", params=SETUPS)
def loader(request, tmp_path_factory):
    return loader_for(*SETUPS[request.param](tmp_path_factory.mktemp("drafters")))


@pytest.fixture(autouse=True)
def verified(monkeypatch):
    """Makes drafts look cheap, and counts the predictor's tokens that were right and wrong."""
    monkeypatch.setattr(llama_model, "modelled_costs", lambda *_: CHEAP)
    counts, settle = Counter(), Speculator.settle

    def counting(speculator, item, accepted):
        if item.chunk.outputs > 1 and not speculator._draft.drafter.free:
            counts.update(right=accepted, wrong=accepted < item.chunk.outputs - 1)
        settle(speculator, item, accepted)

    monkeypatch.setattr(Speculator, "settle", counting)
    return counts


def asking(*texts, tokens=60, temperature=0, chat=None):
    turns = (Turn("assistant" if at % 2 else "user", text) for at, text in enumerate(texts))
    sampling = Sampling(temperature=temperature, seed=6, max_tokens=tokens, repeat_penalty=1.1)
    return Request(messages=tuple(turns), sampling=sampling, logprobs=0, chat=chat)


def answer(engine, ticket):
    """The text, and each token's log-probability, which shows any damage to the KV cache."""
    texts = [event for event in engine.events[ticket] if isinstance(event, Text)]
    return engine.text(ticket), [each.logprob for text in texts for each in text.logprobs]


def run(engine, request):
    ticket = engine.add(request)
    engine.finish()
    return answer(engine, ticket)


def undrafted(loader, request):
    return _undrafted(replace(loader, draft_models=None), replace(request, id=""))


@cache
def _undrafted(loader, request):
    with Stepper(loader, threads=1, speculate=False) as engine:
        text, logprobs = run(engine, request)
    assert len(logprobs) == request.sampling.max_tokens
    return text, pytest.approx(logprobs, abs=1e-3)


@pytest.mark.parametrize("temperature", [0, 0.9])
def test_right_and_wrong_drafts_change_no_answer(loader, temperature, verified):
    first = asking(STORY, temperature=temperature)
    with Stepper(loader, threads=1) as engine:
        reply = run(engine, first)
        following = asking(STORY, reply[0], "And then?", temperature=temperature)
        assert reply == undrafted(loader, first)
        assert run(engine, following) == undrafted(loader, following)
        assert engine.engine.info.drafter
    assert verified["right"] > 5
    assert verified["wrong"] > 2


def test_a_request_that_is_sent_again_is_batched_the_same(loader, monkeypatch):
    with Stepper(loader, threads=1) as engine:
        decode, batches = engine.model.decode, []
        monkeypatch.setattr(engine.model, "decode", lambda c: batches.extend(c) or decode(c))
        runs = []
        again = asking(STORY * 3, tokens=40)
        for request in (again, asking("Other", tokens=12), again):
            run(engine, request)
            runs.append([chunk.tokens for chunk in batches if chunk.outputs])
            batches.clear()
    assert runs[0] == runs[2]
    assert max(map(len, runs[0])) > 1


def test_a_neighbour_that_comes_and_goes_changes_no_answer(loader, verified):
    request, neighbour = asking(STORY, tokens=90), asking("Hello", tokens=3)
    with Stepper(loader, threads=1) as engine:
        ticket, others = engine.add(request), []
        while engine.engine.busy:
            wrong = verified["wrong"]
            engine.step()
            if verified["wrong"] > wrong:
                others.append(engine.add(neighbour))
        assert answer(engine, ticket) == undrafted(loader, request)
        assert [answer(engine, each) for each in others] == [undrafted(loader, neighbour)] * len(
            others
        )
    assert len(others) > 1


def test_stop_aborts_drafting_and_leaves_the_next_reply_alone(loader, verified):
    request = asking(STORY)
    with Stepper(loader, threads=1) as engine:
        ticket = engine.add(request)
        while not verified["right"]:
            engine.step()
        engine.engine.interrupts.notice(Cancel(ticket))
        before = verified.copy()
        engine.step(3)
        assert verified == before
        engine.engine.cancel(ticket)
        assert run(engine, request) == undrafted(loader, request)
        assert engine.model.predictor


def test_drafting_goes_on_after_the_context_grows(loader, verified):
    growing = replace(loader, options=replace(EXACT, context=None))
    request = asking(STORY * 3, tokens=100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("inglenook_engine.weights.fit.DEFAULT_CONTEXT", 512)
        with Stepper(growing, threads=1) as engine:
            ticket = engine.add(request)
            while engine.engine.busy and engine.engine.info.allocated_context == 512:
                engine.step()
            before = verified["right"]
            engine.finish()
            assert 0 < before < verified["right"]
            assert answer(engine, ticket) == undrafted(loader, request)


@pytest.fixture(scope="module")
def address():
    with rpc_server() as (address, _):
        yield address


@pytest.mark.parametrize("setup", ["small llama", "own MTP", "MTP file", "assistant"])
async def test_a_drafter_runs_beside_its_model_on_an_rpc_device(setup, tmp_path, address):
    model, *small = SETUPS[setup](tmp_path)
    request, infos, replies = asking(STORY, tokens=24), [], []
    options = replace(EXACT, cache_type="f16", rpc_servers=(address,), devices=("RPC0",))
    for draft_models in (None, small):
        async with Connector.for_file(model, options, draft_models=draft_models) as connector:
            replies.append((await (await connector.submit(request)).result()).text)
            infos.append(await connector.describe())
    assert replies[0] == replies[1]
    assert (bool(infos[1].drafter), infos[1].drafter_notes) == (True, ())
    assert infos[1].memory["RPC0"] > infos[0].memory["RPC0"]


@pytest.mark.parametrize("architecture", ["mamba2", "qwen35"])
def test_a_small_model_keeps_up_with_a_reply_longer_than_its_context(
    architecture, tmp_path, monkeypatch, verified
):
    monkeypatch.setattr(predictors, "DRAFT_CONTEXT", 300)
    loader = loader_for(*with_small_model(tmp_path, architecture))
    request = asking(STORY * 2, tokens=200)
    with Stepper(loader, threads=1) as engine:
        assert run(engine, request) == undrafted(loader, request)
    assert verified["right"] > 40


@pytest.mark.parametrize("architecture", ["llama", "mamba2", "qwen35"])
def test_a_small_model_predicts_as_it_would_with_no_guesses_behind_it(architecture, tmp_path):
    with Stepper(loader_for(*with_small_model(tmp_path, architecture)), threads=1) as engine:
        predictor, tokens = engine.model.predictor, list(b"The keeper")
        predictor.begin(FollowedReply(tokens, len(tokens), 0, False))
        guesses = predictor.predictions()
        right = [next(guesses)[0] for _ in range(4)][:2]
        tokens += [*right, ord("!")]
        after_guessing = next(predictor.predictions())
        predictor.begin(FollowedReply(tokens, len(tokens), 0, False))
        assert after_guessing == pytest.approx(next(predictor.predictions()), abs=1e-4)


@pytest.mark.parametrize("beside", [False, True])
def test_mtp_layers_get_the_hidden_state_that_chose_the_last_token(beside, tmp_path):
    with Stepper(loader_for(with_mtp(tmp_path, beside, echo=True)), threads=1) as engine:
        model, tokens = engine.model, list(b"The keeper")
        sampler = model._samplers.make(asking(""), Sampling(temperature=0), Prompt("", []))
        model.predictor.begin(FollowedReply(tokens, len(tokens), 1, False))
        chunks = [Chunk(0, 0, list(b"Another chat"), 0), Chunk(1, 0, tokens.copy(), 1)]
        for _ in range(8):
            model.decode(chunks)
            model.predictor.observe(chunks)
            tokens.append(sampler.sample(sum(len(chunk.tokens) for chunk in chunks) - 1))
            assert next(model.predictor.predictions())[0] == tokens[-1]
            chunks = [Chunk(1, len(tokens) - 1, tokens[-1:], 1)]
        sampler.close()
    assert len(set(tokens[-8:])) > 3


def test_a_chat_that_shares_a_just_rewound_recurrent_state_gets_the_rewound_one(tmp_path):
    with Stepper(loader_for(with_mtp(tmp_path)), threads=1) as engine:
        model = engine.model
        assert model.capabilities.rollback == draft_plan.ROLLBACK
        for sequence, draft in ((0, b"lxy"), (2, b"l")):
            model.decode([Chunk(sequence, 0, list(b"The "), 0)])
            model.decode([Chunk(sequence, 4, list(draft), len(draft))])
        assert model.rewind(0, 5)
        model.share(0, 1)
        request = asking("")
        logprobs = []
        for sequence in range(3):
            sampler = model.sampler(request, Sampling(temperature=0), Prompt("", []))
            model.decode([Chunk(sequence, 5, list(b"a"), 1)])
            logprobs.append(sampler.logprob(sampler.sample(0), 0).logprob)
            sampler.close()
    assert logprobs == pytest.approx([logprobs[2]] * 3, abs=1e-4)


def test_files_that_cannot_draft_are_named_and_the_next_is_used(tmp_path):
    model, small = with_small_model(tmp_path, "llama")
    (tmp_path / "mtp-cut.gguf").write_bytes(small.read_bytes()[:20_000])
    words = {"tokenizer.ggml.tokens": ["þ", "ÿ", "þÿ", *map(str, range(285))]}
    foreign = tiny_model(tmp_path / "foreign.gguf", layers=1, metadata=words)
    misshapen = tiny_model(tmp_path / "bad.gguf", layers=1, metadata={"llama.block_count": 2})
    with Stepper(loader_for(model, foreign, misshapen, small), threads=1) as engine:
        info = engine.engine.info
    assert info.drafter == "small"
    assert len(info.drafter_notes) == 3
    for note, cause in zip(info.drafter_notes, ("truncated", "vocabulary", "blk.1"), strict=True):
        assert cause in note


def test_mtp_layers_that_fail_to_load_do_not_stop_the_model(tmp_path, monkeypatch):
    path = with_mtp(tmp_path)
    expected = undrafted(loader_for(path), asking(STORY))
    load = llama_cpp.llama_model_load_from_file
    monkeypatch.setattr(
        llama_cpp, "llama_model_load_from_file", lambda *a: None if a[1].load_mtp else load(*a)
    )
    with Stepper(loader_for(path), threads=1) as engine:
        assert run(engine, asking(STORY)) == expected
        assert not engine.engine.info.drafter
        assert "its MTP layers" in engine.engine.info.drafter_notes[0]


def test_a_drafter_that_fails_in_a_reply_is_dropped_and_the_reply_goes_on(tmp_path):
    model, small = with_small_model(tmp_path, "llama")
    tensors(small)["output.weight"][:] = float("nan")
    loader = loader_for(model, small)
    with Stepper(loader, threads=1) as engine:
        with_drafter = engine.engine.info
        assert run(engine, asking(STORY)) == undrafted(loader, asking(STORY))
        info = engine.engine.info
    assert (with_drafter.drafter, info.drafter) == ("small", "")
    assert info.drafter_notes == ("Not drafting with small: its results are not numbers.",)
    assert info.predicted_bytes < with_drafter.predicted_bytes
    assert info.measured_bytes < with_drafter.measured_bytes


def test_a_drafter_gives_way_to_our_other_models(tmp_path):
    with Stepper(loader_for(*with_small_model(tmp_path, "llama")), threads=1) as engine:
        engine.engine.reserve({"CPU": 1000})
        assert engine.engine.info.drafter == "small"
        engine.engine.reserve({"CPU": psutil.virtual_memory().total})
        assert not engine.engine.info.drafter
        assert "other loaded models" in engine.engine.info.drafter_notes[0]
        assert engine.run(asking(STORY, tokens=5))[0]
