import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from inglenook.ui.startup.garbage_collection import collecting_between_events
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.view import Transcript


@pytest.fixture
def theme(qapp):
    theme = Theme(qapp)
    yield theme
    theme.choose("system")


@pytest.fixture
def transcript(qapp, qtbot, theme):
    """A transcript on the screen, between two other controls."""
    window = QWidget()
    transcript = Transcript(theme)
    column = QVBoxLayout(window)
    for widget in (QLineEdit(objectName="above"), transcript, QLineEdit(objectName="below")):
        column.addWidget(widget)
    window.resize(700, 560)
    with qtbot.waitActive(window):
        window.show()
    with collecting_between_events():
        yield transcript
    window.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
