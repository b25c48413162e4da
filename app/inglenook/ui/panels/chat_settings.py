"""The panel of one chat's settings: presets, system prompt, thinking and sampling."""

from msgspec.structs import replace
from PySide6.QtWidgets import QCheckBox, QHBoxLayout

from inglenook.chats.conversation import Conversation
from inglenook.chats.records import ChatSettings
from inglenook.projects.origins import Origin, origins
from inglenook.ui.panels.context_section import ContextSection
from inglenook.ui.panels.json_answer import JsonAnswerSetting
from inglenook.ui.panels.model_sampling import ModelSamplingLinks
from inglenook.ui.panels.panel import Panel
from inglenook.ui.panels.remote_context import RemoteContextSetting
from inglenook.ui.settings.chat_rows import (
    effort_titles,
    sampling_rows,
    summarise_row,
    system_prompt_row,
    thinking_rows,
)
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import IconButton, Label
from inglenook.ui.widgets.forms import DropDown, Form, FormRow, value_at
from inglenook.ui.widgets.line_prompt import LinePrompt
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import Effort, Sampling
from inglenook_engine.text.thinking import USUAL_EFFORTS, nearest
from inglenook_engine.weights.sampling import default_sampling


def _with_tools_of(other: ChatSettings, settings: ChatSettings) -> ChatSettings:
    """Tools are chosen in the message box, so a preset neither holds them nor changes them."""
    return replace(settings, tools=other.tools, require_call=other.require_call)


class ChatSettingsPanel(Panel):
    def __init__(self, shell: Shell, conversation: Conversation) -> None:
        super().__init__(shell)
        self.set_title(self.tr("Chat settings"))
        self._conversation = conversation
        self._saved = shell.services.presets
        self.context = ContextSection(shell, conversation, self)
        self.presets = DropDown()
        self.presets.setAccessibleName(self.tr("Preset"))
        self.presets.setPlaceholderText(self.tr("Custom"))
        self.presets.setMinimumWidth(1)
        self.save = IconButton(shell.theme, "floppy-disk", self.tr("Save as a preset"))
        self.delete = IconButton(shell.theme, "trash", self.tr("Delete this preset"))
        top = QHBoxLayout()
        top.setSpacing(4)
        top.addWidget(self.presets, 1)
        top.addWidget(self.save)
        top.addWidget(self.delete)
        self.default = QCheckBox(self.tr("Use for new chats"))
        rows: list[FormRow | str] = [
            system_prompt_row(),
            *thinking_rows(),
            summarise_row(),
            self.tr("Sampling"),
            *sampling_rows(),
        ]
        self.form = Form(conversation.chat.value.settings, rows, control_width=7)
        self.remote_context = RemoteContextSetting(shell, conversation, control_width=7)
        body = ScrollingColumn(side=16, top=0)
        body.column.addWidget(self.context)
        body.column.addWidget(self.default)
        body.column.addWidget(self.remote_context)
        body.column.addWidget(Label(self.tr("Preset"), "heading"))
        body.column.addLayout(top)
        body.column.addWidget(self.form)
        body.column.addWidget(ModelSamplingLinks(shell, conversation))
        body.column.addWidget(JsonAnswerSetting(shell, conversation, body.verticalScrollBar()))
        body.column.addStretch()
        self.column.addWidget(body)
        self.remote_context.start()
        self.first = self.form.fields["system_prompt"].control
        self.form.changed.connect(conversation.state.set_settings)
        self.presets.activated.connect(self._apply_preset)
        self.save.clicked.connect(self._ask_for_name)
        self.delete.clicked.connect(self._delete_preset)
        self.default.clicked.connect(self._make_default)
        follow(self, self._saved, self._list_presets)
        follow(self, self._saved.default, self._show)
        follow(self, shell.services.projects.stored, self._show)
        follow(self, shell.services.settings, self._show_model)
        follow(self, conversation.chat, self._show)
        follow(self, shell.services.models.status, self._show_model)
        follow(self, shell.services.library.models, self._show_model)

    def _show(self, _: object) -> None:
        settings = self._conversation.chat.value.settings
        self.form.show_record(settings)
        own = _with_tools_of(ChatSettings(), settings)
        options = [ChatSettings(), *self._saved.value.values()]
        matching = [number for number, preset in enumerate(options) if preset == own]
        if self.presets.currentIndex() not in matching:
            self.presets.setCurrentIndex(matching[0] if matching else -1)
        self.delete.setEnabled(self.presets.currentIndex() > 0)
        chosen, default = self._chosen_preset(), self._saved.default.value
        self.default.setVisible(self.presets.currentIndex() >= 0 and bool(chosen or default))
        self.default.setChecked(chosen == default)
        self._show_model(None)

    def _chosen_preset(self) -> str | None:
        return self.presets.currentText() if self.presets.currentIndex() > 0 else None

    def _make_default(self, on: bool) -> None:
        self._saved.default.set(self._chosen_preset() if on else None)

    def _show_model(self, _: object) -> None:
        services, name = self._shell.services, self._conversation.model
        info = next((m.state.info for m in services.models.status.value if m.name == name), None)
        models = services.library.models.value
        model = next((each for each in models if each.name == name and each.can_chat), None)
        defaults = Sampling()
        # A remote model's chat template is unknown, so assume that it can think.
        thinks = bool(services.models.remote.named(name))
        efforts = USUAL_EFFORTS if thinks else ()
        if info:
            defaults, thinks, efforts = info.sampling, info.can_think, info.efforts
        elif model:
            defaults, thinks = default_sampling(services.library.header(model)), model.can_think
            efforts = model.efforts
        self.form.fields["thinking"].setVisible(thinks)
        self._show_effort(efforts, thinks)
        chats, chat = services.chats, self._conversation.chat.value
        found = origins(chats, chat)
        for path, field in self.form.fields.items():
            field.set_note(self._origin_words(found[path]))
        project = services.projects.get(chat.project)
        if project and project.instructions.strip() and chat.settings.system_prompt:
            words = self.tr("Set in this chat. It follows the instructions of “{}”.")
            self.form.fields["system_prompt"].set_note(words.format(project.name))
        inherited = chats.workspace.in_force(replace(chat, settings=ChatSettings()))
        self.form.fields["system_prompt"].set_blank(
            inherited.system_prompt[:1000] or self.tr("How it should answer")
        )
        for row in sampling_rows():
            if (value := value_at(inherited, row.path)) not in (None, ()):
                shown = " ".join(map(repr, value)) if isinstance(value, tuple) else f"{value:.12g}"
                self.form.fields[row.path].set_blank(shown)
                continue
            value = None if row.blank else value_at(ChatSettings(sampling=defaults), row.path)
            blank = row.blank or (self.tr("Model’s own") if value is None else f"{value:.4g}")
            self.form.fields[row.path].set_blank(blank)
            if value is not None and found[row.path].source == "built in":
                self.form.fields[row.path].set_note(self.tr("Model’s default"))

    def _origin_words(self, origin: Origin) -> str:
        if origin.source == "built in":
            return ""
        return {
            "chat": self.tr("Set in this chat"),
            "preset": self.tr("From the preset “{}”").format(origin.name),
            "project": self.tr("From the project “{}”").format(origin.name),
            "model": self.tr("Saved for this model"),
        }[origin.source]

    def _show_effort(self, levels: tuple[Effort, ...], can_switch: bool) -> None:
        """Offer the model's own levels. The chat keeps its level, and shows the nearest of them."""
        settings, field = (
            self._conversation.chat.value.settings,
            self.form.fields["reasoning_effort"],
        )
        field.setVisible(bool(levels))
        field.setEnabled(settings.thinking or not can_switch)
        if levels:
            wanted = settings.reasoning_effort
            field.set_choices(effort_titles(levels), wanted and nearest(wanted, levels))

    def _list_presets(self, presets: dict[str, ChatSettings]) -> None:
        self.presets.clear()
        self.presets.addItems([self.tr("Default settings"), *presets])
        self._show(None)

    def _apply_preset(self, number: int) -> None:
        options = [ChatSettings(), *self._saved.value.values()]
        settings = self._conversation.chat.value.settings
        self._conversation.state.set_settings(_with_tools_of(settings, options[number]))
        self._show(None)

    def _ask_for_name(self) -> None:
        prompt = LinePrompt(self.tr("Name the preset"), "", self._save_preset, self)
        prompt.open(self.presets.mapToGlobal(self.presets.rect().bottomLeft()))

    def _save_preset(self, name: str) -> str | None:
        try:
            settings = self._conversation.chat.value.settings
            self._saved.save(name, _with_tools_of(ChatSettings(), settings))
        except InglenookError as error:
            return str(error)
        return None

    def _delete_preset(self) -> None:
        name, saved = self.presets.currentText(), self._saved
        settings, was_default = saved.value[name], name == saved.default.value
        saved.delete(name)

        def undo() -> None:
            saved.save(name, settings)
            if was_default:
                saved.default.set(name)

        self._shell.notice.offer_undo(self.tr("The preset “{}” is deleted.").format(name), undo)
