"""The real services over two scripted models, named `first` and `second`."""

import functools
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest

from inglenook.folders import Folders
from inglenook.models.engine_host import EngineHost
from inglenook.models.hardware import Hardware
from inglenook.services import open_services
from inglenook_engine.options import Device
from tests.support.scripted import Script


class ScriptedMachine(EngineHost):
    """`scripts["first"]` says what the model in first.gguf does. See tests/support/scripted.py."""

    def __init__(self):
        self.scripts = defaultdict(Script)
        self.transport = "thread"
        self.hardware = Hardware((Device("CPU", "Scripted CPU", "cpu", 2**35, 2**36),))
        self.recipes = []

    def connect(self, recipe):
        self.recipes.append(recipe)
        script = self.scripts[recipe.path.stem]
        script.sees_images |= recipe.options.projector is not None
        script.context = recipe.options.context or script.context
        return script.connector(self.transport, disk_cache=recipe.disk_cache)

    async def survey(self, settings):
        return self.hardware


@functools.cache
def _model_file():
    from tests.support.tiny_models import tiny_model

    with tempfile.TemporaryDirectory() as folder:
        tiny_model(Path(folder) / "tiny.gguf", "llama")
        return (Path(folder) / "tiny.gguf").read_bytes()


def add_scripted_models(*names):
    """Put files for these models in the library of the current INGLENOOK_HOME."""
    folder = Folders.create().data / "models"
    folder.mkdir(exist_ok=True)
    for name in names or ("first", "second"):
        (folder / f"{name}.gguf").write_bytes(_model_file())


@pytest.fixture
def machine():
    """Open more services on it, as a restart would, with `open_services(machine)`."""
    add_scripted_models()
    return ScriptedMachine()


@pytest.fixture
async def scripted_services(machine):
    async with open_services(machine) as services:
        await services.library.scan()
        yield services
