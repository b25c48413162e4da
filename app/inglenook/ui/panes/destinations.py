"""The servers that a pane's message would reach, through its model or its tools."""

from collections.abc import Iterable

from PySide6.QtCore import QCoreApplication, QLocale

from inglenook.chats.calls.runner import remote_host
from inglenook.models.destinations import Destination, rpc_destinations
from inglenook.models.engine_host import load_config_for
from inglenook.services import Services


def destinations(services: Services, models: Iterable[str | None]) -> list[Destination]:
    """The remote servers and RPC servers that these models run on. Empty if all stay here."""
    places: list[Destination] = []
    for name in filter(None, models):
        if remote := services.models.remote.named(name):
            places.append(Destination(remote.server))
        else:
            places += rpc_destinations(_rpc_servers(services, name))
    return places


def tools_warning(services: Services, tools: list[str], model_is_remote: bool) -> str:
    """What else leaves this computer because these tools are on."""
    sentences = []
    if tools and model_is_remote:
        sentences.append(QCoreApplication.translate("", "That includes the results of tools."))
    if hosts := list(dict.fromkeys(filter(None, (remote_host(services.tools, t) for t in tools)))):
        words = QCoreApplication.translate("", "Tool calls can leave this computer, for {}.")
        sentences.append(words.format(QLocale().createSeparatedList(hosts)))
    return " ".join(sentences)


def _rpc_servers(services: Services, name: str) -> list[str]:
    settings = services.settings.value
    model = next((each for each in services.library.models.value if each.name == name), None)
    config = model and load_config_for(model, settings, services.folders)
    addresses = list(config.options.rpc_servers if config else settings.rpc_servers)
    # A loaded model stays on a server that was removed from the settings until its next message.
    for loaded in services.models.status.value:
        if loaded.name == name and (info := loaded.state.info):
            addresses += [each.description for each in info.devices if each.name.startswith("RPC")]
    return addresses
