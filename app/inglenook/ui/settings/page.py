"""The Settings page: its tabs of sections, and the search that covers them all."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QFrame, QTabBar, QVBoxLayout, QWidget

from inglenook.ui.settings import app_rows
from inglenook.ui.settings.data_section import DataSection
from inglenook.ui.settings.elsewhere_section import elsewhere_sections
from inglenook.ui.settings.form_section import FormSection
from inglenook.ui.settings.matching import matches
from inglenook.ui.settings.remotes_section import RemotesSection
from inglenook.ui.settings.rpc_section import RpcSection
from inglenook.ui.settings.section import SettingsSection
from inglenook.ui.settings.server_section import ServerSection
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.columns import PAGE_WIDTH, ScrollingColumn, centred
from inglenook.ui.widgets.controls import Label, SearchField
from inglenook.ui.widgets.setting_row import SettingRow
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import Shell

ANNOUNCE_MS = 600


class SettingsPage(QWidget):
    chat_setting_wanted = Signal(str)
    """Emitted with the title of a search result that is set in Chat settings."""
    model_setting_wanted = Signal(str)
    """Emitted with the title of a search result that is set for each model."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
        self.search = SearchField(shell.theme, self.tr("Search settings"))
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        self.tabs.setElideMode(Qt.TextElideMode.ElideRight)
        self.tabs.setAccessibleName(self.tr("Sections of the settings"))
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.found = Label(kind="dim")
        self._body = ScrollingColumn(side=24, top=4)
        self._arrange()
        self._sections: list[list[SettingsSection]] = []
        """The sections of each tab."""
        self._elsewhere: list[SettingsSection] = []
        self._body.column.addStretch()
        self._add_tabs()
        self._announcing = QTimer(self, singleShot=True, interval=ANNOUNCE_MS)
        self._announcing.timeout.connect(self._announce)
        self.setFocusProxy(self.search)
        self.search.textChanged.connect(self._show)
        self.search.returnPressed.connect(self._go_to_best_result)
        self.tabs.currentChanged.connect(self._show)
        self._show()

    def open_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.search.text():
            self.search.setFocus()
            self.search.clear()
        elif event.key() == Qt.Key.Key_Down and self.search.hasFocus():
            self._go_to_best_result()
        else:
            super().keyPressEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self.search.clear()

    def _arrange(self) -> None:
        top = QFrame()
        top.setMaximumWidth(PAGE_WIDTH)
        top.setObjectName("modelsTop")
        title = WrappingRow()
        title.setSpacing(32)
        title.addWidget(Label(self.tr("Settings"), "title"))
        title.addWidget(self.search, 1)
        heading = QVBoxLayout(top)
        heading.setContentsMargins(0, 24, 0, 0)
        heading.setSpacing(8)
        heading.addLayout(title)
        heading.addWidget(self.tabs)
        heading.addWidget(self.found)
        self.found.setContentsMargins(0, 9, 0, 9)  # As tall as the tabs, whose place it takes.
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(centred(top, 24))
        column.addWidget(self._body, 1)

    def _add_tabs(self) -> None:
        shell = self._shell
        self._add_tab(
            self.tr("General"),
            FormSection(shell, self.tr("Appearance"), app_rows.appearance_rows()),
            FormSection(shell, self.tr("Chats"), app_rows.chatting_rows()),
        )
        self._add_tab(
            self.tr("Engine"),
            FormSection(shell, self.tr("Performance"), app_rows.speed_rows()),
            FormSection(shell, self.tr("Loading models"), app_rows.loading_rows()),
        )
        self._add_tab(self.tr("Server"), ServerSection(shell))
        self._add_tab(self.tr("Remote"), RemotesSection(shell), RpcSection(shell))
        self._add_tab(self.tr("Data"), DataSection(shell))

    def _add_tab(self, title: str, *sections: SettingsSection) -> None:
        self.tabs.addTab(title)
        self._sections.append([*sections])
        for section in sections:
            section.search_text += f" {title}"
            self._add_section(section)

    def _add_section(self, section: SettingsSection) -> None:
        self._body.column.insertWidget(self._body.column.count() - 1, section)

    @property
    def _all(self) -> list[SettingsSection]:
        return [*(each for tab in self._sections for each in tab), *self._elsewhere]

    def _show(self) -> None:
        query = self.search.text().strip()
        if query and not self._elsewhere:
            self._elsewhere = elsewhere_sections(
                self._shell, self.chat_setting_wanted.emit, self.model_setting_wanted.emit
            )
            for section in self._elsewhere:
                self._add_section(section)
        if self._body.isAncestorOf(self.window().focusWidget()):
            self.search.setFocus()  # Or hiding the control would send the focus out of the page.
        in_tab, count = self._sections[self.tabs.currentIndex()], 0
        for section in self._all:
            count += (found := section.narrow(query))
            section.setVisible(found > 0 if query else section in in_tab)
        words = {0: self.tr("No setting matches"), 1: self.tr("1 result")}
        self.found.setText(words.get(count, self.tr("{} results").format(count)))
        self.found.setVisible(bool(query))
        self.tabs.setHidden(bool(query))
        self._body.verticalScrollBar().setValue(0)
        self._announcing.start()

    def _announce(self) -> None:
        if self.found.isVisible():
            announce(self, self.found.text())

    def _go_to_best_result(self) -> None:
        """A setting that has the words in its name comes before one that only mentions them."""
        rows = (row for section in self._all for row in section.findChildren(SettingRow))
        named = (row for row in rows if row.isVisible() and matches(self.search.text(), row.title))
        if row := next(named, None):
            row.control.setFocus(Qt.FocusReason.TabFocusReason)
            self._body.ensureWidgetVisible(row)
        elif first := next((section for section in self._all if section.isVisible()), None):
            first.focus_first()
