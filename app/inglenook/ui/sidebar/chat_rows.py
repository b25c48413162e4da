"""The rows of the sidebar's list: projects with their chats, and then the other chats by date."""

import html
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from typing import Any

from msgspec import Struct
from PySide6.QtCore import QAbstractListModel, QDate, QLocale, QModelIndex, QObject, Qt

from inglenook.chats.project import Project
from inglenook.chats.records import ChatSummary
from inglenook.ui.widgets.row_delegate import Index, Role

PAGE = 200
FEW_PROJECTS = 8
FEW_CHATS = 12
"""How many projects, and how many chats of each, show until the user asks for the rest."""
TOP = QModelIndex()
_USABLE = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsDragEnabled


class ProjectRow(Struct, frozen=True):
    id: str
    name: str
    files: int
    unfolded: bool


class ProjectsHeading(Struct, frozen=True):
    """The heading above the projects, with the button that adds one."""


class MoreRow(Struct, frozen=True):
    """Stands for the rest of a project's chats, or with no `project`, the rest of the projects."""

    project: str
    count: int


class NewChatRow(Struct, frozen=True):
    """All that an unfolded project shows while it has no chat."""

    project: str


Row = ChatSummary | ProjectRow | ProjectsHeading | MoreRow | NewChatRow | str


class ChatRows(QAbstractListModel):
    """The Qt model of the chat list. It adds rows a page at a time as the list is scrolled."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []
        self.unfolded: set[str] = set()
        self.drop_target: str | None = None
        """The project over which chats are being dragged."""
        self._chats: Sequence[ChatSummary] = ()
        self._projects: dict[str, Project] = {}
        self._inside: dict[str, list[ChatSummary]] = {}
        """The chats of each project, by its id."""
        self._loose: list[ChatSummary] = []
        self._in_full: set[str] = set()
        self._writing: frozenset[str] = frozenset()
        self._asking: frozenset[str] = frozenset()
        self._taken = PAGE

    def show_chats(self, chats: Sequence[ChatSummary]) -> None:
        self._chats = chats
        inside, loose = defaultdict[str | None, list[ChatSummary]](list), list[ChatSummary]()
        for chat in chats:
            (inside[chat.project] if chat.project in self._projects else loose).append(chat)
        self._inside, self._loose = {str(key): own for key, own in inside.items()}, loose
        self.regroup()

    def show_projects(self, projects: Sequence[Project]) -> None:
        self._projects = {project.id: project for project in projects}
        self.show_chats(self._chats)

    def show_more(self, row: MoreRow) -> None:
        self._in_full.add(row.project)
        self.regroup()

    def fold(self, project: str, unfolded: bool) -> None:
        self.unfolded = self.unfolded | {project} if unfolded else self.unfolded - {project}
        if not unfolded:
            self._in_full.discard(project)
        self.regroup()

    def regroup(self) -> None:
        if (rows := list(self._grouped())) != self.rows:
            self.beginResetModel()
            self.rows = rows
            self.endResetModel()

    def show_writing(self, chats: frozenset[str]) -> None:
        self._writing = chats
        self._redraw(Role.DOT)

    def show_asking(self, chats: frozenset[str]) -> None:
        self._asking = chats
        self._redraw(Role.BADGE)

    def show_drop_target(self, project: str | None) -> None:
        if project != self.drop_target:
            self.drop_target = project
            self._redraw(Role.TARGET)

    def row_at(self, index: Index) -> Row | None:
        return self.rows[index.row()] if index.isValid() else None

    def chat_at(self, index: Index) -> ChatSummary | None:
        return row if isinstance(row := self.row_at(index), ChatSummary) else None

    def project_at(self, index: Index) -> str | None:
        """The project that a row is, or is in."""
        match row := self.row_at(index):
            case ProjectRow():
                return row.id
            case ChatSummary() | MoreRow() | NewChatRow() if row.project in self._projects:
                return row.project
        return None

    def index_of(self, wanted: str | None) -> QModelIndex:
        """The row of the chat or the project with this id."""
        ids = (row.id if isinstance(row, ChatSummary | ProjectRow) else "" for row in self.rows)
        return self.index(next((number for number, each in enumerate(ids) if each == wanted), -1))

    def in_order(self, current: str | None) -> list[str]:
        """The ids of the chats from top to bottom, with those behind "Show more".

        A folded project's chats are left out, unless `current` is one of them.
        """
        chats: list[ChatSummary] = []
        for project in self._projects:
            own = self._inside.get(project, [])
            if project in self.unfolded or any(chat.id == current for chat in own):
                chats += own
        return [chat.id for chat in (*chats, *self._loose)]

    def fetch_all(self) -> None:
        self._taken = max(self._taken, len(self._loose))
        self.fetchMore(TOP)

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def canFetchMore(self, parent: Index) -> bool:
        return self._taken < len(self._loose)

    def fetchMore(self, parent: Index) -> None:
        self._taken += PAGE
        if len(rows := list(self._grouped())) > len(self.rows):
            self.beginInsertRows(TOP, len(self.rows), len(rows) - 1)
            self.rows += rows[len(self.rows) :]
            self.endInsertRows()

    def flags(self, index: Index) -> Qt.ItemFlag:
        heading = isinstance(self.row_at(index), str | ProjectsHeading | None)
        return Qt.ItemFlag.NoItemFlags if heading else _USABLE

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        shown = Qt.ItemDataRole.DisplayRole
        values: dict[int, Any]
        match row := self.rows[index.row()]:
            case ChatSummary():
                return self._chat_data(row, role)
            case ProjectRow():
                return self._project_data(row, role)
            case ProjectsHeading():
                values = {shown: self.tr("Projects"), Role.HEADING: True, Role.BUTTON: "plus"}
            case MoreRow():
                words = self.tr("Show {:,} more").format(row.count)
                values = {shown: words, Role.QUIET: True, Role.INDENT: True}
            case NewChatRow():
                values = {shown: self.tr("Start a chat"), Role.QUIET: True, Role.INDENT: True}
            case _:
                values = {shown: row, Role.HEADING: True}
        return values.get(role)

    def _chat_data(self, chat: ChatSummary, role: int) -> Any:
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return chat.title or self.tr("New chat")
            case Qt.ItemDataRole.ToolTipRole:
                return chat.title and f"<p>{html.escape(chat.title)}</p>"
            case Qt.ItemDataRole.AccessibleDescriptionRole if chat.id in self._asking:
                return self.tr("A tool call waits for your answer")
            case Role.BADGE if chat.id in self._asking:
                return self.tr("Allow?")
            case Qt.ItemDataRole.AccessibleDescriptionRole if chat.id in self._writing:
                return self.tr("Still writing")
            case Role.DETAIL if not chat.title:
                return self.tr("Draft")
            case Role.DETAIL if chat.pinned and chat.project in self._projects:
                return self.tr("Pinned")
            case Role.INDENT:
                return chat.project in self._projects
            case Role.DOT:
                return chat.id in self._writing
            case Role.MENU:
                return True
        return None

    def _project_data(self, project: ProjectRow, role: int) -> Any:
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return project.name
            case Qt.ItemDataRole.ToolTipRole:
                return f"<p>{html.escape(project.name)}</p>"
            case Qt.ItemDataRole.AccessibleDescriptionRole:
                return self.tr("Project, expanded" if project.unfolded else "Project, collapsed")
            case Role.DETAIL if project.files:
                return self.tr("{:,} files" if project.files > 1 else "{} file").format(
                    project.files
                )
            case Role.ICON:
                return "caret-down" if project.unfolded else "caret-right"
            case Role.BADGE if self._hides(project, self._asking):
                return self.tr("Allow?")
            case Role.DOT:
                return self._hides(project, self._writing)
            case Role.TARGET:
                return project.id == self.drop_target
            case Role.MENU:
                return True
        return None

    def _hides(self, project: ProjectRow, chats: frozenset[str]) -> bool:
        """Whether one of these chats is folded away in the project, which then bears its mark."""
        own = self._inside.get(project.id, ()) if chats and not project.unfolded else ()
        return any(chat.id in chats for chat in own)

    def _redraw(self, role: Role) -> None:
        if self.rows:
            self.dataChanged.emit(self.index(0), self.index(len(self.rows) - 1), [role])

    def _grouped(self) -> Iterator[Row]:
        if self._projects:
            yield from self._project_rows()
        today = date.today()
        days = groupby(
            self._loose[: self._taken], lambda c: c.pinned or date.fromtimestamp(c.updated)
        )
        last = None
        for day, chats in days:
            if (heading := self._when(day, today)) != last:
                yield (last := heading)
            yield from chats

    def _project_rows(self) -> Iterator[Row]:
        def used(project: Project) -> float:
            own = self._inside.get(project.id, ())
            return max([project.created, *(chat.updated for chat in own[:FEW_CHATS])])

        yield ProjectsHeading()
        recent = sorted(self._projects.values(), key=used, reverse=True)
        shown = self.unfolded | {project.id for project in self._first("", recent, FEW_PROJECTS)}
        for project in (each for each in self._projects.values() if each.id in shown):
            yield ProjectRow(
                project.id, project.name, len(project.files), project.id in self.unfolded
            )
            if project.id in self.unfolded:
                chats = self._inside.get(project.id, [])
                yield from (first := self._first(project.id, chats, FEW_CHATS))
                if rest := len(chats) - len(first):
                    yield MoreRow(project.id, rest)
                if not chats:
                    yield NewChatRow(project.id)
        if rest := len(self._projects.keys() - shown):
            yield MoreRow("", rest)

    def _first(self, project: str, items: list[Any], few: int) -> list[Any]:
        return items if project in self._in_full or len(items) <= few + 1 else items[:few]

    def _when(self, day: date | bool, today: date) -> str:
        """The heading for a day, or for True, that of the pinned chats."""
        if isinstance(day, bool):
            return self.tr("Pinned")
        match (today - day).days:
            case age if age <= 0:
                return self.tr("Today")
            case 1:
                return self.tr("Yesterday")
            case age if age <= 7:
                return self.tr("Previous 7 days")
            case age if age <= 30:
                return self.tr("Previous 30 days")
        return QLocale().toString(QDate(day.year, day.month, 1), "MMMM yyyy")
