"""Builds the services that the window and the commands use, and closes them in order."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from inglenook.chats.chats import Chats
from inglenook.chats.kept import Presets, WindowState
from inglenook.folders import Folders
from inglenook.models.engine_host import EngineHost
from inglenook.models.hub.downloads import Downloads
from inglenook.models.library import Library
from inglenook.models.loaded import LoadedModels
from inglenook.server.in_app import InAppServer
from inglenook.settings import SettingsFile


@dataclass(frozen=True)
class Services:
    folders: Folders
    settings: SettingsFile
    library: Library
    downloads: Downloads
    models: LoadedModels
    chats: Chats
    presets: Presets
    window_state: WindowState
    server: InAppServer


@asynccontextmanager
async def open_services(machine: EngineHost | None = None) -> AsyncIterator[Services]:
    folders = await asyncio.to_thread(Folders.create)
    settings = await asyncio.to_thread(SettingsFile, folders.data / "settings.json")
    library = Library(folders, settings)
    async with AsyncExitStack() as stack:
        downloads = Downloads(folders, settings, library)
        stack.push_async_callback(downloads.close)
        models = LoadedModels(folders, settings, library, machine or EngineHost())
        stack.push_async_callback(models.close)
        chats = Chats(folders, settings, models)
        await chats.open()
        stack.push_async_callback(chats.close)
        server = InAppServer(settings, library, models)
        stack.push_async_callback(server.close)
        presets, window_state = Presets(chats.kept), WindowState(chats.kept)
        yield Services(
            folders, settings, library, downloads, models, chats, presets, window_state, server
        )
