"""All of the user's projects: making, changing and deleting them."""

import time
import uuid
from collections.abc import Iterable
from functools import partial
from typing import Any

from msgspec.structs import replace

from inglenook.chats.chats import Chats
from inglenook.chats.project import Project
from inglenook.chats.records import ChatSettings
from inglenook.chats.store import project_rows
from inglenook.chats.store.store import UNSCRUBBED
from inglenook.clean_text import one_line
from inglenook.projects.files import ProjectFiles
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import check_message_size


class Projects:
    def __init__(self, chats: Chats) -> None:
        self._chats, self._workspace = chats, chats.workspace
        self.stored = self._workspace.projects
        """Every project by its id, those in the trash included."""
        self._files: dict[str, ProjectFiles] = {}

    @property
    def all(self) -> list[Project]:
        """The projects outside the trash, by name."""
        live = (each for each in self.stored.value.values() if each.trashed is None)
        return sorted(live, key=lambda each: (each.name.casefold(), each.created))

    @property
    def trashed(self) -> list[Project]:
        """The projects in the trash, from the one that was deleted last."""
        gone = (each for each in self.stored.value.values() if each.trashed is not None)
        return sorted(gone, key=lambda each: -(each.trashed or 0))

    def get(self, project: str | None) -> Project | None:
        """The project with this id, unless it is in the trash."""
        return self._workspace.project(project)

    def named(self, name: str) -> Project:
        """The project with this name, in any letter case. Raises if there is none."""
        if found := self._with_name(name):
            return found
        names = ", ".join(each.name for each in self.all[:20])
        there = f"The projects are: {names}." if names else "Make one in the window."
        raise InglenookError(f"There is no project named “{one_line(name)}”. {there}")

    def create(self, name: str) -> Project:
        """A new project, which starts from the defaults for new chats."""
        project = Project(
            id=uuid.uuid4().hex,
            name=self._free_name(name),
            created=time.time(),
            settings=self._chats.defaults,
        )
        self._put(project)
        return project

    def rename(self, project: str, name: str) -> None:
        self._change(project, name=self._free_name(name, project))

    def set_model(self, project: str, model: str | None) -> None:
        self._change(project, model=model)

    def set_settings(self, project: str, settings: ChatSettings) -> None:
        check_message_size(settings.system_prompt)
        self._change(project, settings=settings.checked())

    def files(self, project: str) -> ProjectFiles:
        if project not in self._files:
            change = partial(self._change, project)
            self._files[project] = ProjectFiles(self._workspace, project, change)
        return self._files[project]

    def chats_in(self, project: str) -> list[str]:
        """The ids of its chats outside the trash, archived ones included."""
        listed = (*self._chats.all.value, *self._chats.archived.value)
        return [chat.id for chat in listed if chat.project == project]

    def trash(self, project: str, chats: Iterable[str] = ()) -> None:
        """Move a project to the trash, with these of its chats. The others stay, and `restore`
        puts them back in it."""
        self.files(project).cancel()
        now = time.time()  # The same time is what shows that the chats went with the project.
        self._chats.trash(*chats, when=now)
        self._change(project, trashed=now)

    def restore(self, project: str) -> None:
        """Take a project out of the trash, with the chats that were deleted with it.

        It is numbered if another has its name by now.
        """
        if (old := self.stored.value.get(project)) and old.trashed is not None:
            name = project_rows.name_apart(old.name, (each.name for each in self.all))
            self._change(project, trashed=None, name=name)
            inside = (chat for chat in self._chats.trashed.value if chat.project == project)
            self._chats.restore(*(chat.id for chat in inside if chat.trashed == old.trashed))

    async def delete(self, projects: Iterable[str]) -> None:
        """Delete projects and their files for good. Their chats stay."""
        gone = set(projects)
        self.stored.set({key: each for key, each in self.stored.value.items() if key not in gone})
        for project in gone:
            self._files.pop(project, None)
            delete = partial(project_rows.delete, project=project)
            self._workspace.store.put(("", "project", project), delete)
        self._chats.kept.set(UNSCRUBBED, True)
        await self._workspace.scrub()

    def _with_name(self, name: str) -> Project | None:
        wanted = one_line(name).casefold()
        return next((each for each in self.all if each.name.casefold() == wanted), None)

    def _free_name(self, name: str, project: str | None = None) -> str:
        if not (name := one_line(name)):
            raise InglenookError("The project has no name. Give it one.")
        if (other := self._with_name(name)) and other.id != project:
            raise InglenookError("Another project has that name. Choose another.")
        return name

    def _change(self, project: str, **values: Any) -> None:
        if old := self.stored.value.get(project):
            self._put(replace(old, **values))

    def _put(self, project: Project) -> None:
        if project != self.stored.value.get(project.id):
            save = partial(project_rows.save, project=project)
            self._workspace.store.put(("", "project", project.id), save)
            self.stored.set(self.stored.value | {project.id: project})
