"""Chats and their files, with a model whose context grows."""

import pytest

from inglenook.documents.formats import from_text
from inglenook.models.hardware import Hardware
from inglenook.models.memory_budget import fits_beside
from inglenook_engine.options import Device, LoadOptions, ModelInfo
from tests.engine.weights.test_fit import CPU, DENSE, GB, gpu
from tests.support.tiny_models import tiny_model
from tests.support.waiting import until

REPORT = from_text("The lamp was lit at dusk. " * 600, "report.txt", lines=True)
"""About 16,000 of the scripted model's tokens."""


@pytest.fixture(autouse=True)
def growing(script):
    script.first_context, script.context = 8192, 65_536


async def say(chat, text):
    await chat.send(text)
    await chat.finished()
    assert chat.branch[-1].problem is None
    return chat.branch[-1].report


async def test_a_chat_is_not_cut_while_the_context_can_grow(chats, script):
    chat = chats.new()
    for letter in "abcd":
        report = await say(chat, letter * 4000)
    assert (report.messages_left_out, report.cached_tokens > 12_000) == (0, True)
    assert (await chat.next_prompt.usage()).context == 65_536
    assert script.model.info.allocated_context == 16_384


async def test_when_a_growth_fails_the_chat_is_cut_and_still_answered(chats, script):
    script.growth_fails = True
    chat = chats.new()
    await say(chat, "a" * 5000)
    report = await say(chat, "b" * 5000)
    assert (report.context, report.messages_summarised) == (8192, 2)


@pytest.mark.parametrize(("gpu_layers", "way"), [(0, "keywords"), (5, "whole"), (9, "whole")])
async def test_a_long_file_goes_in_whole_only_where_it_is_read_quickly(
    chats, script, gpu_layers, way
):
    script.gpu_layers = gpu_layers
    chat = chats.new()
    chat.files.add(REPORT)
    assert (await say(chat, "When was the lamp lit?")).coverage.way == way


async def test_a_file_that_is_asked_for_whole_goes_in_whole_on_a_cpu_and_stays(chats):
    chat = chats.new()
    chat.files.add(REPORT)
    chat.read_all.set(True)
    first, second = await say(chat, "Sum it up."), await say(chat, "Why?")
    assert (first.coverage.way, second.coverage.way) == ("whole", "whole")
    assert second.cached_tokens >= first.prompt_tokens


async def test_each_model_is_told_what_the_others_hold(scripted_services, machine):
    models, first, second = (
        scripted_services.models,
        *map(machine.scripts.__getitem__, ("first", "second")),
    )
    first.memory, second.memory = {"CPU": 1}, {"CPU": 2}
    async with models.use("first"), models.use("second"):
        await until(lambda: (first.model.others, second.model.others) == ({"CPU": 2}, {"CPU": 1}))
    await models.eject("second")
    await until(lambda: not first.model.others)


async def test_an_idle_model_gives_way_to_a_chat_that_needs_its_memory(
    scripted_services, chats, script
):
    models, script.context = scripted_services.models, 8192
    async with models.use("second"):
        pass
    chat = chats.new()
    await say(chat, "Hi")
    assert models.ready("second")
    chat.files.add(from_text("The lamp was lit at dusk. " * 1000, "long.txt", lines=True))
    await say(chat, "When?")
    assert not models.ready("second")


def test_a_second_model_does_not_fit_a_gpu_whose_driver_hides_the_first():
    def fits(held):
        other = ModelInfo(path=None, context=1, trained_context=1, layers=1, memory={"CUDA0": held})
        return fits_beside(DENSE, LoadOptions(), [CPU, gpu(12)], [other])

    assert (fits(3 * GB), fits(9 * GB)) == (True, False)


@pytest.mark.parametrize(("free", "reach"), [(2**35, 65_536), (2**30 + 25 * 10**6, 12_288)])
async def test_an_unloaded_models_reach_comes_from_its_header_and_the_memory(
    scripted_services, machine, free, reach
):

    machine.hardware = Hardware((Device("CPU", "", "cpu", free, 2**36),))
    tiny_model(scripted_services.folders.data / "models" / "long.gguf", context=65_536)
    await scripted_services.library.scan()
    model = await scripted_services.library.find("long")
    assert (await scripted_services.models.expected.of(model)).context == reach
