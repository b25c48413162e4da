import os

import pytest

from inglenook_engine import Connector, Sampling
from inglenook_engine.errors import UnavailableError
from tests.support.scripted import Script, asking
from tests.support.tiny_models import tiny_model
from tests.support.waiting import until


def copy_over(path, renamed=False):
    other = path.with_name("other")
    other.write_bytes(path.read_bytes())
    other.replace(path) if renamed else path.write_bytes(other.read_bytes())
    os.utime(path, (1, 1))


@pytest.mark.parametrize("renamed", [False, True], ids=["in place", "renamed"])
async def test_a_model_is_loaded_again_once_its_file_is_replaced(
    scripted_services, machine, home, renamed
):
    loads = []
    for replaced in (False, False, True, False):
        if replaced:
            copy_over(home / "models" / "first.gguf", renamed)
        async with scripted_services.models.use("first"):
            loads.append(len(machine.scripts["first"].models))
    assert loads == [1, 1, 2, 2]


async def test_the_engine_refuses_to_compute_with_a_file_that_changed_under_it(tmp_path):
    path, request = tiny_model(tmp_path / "tiny.gguf"), asking("Hi", Sampling(max_tokens=1))
    async with Connector.for_file(path, helper_process=True) as connector:
        await (await connector.submit(request)).result()
        os.utime(path, (1, 1))
        with pytest.raises(UnavailableError, match="changed while the model was loaded"):
            await (await connector.submit(request)).result()


async def test_a_reply_ends_when_its_file_changes_under_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "scripted.gguf").touch()
    async with Script().connector() as connector:
        generation = await connector.submit(asking("forever"))
        await until(lambda: generation.started)
        os.utime(path, (1, 1))
        with pytest.raises(UnavailableError, match="changed while the model was loaded"):
            await generation.result()
