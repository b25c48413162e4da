"""Flash attention is chosen once, when a model loads."""

import pytest

from inglenook_engine import LoadOptions, Sampling
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.options import DiskCache
from tests.support.scripted import asking
from tests.support.stepping import Stepper
from tests.support.tiny_models import tiny_model

FIRST, SECOND = (asking(letter * 300, Sampling(max_tokens=2), chat=letter) for letter in "ab")


@pytest.fixture
def engine_with(tmp_path):
    path, disk = tiny_model(tmp_path / "tiny.gguf"), DiskCache(tmp_path / "states", 10**8)

    def make(**options):
        return Stepper(LlamaLoader(path, LoadOptions(devices=(), **options)), disk, threads=1)

    return make


@pytest.mark.parametrize(("choice", "used"), [(None, True), (True, True), (False, False)])
def test_flash_attention_is_on_unless_the_user_turns_it_off(engine_with, choice, used, caplog):
    caplog.set_level("INFO", "inglenook.llama")
    with engine_with(flash_attention=choice):
        log = " ".join(caplog.text.split())
    assert ("flash_attn = enabled" in log or "Flash Attention enabled" in log) == used


def test_idle_chats_stay_in_memory_at_the_defaults(engine_with):
    with engine_with() as engine:
        engine.run(FIRST)
        engine.run(SECOND)
        resident = [len(slot.tokens) > 300 for slot in engine.engine._cache._slots]
    assert resident.count(True) == 2


def test_a_chat_saved_with_the_other_attention_is_read_again(engine_with):
    with engine_with(flash_attention=False) as engine:
        engine.run(FIRST)
    with engine_with() as engine:
        assert engine.run(FIRST)[1].cached_tokens == 0
    with engine_with(flash_attention=False) as engine:
        assert engine.run(FIRST)[1].cached_tokens > 300
