import asyncio

import pytest

from inglenook.models.engine_host import states_folder
from inglenook.models.hardware import Hardware, graphics_cards, why_idle
from inglenook.settings import ModelSettings, SettingsFile
from inglenook_engine.errors import CrashError, UnavailableError
from inglenook_engine.options import Build, Device, LiveSettings, LoadOptions
from tests.support.scripted import asking
from tests.support.scripted_app import add_scripted_models
from tests.support.waiting import until


@pytest.fixture
def models(scripted_services):
    return scripted_services.models


def loaded(models):
    return sorted(each.name for each in models.status.value)


async def touch(models, name, text="hello", **fields):
    async with models.use(name) as connector:
        return await (await connector.submit(asking(text, **fields))).result()


def room_for(machine, count):
    """Each scripted model takes a gigabyte, which the system still counts as free."""
    machine.hardware = Hardware((Device("CPU", "", "cpu", count * 10**9, 10**10),))
    for name in ("first", "second", "third"):
        machine.scripts[name].memory = {"CPU": 10**9}


async def test_a_model_loads_once_on_first_use_with_progress(models, machine):
    machine.scripts["first"].load_seconds = 0.1
    progress = []

    async def use():
        async with models.use("FIRST", progress.append) as connector:
            return connector

    assert models.ready("first") is None
    one, two = await asyncio.gather(use(), use())
    assert one is two is models.ready("first")
    assert len(machine.scripts["first"].models) == 1
    assert any(0 < fraction < 1 for fraction in progress)


async def test_cancelling_the_wait_calls_the_load_off(models, machine):
    machine.scripts["first"].load_seconds = 1000
    waiting = asyncio.ensure_future(touch(models, "first"))
    await until(lambda: loaded(models))
    waiting.cancel()
    await until(lambda: not loaded(models))
    machine.scripts["first"].load_seconds = 0
    assert (await touch(models, "first")).text == "Hello there."


async def test_the_least_recently_used_idle_model_makes_room(models, machine):
    add_scripted_models("third")
    room_for(machine, 2)
    for name in ("first", "second", "first"):
        await touch(models, name)
    assert loaded(models) == ["first", "second"]
    await touch(models, "third")
    assert loaded(models) == ["first", "third"]


async def test_models_that_do_not_fit_together_take_turns(models, machine):
    room_for(machine, 1)
    async with models.use("first"):
        second = asyncio.ensure_future(touch(models, "second"))
        await until(lambda: models._leaving)
        assert (loaded(models), second.done()) == (["first"], False)
    assert (await second).text == "Hello there."
    assert loaded(models) == ["second"]


async def test_a_model_that_is_always_in_use_still_gives_way(models, machine):
    room_for(machine, 1)
    machine.scripts["first"].token_seconds = 0.002

    async def client():
        while True:
            await touch(models, "first")

    async with asyncio.TaskGroup() as group:
        clients = [group.create_task(client())]
        await until(lambda: machine.scripts["first"].requests)
        await asyncio.sleep(0.01)
        clients.append(group.create_task(client()))
        assert (await asyncio.wait_for(touch(models, "second"), 10)).text == "Hello there."
        for each in clients:
            each.cancel()


async def test_turning_the_disk_cache_off_deletes_it(scripted_services, models):
    await touch(models, "first", "x" * 100)
    await models.eject("first")
    folder = states_folder(scripted_services.folders)
    assert list(folder.iterdir())
    scripted_services.settings.change(disk_cache_gb=0)
    await until(lambda: not folder.exists())


async def test_working_models_split_the_threads(scripted_services, models, machine):
    scripted_services.settings.change(engine=LiveSettings(threads=8))
    first, second = machine.scripts["first"], machine.scripts["second"]
    first.token_seconds = second.token_seconds = 0.01
    async with models.use("first") as one, models.use("second") as two:
        await one.submit(asking("forever"))
        async with await two.submit(asking("forever")):
            await until(lambda: (first.model.threads, second.model.threads) == (4, 4))
        await until(lambda: first.model.threads == 8)


async def test_reading_ahead_yields_to_another_models_reply(models, machine):
    machine.scripts["first"].read_seconds = 1000
    async with models.use("first") as one:
        await one.read_ahead(asking("a draft"))
        await touch(models, "second")
        await until(lambda: not one.status.queue.value.reading_ahead)


async def test_an_idle_model_unloads_in_time_but_not_while_used(scripted_services, models):
    async with models.use("first"):
        scripted_services.settings.change(unload_after_minutes=0.0005)
        await touch(models, "second")
        await until(lambda: loaded(models) == ["first"])
    await until(lambda: not loaded(models))


async def test_ejecting_ends_a_reply_with_the_cause(models, machine):
    machine.scripts["first"].token_seconds = 0.01
    reply = asyncio.ensure_future(touch(models, "first", "forever"))
    await until(lambda: machine.scripts["first"].requests)
    await models.eject("first")
    with pytest.raises(UnavailableError, match="unloaded"):
        await reply
    assert loaded(models) == []


async def test_new_settings_apply_once_the_running_reply_ends(scripted_services, models):
    async with models.use("first"):
        scripted_services.settings.change(
            models={"first": ModelSettings(load=LoadOptions(context=99))}
        )
        following = asyncio.ensure_future(touch(models, "first", "forever"))
        assert (await touch(models, "second")).text == "Hello there."
        assert not following.done()
    reply = await following
    assert reply.prompt_tokens + reply.completion_tokens == 99


@pytest.mark.parametrize("gpu_layers", [0, 9])
async def test_a_crash_waits_for_the_next_message(scripted_services, models, machine, gpu_layers):
    machine.transport, machine.scripts["first"].gpu_layers = "process", gpu_layers
    with pytest.raises(CrashError):
        await touch(models, "first", "crash")
    await until(lambda: not loaded(models))
    assert (loaded(models), models.crashed_on_gpu("first")) == ([], bool(gpu_layers))

    await models.use_cpu("first")
    assert (await touch(models, "first")).text == "Hello there."
    assert [recipe.options.devices for recipe in machine.recipes] == [None, ()]
    stored = SettingsFile(scripted_services.settings.path).value
    assert stored.models["first"].load.devices == ()


async def test_forgetting_a_chat_reaches_unloaded_models_too(scripted_services, models):
    for name in ("first", "second"):
        await touch(models, name, "x" * 100, chat="gone")
    await models.eject("first")
    folder = states_folder(scripted_services.folders)
    assert len(list(folder.iterdir())) == 1
    await models.forget("gone")
    await models.eject("second")
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    ("shipped", "backends", "cards", "words"),
    [
        (("cpu", "rpc"), ("CPU",), ["NVIDIA"], "Install the CUDA toolkit"),
        (("cpu", "rpc"), ("CPU",), ["AMD"], "Install the Vulkan SDK"),
        (("cpu",), ("CPU",), ["NVIDIA"], "CMAKE_ARGS=-DGGML_CUDA=ON"),
        (("cpu",), ("CPU",), ["Intel"], "CMAKE_ARGS=-DGGML_VULKAN=ON"),
        (("cpu", "vulkan"), ("CPU",), [], "libvulkan1"),
        (("cpu", "cuda"), ("CPU", "CUDA"), ["NVIDIA"], "its driver offers no device"),
    ],
)
def test_an_idle_gpu_gets_its_reason_and_remedy(shipped, backends, cards, words):
    assert words in why_idle(Build("", backends, shipped, "", ""), cards)


def test_with_no_gpu_there_is_nothing_to_explain():
    assert why_idle(Build("", ("CPU", "Vulkan"), ("cpu", "vulkan"), "", ""), []) is None


def test_a_card_is_found_on_the_bus_without_its_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for name, kind, maker in [("a", "0x030000", "0x1002"), ("b", "0x020000", "0x8086")]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "class").write_text(f"{kind}\n")
        (tmp_path / name / "vendor").write_text(f"{maker}\n")
    assert [maker for maker in graphics_cards(tmp_path) if maker != "Apple"] == ["AMD"]
