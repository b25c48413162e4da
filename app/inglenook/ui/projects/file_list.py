"""The files on a project's page: a row for each file or folder, with progress and errors."""

from functools import partial

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget
from shiboken6 import isValid

from inglenook.chats.attachments import Extracting
from inglenook.documents.passages import whole
from inglenook.documents.records import Attachment, list_left_out
from inglenook.projects.files import Reading
from inglenook.ui.documents import wording
from inglenook.ui.documents.passage_popup import PassagePopup
from inglenook.ui.widgets.chooser import Choice, Chooser
from inglenook.ui.widgets.controls import (
    Button,
    ElidedLabel,
    IconButton,
    Label,
    ThinProgress,
    set_tooltip,
)
from inglenook.ui.widgets.file_dialog import FileDialog
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import Shell, follow

MOST_NAMED = 5


class ProjectFileList(QWidget):
    def __init__(self, shell: Shell, project: str) -> None:
        super().__init__()
        self._shell, self._id = shell, project
        self._files = shell.services.projects.files(project)
        self._shown: object = None
        self._rows: list[QWidget] = []
        self._add, folder = Button(self.tr("Add files…")), Button(self.tr("Add a folder…"))
        top = WrappingRow()
        top.setSpacing(8)
        top.addWidget(Label(self.tr("Files"), "heading"), 1)
        top.addWidget(self._add)
        top.addWidget(folder)
        about = self.tr("Every chat in the project reads them. What does not fit is searched.")
        self._name, self._bar = ElidedLabel(kind="small"), ThinProgress()
        cancel = IconButton(shell.theme, "x", self.tr("Stop reading the files"))
        self._reading = _line(self._name, self._bar, cancel)
        self._outcome, self._refusals = (
            Label(kind="small", wrap=True),
            Label(kind="error", wrap=True),
        )
        self._list = QVBoxLayout()
        self._list.setSpacing(0)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 12, 0, 0)
        column.setSpacing(4)
        column.addLayout(top)
        column.addWidget(Label(about, "small", wrap=True))
        column.addLayout(self._list)
        for part in (self._reading, self._outcome, self._refusals):
            column.addWidget(part)
        self._add.clicked.connect(lambda: self._choose(folder=False))
        folder.clicked.connect(lambda: self._choose(folder=True))
        cancel.clicked.connect(lambda: self._files.cancel())
        follow(self, shell.services.projects.stored, self._show)
        follow(self, self._files.extracting, self._show_extracting)
        follow(self, self._files.last_reading, self._show_reading)

    def _show(self, _: object) -> None:
        project = self._shell.services.projects.get(self._id)
        if not project or (project.files, project.paths) == self._shown:
            return
        self._shown = project.files, project.paths
        for row in self._rows:
            if row.isAncestorOf(self.window().focusWidget()):
                self._add.setFocus()
            row.hide()
            row.deleteLater()
        groups = wording.grouped(project.files)
        self._rows = [self._row(name, files, project.paths.get(name)) for name, files in groups]
        for row in self._rows:
            self._list.addWidget(row)

    def _row(self, name: str, files: list[Attachment], path: str | None) -> QWidget:
        theme, is_folder = self._shell.theme, files[0].name != name
        icon = "folder-simple" if is_folder else "file-text"
        view = IconButton(theme, icon, self.tr("Show {}").format(name))
        title = ElidedLabel(name)
        set_tooltip(title, path or name)
        refresh = IconButton(theme, "arrows-clockwise", self.tr("Refresh {}").format(name))
        remove = IconButton(theme, "x", self.tr("Remove {}").format(name))
        view.clicked.connect(lambda: self._shell.tasks.start(self._view(name, view)))
        refresh.clicked.connect(lambda: self._files.refresh(name))
        remove.clicked.connect(lambda: self._shell.critical_tasks.start(self._remove(name)))
        size = Label(wording.size(files), "small")
        return _line(view, title, size, *[refresh] * bool(path), remove)

    async def _view(self, name: str, button: QWidget) -> None:
        """Open a file's text, or a list of a folder's files."""
        documents = await self._files.load(name)
        if not documents or not isValid(button):
            return
        corner = button.mapToGlobal(button.rect().bottomLeft())

        def show(number: int) -> None:
            one = documents[number]
            popup = PassagePopup(
                whole(one), one.text, self.window(), wording.doubts(one.attachment)
            )
            popup.show_at(corner)

        files = [each.attachment for each in documents]
        if files[0].name == name:
            show(0)
            return
        choices = [
            Choice(file.name, partial(show, number), wording.size([file]))
            for number, file in enumerate(files)
        ]
        Chooser(self.tr("Find a file"), choices, self._shell.theme, self).open(corner, self.width())

    async def _remove(self, name: str) -> None:
        words = self.tr("{} is removed from the project.").format(name)
        self._shell.notice.offer_undo(words, await self._files.remove(name))

    def _choose(self, folder: bool) -> None:
        dialog = FileDialog(self, self.tr("Add to the project"))
        dialog.ask_for_files(self._files.add, folder=folder)

    def _show_extracting(self, extracting: Extracting | None) -> None:
        if extracting:
            self._name.setText(self.tr("Reading {}").format(extracting.name))
            self._bar.set_fraction(extracting.progress)
        self._reading.setVisible(extracting is not None)

    def _show_reading(self, reading: Reading | None) -> None:
        sentences, errors = [], []
        if reading:
            counts = {
                self.tr("{:,} added"): reading.added,
                self.tr("{:,} changed"): reading.changed,
                self.tr("{:,} removed"): reading.removed,
            }
            if said := ", ".join(words.format(count) for words, count in counts.items() if count):
                sentences.append(self.tr("Files: {}.").format(said))
            elif not reading.skipped:
                sentences.append(self.tr("Nothing has changed."))
            if reading.left_out:
                names = list_left_out(reading.left_out, MOST_NAMED)
                sentences.append(self.tr("Left out: {}.").format(names))
            errors = [each.message for each in reading.skipped[:MOST_NAMED]]
            if rest := reading.skipped[MOST_NAMED:]:
                errors.append(self.tr("{:,} more could not be read.").format(len(rest)))
            set_tooltip(self._refusals, "\n".join(each.message for each in rest[:40]))
        for label, text in (
            (self._outcome, " ".join(sentences)),
            (self._refusals, "\n".join(errors)),
        ):
            label.setText(text)
            label.setVisible(bool(text))


def _line(*widgets: QWidget) -> QWidget:
    """A row in which the label that may be cut short takes the spare room."""
    line = QWidget()
    row = QHBoxLayout(line)
    row.setContentsMargins(0, 0, 0, 0)
    row.setSpacing(4)
    for widget in widgets:
        row.addWidget(widget, isinstance(widget, ElidedLabel))
    return line
