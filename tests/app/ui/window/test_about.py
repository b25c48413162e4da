from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QPushButton, QWidget

from inglenook.ui.window import about_dialog


def test_the_licences_are_offered_only_where_they_are_bundled(qtbot, monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toLocalFile()))
    monkeypatch.setattr(about_dialog, "LICENCES", tmp_path / "licences.txt")
    qtbot.addWidget(window := QWidget())

    def buttons():
        return {
            each.text(): each for each in about_dialog.AboutDialog(window).findChildren(QPushButton)
        }

    assert list(buttons()) == ["Close"]
    about_dialog.LICENCES.write_text("MIT")
    buttons()["Licences of bundled software"].click()
    assert opened == [about_dialog.LICENCES.as_posix()]
