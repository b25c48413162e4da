import shutil

import pytest

from inglenook.models import receipts
from inglenook.models.library import STARTER
from inglenook.services import open_services
from inglenook.ui.window.actions import Command
from tests.support.model_files import gguf_bytes, put
from tests.support.waiting import until

STARTER_REPO = "HuggingFaceTB/SmolLM2-360M-Instruct"


@pytest.fixture(autouse=True)
def no_models(launch, home):
    shutil.rmtree(home / "models")


async def test_the_starter_alone_gets_a_hint_that_asks_the_hub_only_on_a_click(launch, home, hub):
    hub.repos["ggml-org/gemma-4-E2B-it-GGUF"] = {"gemma-Q4_0.gguf": gguf_bytes()}
    receipts.write(put(home / "models/starter.gguf"), receipts.Receipt(STARTER_REPO))
    async with launch() as user:
        hint = user.pane.welcome.hint
        await until(hint.isVisible)
        assert hub.requests == []
        hint.click()
        assert user.window.pages.current is Command.MODELS
        cards = user.window.pages.currentWidget().get_models.choices
        await until(lambda: cards.cards)
        next(iter(cards.cards.values())).button.click()
        await until(hint.isHidden)


async def test_a_starter_left_half_fetched_is_offered_to_resume(launch, machine, hub):
    hub.repos[STARTER_REPO] = {"starter-Q8_0.gguf": gguf_bytes(values=50_000)}
    hub.faults = ["stall"]
    async with open_services(machine) as services:
        key = services.downloads.start(STARTER)
        await until(lambda: services.downloads.get(key).done)
    async with launch() as user:
        resume = user.pane.welcome.offer.progress.button
        await until(resume.isVisible)
        assert resume.text() == "Resume"
        assert user.pane.welcome.hint.isHidden()
        resume.click()
        await until(user.pane.welcome.hint.isVisible)
