"""The draft's attachments in the message box: their chips, thumbnails, progress and errors."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QMenu,
    QWidget,
)
from shiboken6 import isValid

from inglenook.chats.attachments import Extracting
from inglenook.chats.conversation import Conversation
from inglenook.chats.records import Chat, Usage
from inglenook.documents.link_text import Link
from inglenook.documents.passages import whole
from inglenook.documents.records import Attachment, LeftOut, PastedImage, Skipped, list_left_out
from inglenook.ui.documents import wording
from inglenook.ui.documents.chips import Chip, ChipFlow, RemovableChip
from inglenook.ui.documents.embedder_offer import EmbedderOffer
from inglenook.ui.documents.folder_popup import FolderPopup
from inglenook.ui.documents.link_offer import LinkOffer
from inglenook.ui.documents.passage_popup import PassagePopup
from inglenook.ui.images.display import ImageDisplay
from inglenook.ui.images.sight_notice import SightNotice
from inglenook.ui.images.thumbnails import ThumbnailFlow, images_in
from inglenook.ui.widgets.capped_scroller import CappedScroller
from inglenook.ui.widgets.controls import ElidedLabel, IconButton, Label, ThinProgress, set_tooltip
from inglenook.ui.widgets.file_dialog import FileDialog
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.actions import Command, pop_up
from inglenook.ui.window.shell import Shell

MOST_REFUSALS = 3
THUMBNAIL_HEIGHT = 64


class AttachmentTray(CappedScroller):
    attached = Signal()
    """Emitted when a file is added to the draft."""

    _conversation: Conversation

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
        self._files: tuple[Attachment, ...] = ()
        self.button = IconButton(shell.theme, "paperclip", Command.ATTACH.tip)
        """The attach button. It is not in this widget's layout: `MessageBox` places it."""
        self._chips = ChipFlow()
        self._display = ImageDisplay(shell)
        self._images: list[Attachment] = []
        self._thumbnails = ThumbnailFlow(shell.theme, removable=True)
        self.sight = SightNotice(shell)
        self.links = LinkOffer(shell.theme)
        self._name, self._bar = ElidedLabel("", "small"), ThinProgress()
        self._bar.setFixedWidth(88)
        cancel = IconButton(shell.theme, "x", self.tr("Stop reading the files"))
        self._refusals = Label("", "error", wrap=True)
        self._refusals.setMinimumWidth(1)
        self._left_out = Label("", "small", wrap=True)
        self._left_out.setMinimumWidth(1)
        self._left_out.setIndent(2)
        dismiss = IconButton(shell.theme, "x", self.tr("Dismiss"))
        self._read_all = QCheckBox(self.tr("Read the whole file"))
        self._offer, self._how = EmbedderOffer(shell.services), Label("", "small", wrap=True)
        self._how.setMinimumWidth(1)
        self._how.setIndent(2)
        self.column.setContentsMargins(0, 0, 0, 4)
        self.column.setSpacing(4)
        self.column.addWidget(self._thumbnails)
        self.column.addWidget(self._chips)
        self.column.addWidget(self.sight)
        self.column.addWidget(self._left_out)
        self.column.addWidget(self.links)
        self._reading = self._row(self._name, self._bar, cancel, None)
        self._refused = self._row(self._refusals, dismiss)
        self.column.addWidget(self._how)
        self._choice = self._row(self._read_all, self._offer, None, wrap=True)
        self._offer.follow_library()
        self.button.clicked.connect(self._offer_choice)
        self._thumbnails.removed.connect(self._remove_image)
        self.sight.changed.connect(self._show_sight)
        self.links.chosen.connect(self._attach_link)
        self.links.changed.connect(self._show_link_offer)
        cancel.clicked.connect(self._cancel)
        dismiss.clicked.connect(self._dismiss)
        self._read_all.toggled.connect(self._choose_way)

    def watch(self, conversation: Conversation, watching: ExitStack) -> None:
        self._conversation = conversation
        files = conversation.files
        watching.callback(conversation.chat.listen(self._show_chat))
        watching.callback(conversation.read_all.listen(self._show_way))
        watching.callback(files.extracting.listen(self._show_extracting))
        watching.callback(files.skipped.listen(self._show_skipped))
        watching.callback(files.left_out.listen(self._show_left_out))
        self.sight.watch(conversation, watching)
        self._show_left_out(files.left_out.value)
        self._show_files(conversation.chat.value.attached)
        self._show_way(conversation.read_all.value)
        self._show_extracting(files.extracting.value)
        self._show_skipped(files.skipped.value)
        self._show_choice(False)

    def attach(self, paths: Sequence[Path | PastedImage]) -> None:
        self._conversation.files.attach(paths)

    def choose(self, folder: bool = False) -> None:
        title = (Command.ATTACH_FOLDER if folder else Command.ATTACH).title
        FileDialog(self, title).ask_for_files(self.attach, folder=folder)

    def show_usage(self, usage: Usage) -> None:
        self._show_choice(usage.files_too_long > 0)
        self.sight.refresh()  # By now, a long chat's older messages have been read too.

    def _row(self, *widgets: QWidget | None, wrap: bool = False) -> QWidget:
        holder = QWidget()
        row = WrappingRow(holder) if wrap else QHBoxLayout(holder)
        row.setContentsMargins(2, 0, 0, 0)
        row.setSpacing(8)
        for widget in widgets:
            if widget is self._refusals:
                row.addWidget(self._refusals, 1)
            elif widget:
                row.addWidget(widget, 0, Qt.AlignmentFlag.AlignLeft)
            else:
                row.addStretch()
        self.column.addWidget(holder)
        return holder

    def _show_chat(self, chat: Chat) -> None:
        if chat.attached != self._files:
            was_added = len(chat.attached) > len(self._files)
            self._show_files(chat.attached)
            if was_added:
                self.attached.emit()

    def _show_files(self, files: tuple[Attachment, ...]) -> None:
        self._files = files
        self._images = [file for file in files if file.is_image]
        images = [each for file in self._images for each in images_in(file)]
        self._thumbnails.show_images(self._display, images, THUMBNAIL_HEIGHT)
        self._show_part(self._thumbnails, bool(images))
        groups = wording.grouped([file for file in files if not file.is_image])
        self._chips.show_chips([partial(self._chip, *group) for group in groups])
        self._show_part(self._chips, bool(groups))

    def _show_sight(self, shown: bool) -> None:
        self._show_part(self.sight, shown)

    def _remove_image(self, index: int) -> None:
        if self._thumbnails.isAncestorOf(self.window().focusWidget()):
            self.button.setFocus()
        self._conversation.files.remove(self._images[index].name)

    def _chip(self, name: str, files: list[Attachment]) -> Chip:
        chip = RemovableChip(name, f" · {wording.size(files)}", self._shell.theme)
        tip = self.tr("Choose the files of {}" if "/" in files[0].name else "Show the text of {}")
        set_tooltip(chip, tip.format(name))
        chip.clicked.connect(self._open)
        chip.remove.clicked.connect(self._remove)
        return chip

    def _show_left_out(self, entries: tuple[LeftOut, ...]) -> None:
        self._left_out.setText(
            self.tr("Left out: {}.").format(list_left_out(entries, MOST_REFUSALS))
        )
        self._show_part(self._left_out, bool(entries))

    def _show_extracting(self, extracting: Extracting | None) -> None:
        if extracting:
            self._name.setText(self.tr("Reading {}").format(extracting.name))
            self._bar.set_fraction(extracting.progress)
        self._show_part(self._reading, extracting is not None)

    def _show_skipped(self, skipped: tuple[Skipped, ...]) -> None:
        lines = [each.message for each in skipped]
        set_tooltip(self._refusals, "\n".join(lines[:40]) if lines[MOST_REFUSALS:] else "")
        if rest := skipped[MOST_REFUSALS:]:
            names = ", ".join(each.name for each in rest[:MOST_REFUSALS])
            rest_summary = self.tr("{:,} more could not be attached: {}").format(len(rest), names)
            lines[MOST_REFUSALS:] = [rest_summary + ("…" if rest[MOST_REFUSALS:] else ".")]
        self._refusals.setText("\n".join(lines))
        self._show_part(self._refused, bool(skipped))

    def _show_choice(self, too_long: bool) -> None:
        self._how.setVisible(too_long)
        self._show_part(self._choice, too_long)

    def _show_way(self, read_all: bool) -> None:
        self._read_all.setChecked(read_all)
        self._how.setText(
            self.tr("The model will go through every part and take notes, which takes longer.")
            if read_all
            else self.tr("The files do not fit the context, so the best passages are sent.")
        )

    def _show_part(self, part: QWidget, shown: bool) -> None:
        if not shown and part.isAncestorOf(self.window().focusWidget()):
            self.button.setFocus()
        if shown and part.isHidden() and part is not self._choice:
            QTimer.singleShot(0, part, partial(self.ensureWidgetVisible, part, 0, 0))
        part.setVisible(shown)
        parts = self._chips, self._left_out, self._reading, self._refused, self._choice
        others = self._thumbnails, self.sight, self.links
        self.setHidden(all(each.isHidden() for each in (*parts, *others)))

    def _offer_choice(self) -> None:
        menu = QMenu(self)
        menu.addAction(self.tr("Files…"), self.choose)
        menu.addAction(self.tr("A folder…"), partial(self.choose, folder=True))
        menu.addAction(self.tr("A link…"), self.links.ask)
        pop_up(menu, self.button)

    def _attach_link(self, link: Link) -> None:
        self._conversation.files.attach([link])

    def _show_link_offer(self, shown: bool) -> None:
        self._show_part(self.links, shown)

    def _open(self) -> None:
        if isinstance(chip := self.sender(), Chip):
            corner = chip.mapToGlobal(QPoint(0, -4))
            self._shell.tasks.start(self._show_contents(chip.property("name"), corner))

    async def _show_contents(self, name: str, corner: QPoint) -> None:
        """Open a file's text, or a folder's list of files, above `corner`."""
        files = self._conversation.files
        documents = await files.load(dict(wording.grouped(self._files)).get(name, []), images=True)
        if not documents or not isValid(self):
            return
        first = documents[0]
        if first.attachment.name == name and not first.text:
            self._display.open(images_in(first.attachment), 0, self)
            return
        popup = (
            PassagePopup(whole(first), first.text, self.window(), wording.doubts(first.attachment))
            if first.attachment.name == name
            else FolderPopup(name, documents, files, self.window())
        )
        popup.show_at(corner - QPoint(0, popup.height()))

    def _remove(self) -> None:
        if isinstance(button := self.sender(), IconButton):
            if button.hasFocus():
                self.button.setFocus()
            self._conversation.files.remove(button.property("name"))

    def _choose_way(self, read_all: bool) -> None:
        self._conversation.read_all.set(read_all)

    def _cancel(self) -> None:
        self._conversation.files.cancel()

    def _dismiss(self) -> None:
        self._conversation.files.dismiss_notices()
