"""The sidebar's list of projects and chats: opening, selecting, folding and dragging them."""

from itertools import groupby

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QMimeData, QPoint, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QDrag,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QEnterEvent,
    QFocusEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
)
from PySide6.QtWidgets import QListView

from inglenook.chats.records import ChatSummary
from inglenook.ui.sidebar.chat_rows import (
    TOP,
    ChatRows,
    MoreRow,
    NewChatRow,
    ProjectRow,
    ProjectsHeading,
    Row,
)
from inglenook.ui.widgets.controls import Label
from inglenook.ui.widgets.row_delegate import RowDelegate
from inglenook.ui.window.shell import Shell, follow

MENU_WIDTH = 36
FOLD_WIDTH = 30
DRAGGED_CHATS = "application/x-inglenook-chats"
_EXTENDING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class ChatList(QListView):
    opened = Signal(str)
    menu_requested = Signal(list, QPoint)
    delete_requested = Signal(list)
    dropped = Signal(list, str)
    """Emitted with the ids of the dragged chats, and that of their new project or ""."""
    project_opened = Signal(str)
    project_menu_requested = Signal(str, QPoint)
    project_delete_requested = Signal(str)
    new_project_requested = Signal()
    new_chat_requested = Signal(str)
    undo_requested = Signal()
    focus_changed = Signal()
    picked_changed = Signal()

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        services = shell.services
        self._window_state = services.window_state
        self._open: str | None = None
        self._before_reset: tuple[str | None, set[str]] = None, set()
        self.chats = ChatRows(self)
        self.chats.unfolded = self._window_state.recall("unfolded", set[str]) or set()
        self.setModel(self.chats)
        self.setItemDelegate(RowDelegate(shell.theme, self))
        self.setAccessibleName(self.tr("Chats"))
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QListView.DragDropMode.DragDrop)
        self.setDropIndicatorShown(False)
        self.setAutoScrollMargin(32)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.chats.modelAboutToBeReset.connect(self._note_cursor)
        self.chats.modelReset.connect(self._restore_cursor)
        self.selectionModel().selectionChanged.connect(self.picked_changed)
        shell.theme.changed.connect(self.doItemsLayout)
        follow(
            self,
            services.projects.stored,
            lambda _: self.chats.show_projects(services.projects.all),
        )
        follow(self, services.chats.all, self.chats.show_chats)
        follow(self, services.chats.writing, self.chats.show_writing)
        follow(self, services.chats.asking, self.chats.show_asking)

    @property
    def picked(self) -> list[ChatSummary]:
        """The selected chats if there are several, and otherwise none."""
        # By ranges, since `selectedIndexes` calls back into the model for each row.
        selection = self.selectionModel().selection()
        spans = sorted(
            (span.top(), span.bottom()) for span in map(selection.at, range(selection.count()))
        )
        rows = (row for top, bottom in spans for row in self.chats.rows[top : bottom + 1])
        chats = [row for row in rows if isinstance(row, ChatSummary)]
        return chats if len(chats) > 1 else []

    @property
    def current(self) -> Row | None:
        return self.chats.row_at(self.currentIndex())

    def mark_open(self, shown: str | None, project: str | None) -> None:
        """Highlight the chat or the project that is showing, and unfold its project."""
        if shown != self._open:
            self._open = shown
            if project:
                self.fold(project, True)
            if not self.picked:
                self.clearSelection()
                self.setCurrentIndex(self.chats.index_of(shown))

    def fold(self, project: str, unfolded: bool) -> None:
        if unfolded != (project in self.chats.unfolded):
            self.chats.fold(project, unfolded)
            self._window_state.remember("unfolded", sorted(self.chats.unfolded))

    def unpick(self) -> None:
        self._select(self._open)

    def corner(self, row: str) -> QPoint:
        """The screen position at which to open a pop-up for this chat or project."""
        return self.viewport().mapToGlobal(self.visualRect(self.chats.index_of(row)).bottomLeft())

    def selectAll(self) -> None:
        self.chats.fetch_all()
        super().selectAll()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        at, picked = event.position().toPoint(), self.picked
        row, at_end = (
            self.chats.row_at(self.indexAt(at)),
            at.x() > self.viewport().width() - MENU_WIDTH,
        )
        left = event.button() == Qt.MouseButton.LeftButton
        if left and at_end and row in picked and not event.modifiers() & _EXTENDING:
            self._offer_menu(row, event.globalPosition().toPoint())
            return
        super().mouseReleaseEvent(event)
        if event.modifiers() & _EXTENDING or self.picked:
            return
        self.unpick()
        if not left:
            return
        if at_end and isinstance(row, ChatSummary | ProjectRow):
            self._offer_menu(row, event.globalPosition().toPoint())
        elif at_end and isinstance(row, ProjectsHeading):
            self.new_project_requested.emit()
        elif isinstance(row, ProjectRow) and (at.x() < FOLD_WIDTH or row.id == self._open):
            self.fold(row.id, not row.unfolded)
        else:
            self._activate(row)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        row = self.chats.row_at(self.indexAt(event.pos())) if by_mouse else self.current
        if isinstance(row, ChatSummary | ProjectRow):
            self._offer_menu(row, event.globalPos() if by_mouse else self.corner(row.id))
        if by_mouse and not self.picked:
            self.unpick()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row, key, project = self.current, event.key(), self.chats.project_at(self.currentIndex())
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._activate(row)
        elif key == Qt.Key.Key_Delete:
            self._delete(row)
        elif project and key in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            if isinstance(row, ProjectRow):
                self.fold(project, key == Qt.Key.Key_Right)
            elif key == Qt.Key.Key_Left:
                self.setCurrentIndex(self.chats.index_of(project))
        elif key == Qt.Key.Key_Escape and self.picked:
            self._select(row.id if isinstance(row, ChatSummary) else self._open)
        elif event.matches(QKeySequence.StandardKey.Undo):
            self.undo_requested.emit()
        else:
            super().keyPressEvent(event)

    def startDrag(self, supported: Qt.DropAction) -> None:
        if chats := self._with_picked(self.current):
            data, drag = QMimeData(), QDrag(self)
            data.setData(DRAGGED_CHATS, "\n".join(chat.id for chat in chats).encode())
            drag.setMimeData(data)
            words = self.tr("{:,} chats").format(len(chats)) if chats[1:] else chats[0].title[:40]
            label = Label(words or self.tr("New chat"))
            label.setMargin(6)
            drag.setPixmap(label.grab())
            drag.setHotSpot(QPoint(-12, -12))
            drag.exec(Qt.DropAction.MoveAction)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(DRAGGED_CHATS))

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        super().dragMoveEvent(event)  # It scrolls the list near its edges.
        self.chats.show_drop_target(self.chats.project_at(self.indexAt(event.position().toPoint())))
        event.accept()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        super().dragLeaveEvent(event)
        self.chats.show_drop_target(None)

    def dropEvent(self, event: QDropEvent) -> None:
        self.dragLeaveEvent(QDragLeaveEvent())
        chats = bytes(event.mimeData().data(DRAGGED_CHATS).data()).decode().split("\n")
        event.accept()
        project = self.chats.project_at(self.indexAt(event.position().toPoint()))
        self.dropped.emit(chats, project or "")

    def enterEvent(self, event: QEnterEvent) -> None:
        # Refresh the date headings, since midnight may have passed. A timer for this would wake an
        # idle app.
        self.chats.regroup()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        if not self.selectionModel().hasSelection():
            self.setCurrentIndex(self.currentIndex())
        self.focus_changed.emit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason and not self.picked:
            self.unpick()
        self.focus_changed.emit()

    def _with_picked(self, row: Row | None) -> list[ChatSummary]:
        """The chats that an action on this row applies to."""
        if row in (picked := self.picked):
            return picked
        return [row] if isinstance(row, ChatSummary) else []

    def _activate(self, row: Row | None) -> None:
        match row:
            case ChatSummary():
                if self.picked:
                    self._select(row.id)
                self.opened.emit(row.id)
            case ProjectRow():
                self.project_opened.emit(row.id)
            case NewChatRow():
                self.new_chat_requested.emit(row.project)
            case MoreRow():
                number = self.chats.rows.index(row)
                self.chats.show_more(row)
                self.setCurrentIndex(self.chats.index(number))

    def _offer_menu(self, row: Row | None, at: QPoint) -> None:
        if isinstance(row, ProjectRow):
            self.project_menu_requested.emit(row.id, at)
        else:
            self.menu_requested.emit(self._with_picked(row), at)

    def _delete(self, row: Row | None) -> None:
        number = self.currentIndex().row()
        if chats := self.picked or self._with_picked(row):
            number = self.chats.rows.index(chats[0])
            self.delete_requested.emit([chat.id for chat in chats])
        elif isinstance(row, ProjectRow):
            self.project_delete_requested.emit(row.id)
        below = (self.chats.index(n) for n in (number, number + 1, number - 1, number - 2))
        self.setCurrentIndex(next(filter(self.chats.chat_at, below), TOP))

    def _note_cursor(self) -> None:
        row = self.current if self.hasFocus() else None
        cursor = row.id if isinstance(row, ChatSummary | ProjectRow) else None
        self._before_reset = cursor, {chat.id for chat in self.picked}

    def _restore_cursor(self) -> None:
        cursor, picked = self._before_reset
        self._select(cursor or self._open)
        selection, number = QItemSelection(), 0
        marks = (isinstance(row, ChatSummary) and row.id in picked for row in self.chats.rows)
        for marked, run in groupby(marks if picked else ()):
            first, number = number, number + len(list(run))
            if marked:
                selection.select(self.chats.index(first), self.chats.index(number - 1))
        if not selection.isEmpty():
            self.selectionModel().select(
                selection, QItemSelectionModel.SelectionFlag.ClearAndSelect
            )
        self.picked_changed.emit()

    def _select(self, row: str | None) -> None:
        """Select one row without scrolling, since the user did not ask to move the list."""
        self.setAutoScroll(False)
        how = QItemSelectionModel.SelectionFlag.ClearAndSelect
        self.clearSelection()
        self.selectionModel().setCurrentIndex(self.chats.index_of(row), how)
        self.setAutoScroll(True)
