"""The window's left side: the sidebar if it fits, or else a narrow rail of icons."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QWidget

from inglenook.ui.sidebar.sidebar import IconRail, Sidebar
from inglenook.ui.widgets.columns import sidebar_fits
from inglenook.ui.window.shell import Shell


class SideColumn(QWidget):
    toggled = Signal()
    """Emitted when the sidebar and the rail change places."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._window_state, self._theme = shell.services.window_state, shell.theme
        self._wanted = self._window_state.recall("sidebar") is not False
        self._fits = True
        self._revealed = False
        """Whether the sidebar is shown temporarily, although it would otherwise be collapsed."""
        self.sidebar, self._rail = Sidebar(shell), IconRail(shell)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.sidebar)
        row.addWidget(self._rail)
        self._apply()

    @property
    def menu_button(self) -> QWidget:
        return (self._rail if self.sidebar.isHidden() else self.sidebar).menu_button

    def fit(self, width: int) -> None:
        self._fits = sidebar_fits(self._theme, width)
        self._apply()

    def toggle(self) -> None:
        showing = self.sidebar.isHidden()
        self._revealed = showing and not self._fits
        if self._fits:
            self._wanted = showing
            self._window_state.remember("sidebar", showing)
        self._apply()

    def focus_list(self) -> None:
        self._revealed = True
        self._apply()
        self.sidebar.search.clear()
        self.sidebar.chats.setFocus(Qt.FocusReason.TabFocusReason)

    def search(self, project: str | None = None) -> None:
        self.sidebar.search.narrow(project)
        self._revealed = True
        self._apply()
        self.sidebar.search.setFocus()
        self.sidebar.search.selectAll()

    def end_reveal(self) -> None:
        self._revealed = False
        self._apply()

    def _apply(self) -> None:
        showing = self._revealed or (self._wanted and self._fits)
        changes = showing == self.sidebar.isHidden()
        self._rail.setVisible(not showing)
        self.sidebar.setVisible(showing)
        if changes:
            self.toggled.emit()
