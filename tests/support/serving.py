"""Our own server on a free port of loopback, over scripted models."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from inglenook.folders import Folders
from inglenook.models.library import Library
from inglenook.models.loaded import LoadedModels
from inglenook.server.core.recent import RecentRequests
from inglenook.server.core.served_models import ServedModels
from inglenook.server.listening import listening
from inglenook.settings import ModelSettings, ServerSettings, SettingsFile
from inglenook_engine.connector import Connector
from inglenook_engine.options import LoadOptions
from inglenook_engine.status import QueueDepth
from inglenook_engine.transports.remote import RemoteServer
from tests.support.scripted_app import ScriptedMachine, add_scripted_models

PLAIN = {"trust_env": False, "verify": False, "timeout": 60}
"""For a client of plain HTTP on loopback, which needs no proxy and need read no certificates."""


@dataclass
class Served:
    address: str
    machine: ScriptedMachine
    settings: SettingsFile
    models: LoadedModels
    recent: RecentRequests

    @property
    def script(self):
        return self.machine.scripts["first"]

    @property
    def status(self):
        return self.models.connectors()["first"].status

    @property
    def idle(self):
        busy = any(model.busy for model in self.models.status.value)
        return not busy and self.status.queue.value == QueueDepth()


@asynccontextmanager
async def serving(script=None, key=None, fallback=None, **where):
    add_scripted_models()
    machine, folders = ScriptedMachine(), Folders.create()
    settings = SettingsFile(folders.data / "served.json")
    if script:
        machine.scripts["first"] = script
        settings.change(models={"first": ModelSettings(load=LoadOptions(context=script.context))})
    library = Library(folders, settings)
    models = LoadedModels(folders, settings, library, machine)
    try:
        offered = ServedModels(settings, library, models, fallback=lambda: fallback)
        async with listening(offered, ServerSettings(port=0, **where), key) as address:
            yield Served(address, machine, settings, models, offered.recent)
    finally:
        await models.close()


def remote_connector(address, model="first", key=None):
    return Connector(partial(RemoteServer, address, model, lambda: key))
