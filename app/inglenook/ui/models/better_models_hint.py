"""The hint in an empty chat that suggests a better model than the small starter model."""

from PySide6.QtWidgets import QWidget

from inglenook.ui.widgets.controls import Button
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell


class BetterModelsHint(Button):
    def __init__(self, shell: Shell, parent: QWidget) -> None:
        super().__init__("", "link", parent)
        self._shell = shell
        self.setText(self.tr("This model is tiny. See better ones"))
        self.clicked.connect(lambda: show_get_models(shell, self))
        self.hide()

    def show_if_needed(self) -> None:
        services = self._shell.services
        self.setVisible(services.library.starter_is_best and not services.models.remote.all)


def show_get_models(shell: Shell, inside: QWidget) -> None:
    from inglenook.ui.models.page import ModelsPage

    shell.actions[Command.MODELS].trigger()
    if page := inside.window().findChild(ModelsPage):
        page.show_get_models()
