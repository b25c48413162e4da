"""Where a tool server is on: chats, projects and the defaults for new chats.

They know a server by its name. So they must follow a rename, and forget a server that is removed,
or the next one to be given that name would be on in all of them.
"""

from functools import partial
from sqlite3 import Connection

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.chats import Chats
from inglenook.chats.records import ChatSettings
from inglenook.chats.store import changes, chat_rows
from inglenook.projects.projects import Projects
from inglenook.settings import SettingsFile


class Places(Struct, frozen=True):
    chats: set[str]
    projects: list[str]
    by_default: bool


class ToolChoices:
    def __init__(self, settings: SettingsFile, chats: Chats, projects: Projects) -> None:
        self._settings, self._workspace, self._projects = settings, chats.workspace, projects

    async def rename(self, old: str, new: str) -> None:
        if old != new:
            await self.turn_on(new, await self.turn_off(old))

    async def turn_off(self, server: str) -> Places:
        """Turn a server off everywhere. Returns where it was on."""
        await self._workspace.store.save()
        chats = set(await self._workspace.store.read(partial(chat_rows.with_tool, name=server)))
        opened, projects = self._workspace.open.items(), self._projects.stored.value.values()
        places = Places(
            chats | {chat for chat, each in opened if server in each.chat.value.settings.tools},
            [project.id for project in projects if server in project.settings.tools],
            server in self._settings.value.default_tools,
        )
        await self._switch(server, places, on=False)
        return places

    async def turn_on(self, server: str, places: Places) -> None:
        await self._switch(server, places, on=True)

    async def _switch(self, server: str, places: Places, on: bool) -> None:
        def names(tools: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(name for name in tools if name != server) + (server,) * on

        def switched(settings: ChatSettings) -> ChatSettings:
            return replace(settings, tools=names(settings.tools))

        def write(db: Connection) -> None:
            for chat in filter(None, (chat_rows.read_chat(db, each) for each in places.chats)):
                chat_rows.save_chat(db, replace(chat, settings=switched(chat.settings)))
            changes.log(db, places.chats, store.process.name)

        store = self._workspace.store
        if places.by_default:
            self._settings.change(default_tools=names(self._settings.value.default_tools))
            await self._settings.keep_quietly("default_tools")
        store.put(("", "tool server", server), write)
        for project in filter(None, map(self._projects.stored.value.get, places.projects)):
            self._projects.set_settings(project.id, switched(project.settings))
        await store.save()
        for conversation in filter(None, map(self._workspace.open.get, places.chats)):
            conversation.state.change(settings=switched(conversation.chat.value.settings))
