"""The line that says where the model really runs, why a GPU is idle, and if the server is on."""

from urllib.parse import urlsplit

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from inglenook.models.loaded import LoadedModel
from inglenook.models.units import size_text
from inglenook.server.in_app import ServerState
from inglenook.ui.models.wording import drafting
from inglenook.ui.widgets.controls import ElidedLabel, Label, set_kind, set_tooltip
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.options import ModelInfo


class StatusLine(QWidget):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
        self._model: str | None = None
        self._idle_gpu: str | None = None
        self._asked = False
        self._light = QFrame()
        self._light.setObjectName("statusLight")
        self.text = ElidedLabel(kind="small")
        self.reason = Label(kind="small", wrap=True)
        grid = QGridLayout(self)
        grid.setContentsMargins(10, 4, 0, 4)
        grid.setHorizontalSpacing(8)
        grid.setVerticalSpacing(4)
        grid.addWidget(self._light, 0, 0, Qt.AlignmentFlag.AlignVCenter)
        grid.addWidget(self.text, 0, 1)
        grid.addWidget(self.reason, 1, 1)
        self._others = ElidedLabel(kind="small")
        grid.addWidget(self._others, 2, 1)
        self._server_light = QFrame()
        self._server_light.setObjectName("statusLight")
        self.server = ElidedLabel(kind="small")
        grid.addWidget(self._server_light, 3, 0, Qt.AlignmentFlag.AlignVCenter)
        grid.addWidget(self.server, 3, 1)
        follow(self, shell.services.models.status, self._show)
        follow(self, shell.services.server.state, self._show_server)

    def prefer(self, model: str | None) -> None:
        """Choose which model the line describes when several are loaded."""
        self._model = model
        self._show(self._shell.services.models.status.value)

    def _show(self, models: tuple[LoadedModel, ...]) -> None:
        alive = [model for model in models if model.state.phase in ("loading", "ready")]
        alive.sort(key=lambda model: model.name != self._model)
        info = alive[0].state.info if alive else None
        reason = self._reason(info) if info else ""
        text = self._place(alive[0]) if alive else self.tr("No model loaded")
        if remote := self._shell.services.models.remote.named(self._model):
            text, reason = self.tr("Remote · {}").format(remote.server), ""
        others = [model.name for model in (alive if remote else alive[1:])]
        self._others.setText(self.tr("Also loaded: {}").format(", ".join(others)))
        self._others.setVisible(bool(others))
        self.text.setText(text)
        self.reason.setText(reason)
        self.reason.setVisible(bool(reason))
        set_kind(self._light, "warning" if reason else alive[0].state.phase if alive else "")
        set_tooltip(self, "\n".join(self._details(model) for model in alive))
        # Listing the devices starts their drivers, which is slow, so wait until a model loads.
        if info and not info.gpu_layers and not self._asked:
            self._asked = True
            self._shell.tasks.start(self._ask_why())

    def _show_server(self, state: ServerState) -> None:
        address = state.network_address or state.address
        serving = self.tr("Serving at {}").format(urlsplit(address).netloc)
        self.server.setText(self.tr("The server is not running") if state.problem else serving)
        set_tooltip(self.server, state.problem or address)
        set_kind(self._server_light, "warning" if state.problem else "ready")
        for part in (self._server_light, self.server):
            part.setVisible(bool(state.address or state.problem))

    def _place(self, model: LoadedModel) -> str:
        info = model.state.info
        if not info:
            return self.tr("Loading the model · {:.0%}").format(model.state.progress)
        if (progress := model.state.reload_progress) is not None:
            return self.tr("Growing the context · {:.0%}").format(progress)
        if info.gpu_layers:
            places = {"RPC" if d.name.startswith("RPC") else self.tr("GPU") for d in info.devices}
            where = " + ".join(sorted(places) + [self.tr("CPU")] * (info.gpu_layers < info.layers))
            parts = [where, self.tr("{}/{} layers").format(info.gpu_layers, info.layers)]
        else:
            parts = [self.tr("CPU")]
        if used := info.measured_bytes or info.predicted_bytes:
            parts.append(size_text(used))
        return " · ".join(parts)

    def _reason(self, info: ModelInfo) -> str:
        idle = [self._idle_gpu] if self._idle_gpu and not info.gpu_layers else []
        return " ".join([*idle, *info.notes])

    def _details(self, model: LoadedModel) -> str:
        devices = model.state.info.devices if model.state.info else ()
        place = " · ".join([model.name, self._place(model), *(d.description for d in devices)])
        speculate = self._shell.services.settings.value.engine.speculate
        return f"{place}\n{drafting(model, speculate)}".strip()

    async def _ask_why(self) -> None:
        hardware = await self._shell.services.models.hardware()
        self._idle_gpu = hardware.idle_gpu if hardware.may_have_gpu else None
        if not self._idle_gpu and any(device.kind != "cpu" for device in hardware.devices):
            self._idle_gpu = self.tr(
                "The GPU is idle: this model does not fit on it, or is set to the CPU. See Models."
            )
        self.prefer(self._model)
