"""What a pane shows before its first message, and on a computer that has no model yet."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QLocale, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication

from inglenook.chats.project import Project
from inglenook.models.sources import OURS, OWN_FILES
from inglenook.ui.models.better_models_hint import BetterModelsHint
from inglenook.ui.widgets.columns import ScrollingColumn, centred
from inglenook.ui.widgets.controls import Label
from inglenook.ui.window.shell import Shell

if TYPE_CHECKING:
    from inglenook.ui.first_run.guide import FirstRunGuide

ICON = 48
SIDE = 16
GUIDE_LINES = 28
"""The width of the guide, in line heights."""
ROOMY_LINES, LEAST_LINES = 12, 4
"""The heights, in lines, that the line under the title needs, and that the title needs."""


class WelcomeView(ScrollingColumn):
    chosen = Signal(str)
    """Emitted with the name of a model that the user added in order to chat with it."""

    def __init__(self, shell: Shell) -> None:
        super().__init__(side=SIDE, top=8)
        self._shell = shell
        self.guide: FirstRunGuide | None = None
        self._private = False
        self._icon = Label()
        self._icon.setPixmap(QApplication.windowIcon().pixmap(ICON))
        self.title = Label(kind="title", wrap=True)
        self._line = Label(kind="dim", wrap=True)
        self._project = Label(kind="dim", wrap=True)
        self.column.setSpacing(8)
        self.column.addStretch(5)
        for label in (self._icon, self.title, self._project, self._line):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            self.column.addWidget(label)
        self.column.insertSpacing(2, 4)
        self.hint = BetterModelsHint(shell, self)
        self.column.addWidget(self.hint, 0, Qt.AlignmentFlag.AlignCenter)
        self.column.addSpacing(8)
        self.column.addStretch(4)
        self.first_run = False
        """Whether there is no model to chat with."""
        self.guiding = False
        self._project.hide()
        self._show_words()

    def show_private(self, private: bool) -> None:
        """Promise that nothing leaves, or do not. The message box says where a message goes."""
        if private != self._private:
            self._private = private
            self._show_words()

    def show_project(self, project: Project | None) -> None:
        """Say what a new chat gets from its project."""
        self._project.setVisible(project is not None)
        if project:
            count = len(project.files)
            files = self.tr("{:,} files" if count > 1 else "{} file").format(count) * bool(count)
            parts = self.tr("instructions") * bool(project.instructions.strip()), files
            has = self.tr(" and ").join(filter(None, parts))
            words = self.tr("In “{0}”, with its {1}." if has else "In “{0}”.")
            self._project.setText(words.format(project.name, has))

    def show_first_run(self, no_model: bool, no_chats: bool) -> None:
        """Show the ways to begin while there is no model, and also until the first chat."""
        self.first_run, self.guiding = no_model, no_model or no_chats
        if self.guiding:
            self.hint.hide()
            self._make_guide()
        else:
            self.hint.show_if_needed()
        if self.guide:
            self.guide.setVisible(self.guiding)
        self._show_words()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _show_words(self) -> None:
        promise = self.tr("The model runs here. Nothing you write leaves this computer.")
        line = promise if self._private else ""
        if self.first_run:
            line = self.tr("Get a model once, then chat with it offline.")
        elif self.guiding:
            line = self._models_at_hand() or line
        self._line.setText(line)
        self.title.setText(
            self.tr("Welcome to Inglenook") if self.guiding else self.tr("What’s on your mind?")
        )
        self._fit()

    def _models_at_hand(self) -> str:
        library = self._shell.services.library
        if self._shell.services.models.remote.all:
            return ""
        if library.starter_is_best:
            return self.tr("You can chat now, but the starter model is tiny and often wrong.")
        sources = {model.source for model in library.models.value if model.can_chat}
        apps = QLocale().createSeparatedList(sorted(sources - {OURS, OWN_FILES}))
        words = self.tr("Your models from {} are ready. Choose one at the top.")
        return apps and words.format(apps)

    def _fit(self) -> None:
        lines = self.height() / self.fontMetrics().height()
        self._icon.setVisible(lines >= ROOMY_LINES * (2 if self.guiding else 1))
        self._line.setVisible(lines >= ROOMY_LINES)
        self.title.setVisible(lines >= LEAST_LINES)
        if self.guide:
            self.guide.arrange(min(self.width() - 2 * SIDE, self.guide.maximumWidth()))

    def _reveal_server_form(self) -> None:
        """In a low window the form, or an error under it, would appear out of sight."""
        if self.guide and self.guide.server.isVisible():
            self.ensureWidgetVisible(self.guide.server, 0, 0)

    def _make_guide(self) -> None:
        if self.guide:
            return
        from inglenook.ui.first_run.guide import FirstRunGuide

        self.guide = FirstRunGuide(self._shell, self)
        self.guide.chosen.connect(self.chosen)
        self.verticalScrollBar().rangeChanged.connect(
            self._reveal_server_form, Qt.ConnectionType.QueuedConnection
        )
        self.guide.setMaximumWidth(GUIDE_LINES * self.fontMetrics().height())
        self.column.insertLayout(self.column.count() - 1, centred(self.guide, 0))
