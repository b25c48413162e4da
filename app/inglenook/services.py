"""Builds the services that the window and the commands use, and closes them in order."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from inglenook.chats.chats import Chats
from inglenook.chats.kept import Presets, WindowState
from inglenook.faults import receiving_faults
from inglenook.folders import Folders
from inglenook.models.engine_host import EngineHost
from inglenook.models.hub.downloads import Downloads
from inglenook.models.library import Library
from inglenook.models.loaded import LoadedModels
from inglenook.projects.projects import Projects
from inglenook.projects.tool_choices import ToolChoices
from inglenook.server.in_app import InAppServer
from inglenook.settings import SettingsFile
from inglenook.tools.toolbox import Toolbox
from inglenook_engine.status import Watched


@dataclass(frozen=True)
class ModelServices:
    """What the `models`, `tools` and `ask` commands need, which is not the chat history."""

    folders: Folders
    settings: SettingsFile
    library: Library
    downloads: Downloads
    models: LoadedModels
    tools: Toolbox


@dataclass(frozen=True)
class Services(ModelServices):
    chats: Chats
    projects: Projects
    tool_choices: ToolChoices
    presets: Presets
    window_state: WindowState
    server: InAppServer
    faults: Watched[tuple[str, ...]]
    """Every fault that has been worked round and reported, oldest first."""


@asynccontextmanager
async def open_model_services(machine: EngineHost | None = None) -> AsyncIterator[ModelServices]:
    folders = await asyncio.to_thread(Folders.create)
    settings = await asyncio.to_thread(SettingsFile, folders.settings_file)
    library = Library(folders, settings)
    async with AsyncExitStack() as stack:
        downloads = Downloads(folders, settings, library)
        stack.push_async_callback(downloads.close)
        models = LoadedModels(folders, settings, library, machine or EngineHost())
        stack.push_async_callback(models.close)
        tools = await asyncio.to_thread(Toolbox, folders)
        stack.push_async_callback(tools.close)
        yield ModelServices(folders, settings, library, downloads, models, tools)


@asynccontextmanager
async def open_services(machine: EngineHost | None = None) -> AsyncIterator[Services]:
    loop, faults = asyncio.get_running_loop(), Watched[tuple[str, ...]](())

    def add_fault(words: str) -> None:
        loop.call_soon_threadsafe(lambda: faults.set((*faults.value, words)))

    async with AsyncExitStack() as stack:
        stack.enter_context(receiving_faults(add_fault))
        base = await stack.enter_async_context(open_model_services(machine))
        stack.push_async_callback(base.settings.keep)
        chats = Chats(base.folders, base.settings, base.models, base.tools)
        chats.reloads += base.settings.reload, base.tools.servers.reload
        await chats.open()
        stack.push_async_callback(chats.close)
        server = InAppServer(base.settings, base.library, base.models)
        stack.push_async_callback(server.close)
        projects = Projects(chats)
        yield Services(
            **vars(base),
            chats=chats,
            projects=projects,
            tool_choices=ToolChoices(base.settings, chats, projects),
            presets=chats.presets,
            window_state=WindowState(chats.kept),
            server=server,
            faults=faults,
        )
