"""Chats that outrun a sliding window's small cache, on a tiny Gemma 3 at F32."""

import pytest

from inglenook_engine import LoadOptions, Request, Sampling, Turn
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.options import DiskCache
from tests.support.stepping import Stepper
from tests.support.tiny_models import tiny_model

FILE = "".join(f"Line {number} of the log. " for number in range(70))
"""About twice the 768 cells of the small cache."""


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    path = tiny_model(tmp_path_factory.mktemp("tiny") / "tiny.gguf", "gemma3", context=8192)
    return LlamaLoader(path, LoadOptions(context=8192, devices=(), cache_type="f32"))


def greedy(*texts, chat="a"):
    turns = (Turn("assistant" if at % 2 else "user", text) for at, text in enumerate(texts))
    return Request(
        messages=tuple(turns), sampling=Sampling(temperature=0, max_tokens=20), chat=chat
    )


def read_again(engine, loader, request):
    """How many tokens the request reads. Its reply must be that of an engine with no cache."""
    text, started = engine.run(request)
    with Stepper(loader, threads=1) as cold:
        assert text == cold.run(request)[0]
    return started.prompt_tokens - started.cached_tokens


def overwrite_the_small_cache(engine):
    engine.run(greedy(FILE[::-1][:1000], chat="other"))


def test_the_window_layers_get_the_small_cache(loader, caplog):
    caplog.set_level("INFO", "inglenook.llama")
    with Stepper(loader):
        assert "creating SWA KV cache, size = 768 cells" in " ".join(caplog.text.split())


def test_a_next_turn_a_retry_and_edits_resume_from_checkpoints(loader):
    with Stepper(loader, threads=1) as engine:
        first = FILE + "Why?"
        reply, _ = engine.run(greedy(first))
        for request, most in [
            (greedy(first, reply, "And then?"), 40),
            (greedy(first, reply, "And then?"), 8),
            (greedy(first, reply, "But what came before that?"), 80),
            (greedy(FILE + "A quite different question."), 560),
        ]:
            overwrite_the_small_cache(engine)
            assert read_again(engine, loader, request) <= most


def test_a_prompt_that_was_read_ahead_can_be_retried_and_resumed_after_a_restart(loader, tmp_path):
    disk = DiskCache(tmp_path, 10**8)
    with Stepper(loader, disk, threads=1) as engine:
        engine.add(greedy(FILE), prefill_only=True)
        engine.finish()
        reply, _ = engine.run(greedy(FILE))
        overwrite_the_small_cache(engine)
        assert read_again(engine, loader, greedy(FILE)) == 8
        overwrite_the_small_cache(engine)
    with Stepper(loader, disk, threads=1) as engine:
        assert read_again(engine, loader, greedy(FILE, reply, "More.")) < 60


def test_four_chats_that_share_a_prefix_all_stay_resident(loader):
    with Stepper(loader, threads=1) as engine:
        replies = {
            name: engine.run(greedy(FILE, "Yes.", name * 700, chat=name))[0] for name in "abcd"
        }
        for name, reply in replies.items():
            request = greedy(FILE, "Yes.", name * 700, reply, "More.", chat=name)
            started = engine.run(request)[1]
            assert started.prompt_tokens - started.cached_tokens < 40
        assert read_again(engine, loader, request) == 8
