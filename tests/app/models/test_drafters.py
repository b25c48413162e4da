"""The app finds a draft model by itself, shows it, and survives one that crashes the engine."""

import subprocess
import sys

import pytest

from inglenook.models.drafters import DRAFTER_CRASHED
from inglenook.models.engine_host import EngineHost
from inglenook.models.notes import drafting_notes
from inglenook.services import open_services
from inglenook_engine import Sampling
from inglenook_engine.options import LiveSettings
from tests.support.scripted import asking
from tests.support.tiny_drafters import with_mtp
from tests.support.tiny_models import tiny_model

ABORTS = {"llama.expert_count": 1, "llama.expert_used_count": 2}
"""llama.cpp asserts that a model uses no more experts than it has."""


@pytest.fixture
def folder(home):
    (folder := home / "models").mkdir(parents=True, exist_ok=True)
    tiny_model(folder / "large.gguf", layers=24)
    return folder


async def notes_after_a_reply(services, name="large"):
    async with services.models.use(name) as connector:
        reply = await (await connector.submit(asking("Hi", Sampling(max_tokens=8)))).result()
        assert len(reply.text) == 8
        return drafting_notes(services.models.status.value[0])


async def test_the_smallest_chat_model_of_the_family_is_chosen(folder):
    tiny_model(folder / "small.gguf", layers=2)
    tiny_model(folder / "medium.gguf", layers=3)
    tiny_model(folder / "other family.gguf", "gemma3", layers=1)
    tiny_model(folder / "base.gguf", layers=1, metadata={"tokenizer.chat_template": ""})
    tiny_model(folder / "other words.gguf", layers=1, vocabulary=600)
    async with open_services(EngineHost()) as services:
        assert await notes_after_a_reply(services) == ("Speculative decoding with small.",)


async def test_mtp_layers_come_before_a_small_model(folder):
    with_mtp(folder, beside=True)
    tiny_model(folder / "small.gguf", layers=1, width=8, inner=8)
    async with open_services(EngineHost()) as services:
        assert await notes_after_a_reply(services) == ("Speculative decoding with mtp-large.",)


async def test_nothing_is_loaded_for_drafting_when_it_is_switched_off(machine, folder):
    tiny_model(folder / "small.gguf", layers=2)
    async with open_services(machine) as services:
        for speculate in (False, True):
            services.settings.change(engine=LiveSettings(speculate=speculate))
            async with services.models.use("large"):
                await services.models.eject("large")
    assert [each.draft_models for each in machine.recipes] == [None, (folder / "small.gguf",)]


async def test_a_draft_model_that_crashes_the_engine_costs_only_the_speed_up(folder):
    tiny_model(folder / "small.gguf", layers=2, metadata=ABORTS)
    async with open_services(EngineHost()) as services:
        assert await notes_after_a_reply(services) == (DRAFTER_CRASHED,)


def test_ask_survives_such_a_draft_model_too(folder):
    tiny_model(folder / "small.gguf", layers=2, metadata=ABORTS)
    command = [sys.executable, "-m", "inglenook", "ask", "Hi", "--model=large", "--max-tokens=8"]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert (done.returncode, DRAFTER_CRASHED in done.stderr) == (0, True)
    assert done.stdout.strip()
