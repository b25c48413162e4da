"""One message on the screen, with everything that belongs to it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QEnterEvent,
    QGuiApplication,
    QPainter,
    QPaintEvent,
    QPen,
)
from PySide6.QtWidgets import QAbstractButton, QMenu, QWidget

from inglenook.chats.records import Activity, Message, SiblingPosition
from inglenook.ui.documents.sources import Attached, Sources
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.body import Body
from inglenook.ui.transcript.editing import Editing
from inglenook.ui.transcript.folds import Bubble, Reasoning
from inglenook.ui.transcript.footer import Footer
from inglenook.ui.transcript.notices import Cut, Ending, FailureNotice, Waiting

EDGE = 8
"""Room at each side, for the focus ring and for icons to line up with the text."""
SPOKEN_CHARACTERS = 2000
# From the top down, with the room above each.
_PARTS = {
    "cut": 0,
    "files": 0,
    "reasoning": 0,
    "bubble": 4,
    "body": 6,
    "editor": 6,
    "failure": 8,
    "waiting": 6,
    "ending": 4,
    "sources": 8,
    "footer": 4,
}


class Shown(Struct, frozen=True):
    """All that decides how a message looks."""

    message: Message
    place: SiblingPosition
    activity: Activity | None
    last: bool
    busy: bool
    left_out: int
    """How many messages above this one the model no longer sees, if the cut is here."""


class MessageView(QWidget):
    requested = Signal(str, str)
    edited = Signal(str, str)
    opened = Signal(object, QPoint)
    grown = Signal()
    toggled = Signal()
    """The user folded or unfolded a part of it."""

    shown: Shown

    def __init__(self, theme: Theme, shown: Shown, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = theme
        self._parts: dict[str, Any] = {}
        self._hovered = self._focused = False
        self._mine = shown.message.role == "user"
        self._footer: Footer = self._part("footer", Footer, theme, shown.message.role)
        self.body: Body = (
            self._part("bubble", Bubble, theme).body
            if self._mine
            else self._part("body", Body, theme)
        )
        self.body.setAccessibleName(self.tr("Your message") if self._mine else self.tr("Reply"))
        self.setAccessibleName(self.body.accessibleName())
        self.show_message(shown)

    @property
    def in_use(self) -> bool:
        """It holds something of the user's that building it again would lose."""
        bodies = self.findChildren(Body)
        selected = any(body.textCursor().hasSelection() for body in bodies)
        return selected or self._focused or "editor" in self._parts

    def show_message(self, shown: Shown) -> None:
        self.shown = shown
        message, theme = shown.message, self._theme
        writing = message.state == "writing"
        activity = shown.activity or Activity("writing")
        thinking = writing and activity.phase == "thinking" and bool(message.reasoning)
        flowing = writing and activity.phase == "writing" and bool(message.text.strip())
        if cut := self._part("cut", Cut, theme, wanted=shown.left_out > 0):
            cut.show_count(shown.left_out)
        if folded := self._part("reasoning", Reasoning, theme, wanted=bool(message.reasoning)):
            seconds = message.report.thinking_seconds if message.report else None
            folded.show_text(message.reasoning, seconds, thinking=thinking)
        if self._mine:
            self._parts["bubble"].show_text(message.text)
        else:
            self.body.show_text(message.text, writing=flowing)
        if failure := self._part("failure", FailureNotice, wanted=message.state == "failed"):
            failure.show_problem(message.problem, busy=shown.busy)
        silent = writing and not flowing and not thinking
        if waiting := self._part("waiting", Waiting, theme, wanted=silent):
            waiting.show_activity(activity, message.model)
        cut_short = message.state in ("stopped", "length", "interrupted")
        if ending := self._part("ending", Ending, wanted=cut_short):
            ending.show_message(message, can_continue=shown.last and not shown.busy)
        if files := self._part("files", Attached, wanted=bool(message.attachments)):
            files.show_files(message.attachments)
        coverage = message.report.coverage if message.report else None
        # A reply that ended before its first word may not have read all that it was sent.
        answered = bool(message.text or message.reasoning) and not writing
        if sources := self._part("sources", Sources, wanted=bool(coverage) and answered):
            sources.show_coverage(coverage)
        self._show_footer()
        if not writing:
            self.setAccessibleDescription(self.spoken())

    def spoken(self) -> str:
        if problem := self.shown.message.problem:
            return problem.message
        return self.body.document().toPlainText()[:SPOKEN_CHARACTERS]

    def fit(self, width: int) -> int:
        """Lay the parts out for text `width` wide, and return the height of it all."""
        y = 4
        for name, gap in _PARTS.items():
            part = self._parts.get(name)
            if part is None or (part.isHidden() and name != "footer"):
                continue
            outdent = {"footer": 6, "reasoning": 4}.get(name, 0)
            wide = width + outdent
            if hasattr(part, "fit"):
                height = part.fit(wide)
            else:
                height = max(part.heightForWidth(wide), part.minimumSizeHint().height())
            y += gap if height and y > 4 else 0
            part.setGeometry(EDGE - (0 if self._mine else outdent), y, wide, height)
            y += height + (16 if name == "cut" else 0)
        self.resize(width + 2 * EDGE, y + (2 if self._mine else 12))
        return self.height()

    def restyle(self) -> None:
        for body in self.findChildren(Body):
            body.restyle()

    def mark(self, wanted: str, current: int | None, *, reasoning: bool = False) -> QRect | None:
        """Highlight `wanted`, and return where its `current` occurrence is in this widget."""
        text = self._parts["bubble" if self._mine else "body"]
        body, place = self.body, text.mark(wanted, current)
        if place is None and reasoning and (folded := self._parts.get("reasoning")):
            place, body = folded.mark(wanted), folded.body
        if place is None:
            return None
        self.fit(self.width() - 2 * EDGE)
        return QRect(body.mapTo(self, place.topLeft()), place.size())

    def tab_stops(self) -> list[QWidget]:
        stops: list[QWidget] = [*self.findChildren(QAbstractButton)]
        stops += [body for body in self.findChildren(Body) if body.has_links]
        if editor := self._parts.get("editor"):
            stops.append(editor.box)
        stops = [stop for stop in stops if stop.isVisibleTo(self) and stop.isEnabled()]

        def reading_order(stop: QWidget) -> tuple[int, int]:
            corner = stop.mapTo(self, QPoint())
            return corner.y(), corner.x()

        return [self, *sorted(stops, key=reading_order)]

    def set_focused(self, focused: bool) -> None:
        """The keyboard is on this message or on something in it."""
        if focused != self._focused:
            self._focused = focused
            self._show_footer()
        self.update()

    def edit(self) -> None:
        if "editor" not in self._parts:
            confirm = self.tr("Send") if self._mine else self.tr("Save")
            editor = self._part("editor", Editing, self.shown.message.text, confirm)
            editor.confirmed.connect(self._confirm_edit)
            editor.abandoned.connect(self._close_editor)
            self._parts["bubble" if self._mine else "body"].hide()
            self._show_footer()
        self._parts["editor"].box.setFocus()
        self.toggled.emit()

    def _confirm_edit(self, text: str) -> None:
        message = self.shown.message
        # The editor stays until the new version replaces this view, in case it is refused.
        if text == message.text and not self._mine:
            self._close_editor()
        else:
            self.edited.emit(message.id, text)

    def _close_editor(self) -> None:
        self._parts["bubble" if self._mine else "body"].show()
        self.body.setFocus()
        self._part("editor", Editing, wanted=False)
        self._show_footer()
        self.toggled.emit()

    def _part(self, name: str, make: Callable[..., Any], *given: Any, wanted: bool = True) -> Any:
        """Parts exist only while they are needed."""
        part = self._parts.get(name)
        if part is None and wanted:
            part = self._parts[name] = make(*given, self)
            for signal in ("grown", "toggled", "opened"):
                if hasattr(part, signal):
                    getattr(part, signal).connect(getattr(self, signal))
            if hasattr(part, "chosen"):
                part.chosen.connect(self._choose)
            part.show()
            # The transcript leads Tab through one message, so the window's order leaves them out.
            for button in part.findChildren(QAbstractButton):
                button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        elif part is not None and not wanted:
            if part.isAncestorOf(self.focusWidget()):
                self.setFocus()
            part.hide()
            self._parts.pop(name).deleteLater()
        return self._parts.get(name)

    def _show_footer(self) -> None:
        shown = self.shown
        # Its room is kept while it is hidden, so that nothing moves when a reply ends.
        hidden = shown.message.state == "writing" or "editor" in self._parts
        self._footer.setVisible(not hidden)
        if not hidden:
            attended = self._hovered or self._focused
            self._footer.show_message(
                shown.message, shown.place, last=shown.last, busy=shown.busy, attended=attended
            )

    def _choose(self, action: str) -> None:
        if action == "copy":
            self._footer.copy.copy(self.shown.message.text)
        elif action == "edit":
            self.edit()
        elif action == "more":
            button = self._footer.more
            self._menu().popup(button.mapToGlobal(button.rect().bottomLeft()))
        else:
            self.requested.emit(action, self.shown.message.id)

    def _menu(self, *first: tuple[str, str, Callable[[], object]]) -> QMenu:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for icon, words, act in first:
            menu.addAction(self._theme.icon(icon), words, act)
        menu.addSeparator()
        pin = (
            self.tr("Unpin") if self.shown.message.pinned else self.tr("Pin, so it is always sent")
        )
        for action, icon, words in (
            ("retry_with", "arrows-clockwise", self.tr("Retry with another model…")),
            ("fork", "git-fork", self.tr("Fork to a new chat")),
            ("pin", "push-pin", pin),
        ):
            item = menu.addAction(self._theme.icon(icon), words, self._choose_item)
            item.setObjectName(action)
            item.setEnabled(action == "pin" or not self.shown.busy)
        return menu

    def _choose_item(self) -> None:
        self._choose(self.sender().objectName())

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        items: list[tuple[str, str, Callable[[], object]]] = []
        for body in self.findChildren(Body):
            if body.textCursor().hasSelection():
                items.append(("selection", self.tr("Copy selection"), body.copy))
        if link := self.body.anchorAt(self.body.mapFromGlobal(event.globalPos())):
            clipboard = QGuiApplication.clipboard()
            items.append(("link", self.tr("Copy link"), lambda: clipboard.setText(link)))
        items.append(("copy", self.tr("Copy as Markdown"), self._footer.copy.click))
        self._menu(*items).popup(event.globalPos())

    def enterEvent(self, event: QEnterEvent) -> None:
        self._hovered = True
        self._show_footer()

    def leaveEvent(self, event: QEvent) -> None:
        self._hovered = False
        self._show_footer()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.hasFocus() and self.property("ring"):
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(self._theme.colour("accent"), 2))
                painter.drawRoundedRect(self.rect().adjusted(1, 1, -1, -1), 10, 10)
