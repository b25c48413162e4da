import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette, QTextDocument
from PySide6.QtWidgets import QLabel

from inglenook.ui.style.theme import DARK, LIGHT, Theme
from inglenook.ui.widgets.controls import IconButton, Label


@pytest.fixture
def theme(qapp):
    theme = Theme(qapp)
    yield theme
    theme.choose("system")


def window_colour(app):
    return app.palette().color(QPalette.ColorRole.Window).name().upper()


def test_it_follows_the_system_until_the_user_chooses(qapp, theme):
    system = qapp.styleHints().colorSchemeChanged
    system.emit(Qt.ColorScheme.Dark)
    assert window_colour(qapp) == "#1B1917"
    theme.choose("light")
    system.emit(Qt.ColorScheme.Dark)
    assert window_colour(qapp) == "#FDFCFA"


def test_text_size_reaches_widgets_that_exist_and_does_not_compound(qapp, qtbot, theme):
    label = QLabel("text")
    qtbot.addWidget(label)
    label.show()
    points = label.font().pointSizeF()
    theme.choose("light", 150)
    qapp.processEvents()
    assert label.font().pointSizeF() == points * 1.5
    assert Theme(qapp).font.pointSizeF() == points


def test_an_icon_changes_colour_with_the_theme(theme):
    icon = theme.icon("circle-fill", "accent")
    for mode, accent in (("light", "#B8480F"), ("dark", "#F08A4B")):
        theme.choose(mode)
        assert icon.pixmap(32).toImage().pixelColor(16, 16) == QColor(accent)


def test_labels_and_tooltips_show_html_as_text(qtbot, theme):
    button, label = IconButton(theme, "copy", "<b>a</b> & b"), Label("<b>a</b>")
    qtbot.addWidget(button)
    qtbot.addWidget(label)
    tip = QTextDocument()
    tip.setHtml(button.toolTip())
    assert tip.toPlainText() == button.accessibleName() == "<b>a</b> & b"
    assert label.textFormat() == Qt.TextFormat.PlainText


def luminance(colour):
    channels = QColor(colour).getRgbF()[:3]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("colours", [LIGHT, DARK], ids=["light", "dark"])
def test_text_has_the_contrast_that_wcag_aa_asks(colours):
    inks = ["text", "dim", "accent", "error", "good", "warning"]
    pairs = [(ink, paper) for ink in inks for paper in ("background", "sidebar", "raised")]
    pairs += [(ink, "raised") for ink in ("keyword", "string", "number", "function")]
    pairs += [("on_accent", "accent"), ("text", "selection"), ("error", "error_soft")]
    for pair in pairs:
        darker, lighter = sorted(luminance(getattr(colours, token)) for token in pair)
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
