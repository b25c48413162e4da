"""The view of one message: a view for each step, with notices and a footer around them."""

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QEnterEvent, QKeyEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QMenu, QWidget

from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import ReasoningStep, Step, TextStep
from inglenook.ui.calls.approval_card import ApprovalCard
from inglenook.ui.calls.step_view import CallView
from inglenook.ui.images.message_parts import AttachedImages, ReplyImages
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.actions import MessageAction, action_for
from inglenook.ui.transcript.clipboard import copy_message
from inglenook.ui.transcript.cut_notice import CutNotice, NoSummaryNotice
from inglenook.ui.transcript.find import StepMatch
from inglenook.ui.transcript.footer import MessageFooter
from inglenook.ui.transcript.message_editor import MessageEditor
from inglenook.ui.transcript.message_menu import MessageMenu, link_at
from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.transcript.notices import (
    CutShortNotice,
    FailureNotice,
    MissingToolsNotice,
    ProgressNotice,
    UnseenImagesNotice,
)
from inglenook.ui.transcript.parts import MessageDisplay, MessagePart, OptionalPart
from inglenook.ui.transcript.sources import AttachedFiles, SourceList
from inglenook.ui.transcript.speech import spoken
from inglenook.ui.transcript.steps import AnswerView, ReasoningView, StepView
from inglenook.ui.transcript.user_text import UserTextView
from inglenook.ui.window.actions import pop_up

EDGE = 8
"""The margin at each side, which holds the focus ring and the parts that are outdented."""
STEP_VIEWS: dict[type[Step], type[StepView]] = {
    TextStep: AnswerView,
    ReasoningStep: ReasoningView,
    CallStep: CallView,
}
ABOVE_STEPS: tuple[type[OptionalPart], ...] = (
    CutNotice,
    AttachedFiles,
    AttachedImages,
    MissingToolsNotice,
    UnseenImagesNotice,
)
BELOW_STEPS: tuple[type[OptionalPart], ...] = (
    ReplyImages,
    FailureNotice,
    ProgressNotice,
    CutShortNotice,
    NoSummaryNotice,
    SourceList,
    ApprovalCard,
)


class MessageView(QWidget):
    """The signals mean the same as those of `MessagePart` and `Transcript`."""

    requested = Signal(str, str)
    edited = Signal(str, str, object)
    editing = Signal(str, object)
    opened = Signal(object, QPoint)
    decided = Signal(str, str)
    grown = Signal()
    toggled = Signal()
    menu_opening = Signal(QMenu)
    """Emitted with a context menu that is being filled, to which the selection's items belong."""

    display: MessageDisplay

    def __init__(self, theme: Theme, display: MessageDisplay, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = theme
        self._steps: list[StepView] = []
        self._optional: dict[type[OptionalPart], OptionalPart] = {}
        self._editor: MessageEditor | None = None
        self._hovered = self._focused = False
        self._mine = display.message.role == "user"
        self._footer = MessageFooter(theme, display.message.role, self)
        self._footer.acted.connect(self.act)
        self._footer.menu_button.clicked.connect(self._open_menu)
        self._add(self._footer)
        self.setAccessibleName(self.tr("Your message") if self._mine else self.tr("Reply"))
        self.show_message(display)

    @property
    def texts(self) -> list[MessageText]:
        """The text widgets of the steps, in order, and of an approval. A folded step has none."""
        parts = (*self._steps, *self._optional.values())
        texts = (text for view in parts for text in view.findChildren(MessageText))
        return [text for text in texts if not text.isHidden()]

    @property
    def is_drawn(self) -> bool:
        """False while a long text is still being drawn in slices."""
        return all(text.is_drawn for text in self.texts)

    @property
    def in_use(self) -> bool:
        """Whether it has the focus or an open editor, which rebuilding would lose."""
        return self._focused or self._editor is not None

    def show_message(self, display: MessageDisplay) -> None:
        self.display = display
        self._show_steps()
        self._show_optional()
        self._show_footer()
        self._show_send_key()
        if display.message.state != "writing":
            self.setAccessibleDescription(self.spoken())

    def spoken(self) -> str:
        """What a screen reader says for the message: its problem, or its text without Markdown."""
        texts = (text for view in self._text_steps() for text in view.findChildren(MessageText))
        return spoken(self.display.message, (row for text in texts for row in text.writer.rows))

    def fit(self, width: int) -> int:
        """Stack the parts for text that is `width` wide, and return the total height."""
        parts: list[MessagePart | None] = [
            *map(self._optional.get, ABOVE_STEPS),
            *self._steps,
            self._editor,
            *map(self._optional.get, BELOW_STEPS),
            self._footer,
        ]
        y = top = 4
        for part in parts:
            # A hidden footer keeps its space, so that nothing moves when a reply ends.
            if part is None or (part.isHidden() and part is not self._footer):
                continue
            height = part.fit(width + part.OUTDENT)
            y += part.GAP_ABOVE if height and y > top else 0
            left = EDGE if self._mine else EDGE - part.OUTDENT
            part.setGeometry(left, y, width + part.OUTDENT, height)
            y += height + part.GAP_BELOW
        self.resize(width + 2 * EDGE, y + (2 if self._mine else 12))
        return self.height()

    def mark(self, wanted: str, current: StepMatch | None = None) -> QRect | None:
        """Highlight `wanted` in every step, and return where the `current` match is."""
        found = None
        for index, view in enumerate(self._steps):
            occurrence = current.occurrence if current and current.step == index else None
            if place := view.mark(wanted, occurrence):
                found = view, place
        if found is None:
            return None
        # Marking can fold or unfold a step, which moves the steps below it.
        self.fit(self.width() - 2 * EDGE)
        return found[1].translated(found[0].pos())

    def tab_stops(self) -> list[QWidget]:
        stops: list[QWidget] = [*self.findChildren(QAbstractButton)]
        stops += [text for text in self.texts if text.takes_keys]
        if self._editor:
            stops.append(self._editor.box)
        stops = [stop for stop in stops if stop.isVisibleTo(self) and stop.isEnabled()]

        def reading_order(stop: QWidget) -> tuple[int, int]:
            corner = stop.mapTo(self, QPoint())
            return corner.y(), corner.x()

        return [self, *sorted(stops, key=reading_order)]

    def set_focused(self, focused: bool) -> None:
        """Record whether the keyboard focus is on this message or on a widget inside it."""
        if focused != self._focused:
            self._focused = focused
            self._show_footer()
        self.update()

    def act(self, action: MessageAction) -> None:
        if isinstance(action.does, str):
            self._choose(action.does)
        else:
            action.does(self)

    def copy(self) -> None:
        copy_message(self.display.message)
        self._footer.copy.show_copied()

    def edit(self) -> None:
        """Replace the text steps with one editor that holds all of their text."""
        (self._editor or self.open_editor(self.display.message.text)).box.setFocus()
        self.toggled.emit()

    def open_editor(self, text: str) -> MessageEditor:
        """Show the editor with `text` in it, and leave the focus where it is."""
        confirm = self.tr("Send") if self._mine else self.tr("Save")
        self._editor = MessageEditor(self._theme, text, confirm, self)
        self._editor.show_files(self.display.message.attachments)
        self._editor.file_removed.connect(self._show_edited_files)
        self._show_send_key()
        self._add(self._editor)
        self._editor.box.textChanged.connect(self._report_edit)
        self._editor.confirmed.connect(self._confirm_edit)
        self._editor.abandoned.connect(self._close_editor)
        for view in self._text_steps():
            view.hide()
        self._show_optional()
        self._show_footer()
        return self._editor

    def _show_send_key(self) -> None:
        if self._editor:
            note = self.tr("The old version is kept.")
            self._editor.show_send_key(self.display.enter_sends, note)

    def _report_edit(self) -> None:
        self.editing.emit(
            self.display.message.id, self._editor.box.text() if self._editor else None
        )

    def _confirm_edit(self, text: str) -> None:
        message = self.display.message
        # The editor stays open until the new version replaces this view, so that the text is not
        # lost if the edit is refused.
        removed = self._editor.removed if self._editor else []
        if text == message.text and not (self._mine or removed):
            self._close_editor()
        else:
            self.edited.emit(message.id, text, removed)

    def _close_editor(self) -> None:
        for view in self._steps:
            view.show()
        if self._editor:
            self._remove(self._editor)
            self._editor = None
        self._report_edit()
        self._show_optional()
        self._show_footer()
        self.toggled.emit()

    def _text_steps(self) -> list[StepView]:
        pairs = zip(self.display.message.steps, self._steps, strict=True)
        return [view for step, view in pairs if isinstance(step, TextStep)]

    def _view_class(self, step: Step) -> type[StepView]:
        return UserTextView if self._mine and isinstance(step, TextStep) else STEP_VIEWS[type(step)]

    def _show_steps(self) -> None:
        """Keep one view for each step. Views are reused, so selections and folds survive."""
        steps, views = self.display.message.steps, self._steps
        kinds = [self._view_class(step) for step in steps]
        while [type(view) for view in views] != kinds[: len(views)]:
            self._remove(views.pop())
        for kind in kinds[len(views) :]:
            views.append(kind(self._theme, self))
            self._add(views[-1])
        for step, view in zip(steps, views, strict=True):
            view.show_step(step, streaming=view is views[-1] and self.display.streaming)

    def _show_optional(self) -> None:
        display = self.display
        if self._editor:  # It lists the files itself. The images that are kept still show.
            images = tuple(file for file in self._editor.files if file.is_image)
            display = replace(display, message=replace(display.message, attachments=images))
        for kind in (*ABOVE_STEPS, *BELOW_STEPS):
            if kind.is_needed(display):
                if kind not in self._optional:
                    self._optional[kind] = kind(self._theme, self)
                    self._add(self._optional[kind])
                self._optional[kind].show_message(display)
            elif kind in self._optional:
                self._remove(self._optional.pop(kind))

    def _show_edited_files(self) -> None:
        self._show_optional()
        self.toggled.emit()

    def _add(self, part: MessagePart) -> None:
        part.grown.connect(self.grown)
        part.toggled.connect(self.toggled)
        part.opened.connect(self.opened)
        part.decided.connect(self.decided)
        part.chosen.connect(self._choose)
        part.show()
        # `Transcript` moves the focus through `tab_stops`, so Qt's tab order must skip buttons.
        for button in part.findChildren(QAbstractButton):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def _remove(self, part: MessagePart) -> None:
        if part.isAncestorOf(self.focusWidget()):
            self.setFocus()
        part.hide()
        part.deleteLater()

    def _show_footer(self) -> None:
        hidden = self.display.message.state == "writing" or self._editor is not None
        self._footer.setVisible(not hidden)
        if not hidden:
            self._footer.show_message(self.display, active=self._hovered or self._focused)

    def _choose(self, action: str) -> None:
        self.requested.emit(action, self.display.message.id)

    def _open_menu(self) -> None:
        menu = MessageMenu(self._theme, self)
        menu.add_message_items(self.display, ("menu",), self.act)
        pop_up(menu, self._footer.menu_button)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        action = action_for(event, self.display) if self._editor is None else None
        # A key that comes up from a control or a text inside was meant for that.
        if not (action and self.hasFocus()) or (action.deletes and not self._is_chosen_by_keys):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():
            self.act(action)

    @property
    def _is_chosen_by_keys(self) -> bool:
        """The focus ring shows, and no text is selected, for which Shift+Delete would mean Cut."""
        selected = any(text.textCursor().hasSelection() for text in self.texts)
        return bool(self.property("ring")) and not selected

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = MessageMenu(self._theme, self)
        if link := link_at(event, self.texts):
            menu.add_link_items(link)
        self.menu_opening.emit(menu)
        menu.add_message_items(self.display, ("button", "fixed button", "menu"), self.act)
        pop_up(menu, event.globalPos())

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
