"""What a pane shows before its first message, and on a computer that has no model yet."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication, QWidget

from inglenook.chats.project import Project
from inglenook.ui.models.better_models_hint import BetterModelsHint
from inglenook.ui.widgets.columns import ScrollingColumn, centred
from inglenook.ui.widgets.controls import Label
from inglenook.ui.window.shell import Shell

ICON = 48
CARD_WIDTH = 460
ROOMY_LINES = 12


class WelcomeView(ScrollingColumn):
    def __init__(self, shell: Shell) -> None:
        super().__init__(side=16, top=16)
        self._shell = shell
        self.offer: QWidget | None = None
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
        self._project.hide()
        self.show_first_run(False)

    def show_private(self, private: bool) -> None:
        """Promise that nothing leaves, or do not. The message box says where a message goes."""
        if private != self._private:
            self._private = private
            self.show_first_run(self.first_run)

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

    def show_first_run(self, first_run: bool) -> None:
        self.first_run = first_run
        if first_run and not self.offer:
            self._make_offer()
        if self.offer:
            self.offer.setVisible(first_run)
        if first_run:
            self.title.setText(self.tr("Welcome to Inglenook"))
            self._line.setText(self.tr("Get a model once, then chat with it offline."))
        else:
            self.title.setText(self.tr("What’s on your mind?"))
            promise = self.tr("The model runs here. Nothing you write leaves this computer.")
            self._line.setText(promise if self._private else "")

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        for trimming in (self._icon, self._line):
            trimming.setVisible(self.height() >= ROOMY_LINES * self.fontMetrics().height())

    def _make_offer(self) -> None:
        from inglenook.ui.models.starter_offer import StarterOffer

        self.offer = StarterOffer(self._shell.services, self._shell.theme, self)
        self._shell.tasks.start(self._shell.services.downloads.restore())
        self.offer.setMaximumWidth(CARD_WIDTH)
        self.column.insertLayout(self.column.count() - 1, centred(self.offer, 0))
