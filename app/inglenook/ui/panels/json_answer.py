"""The "Structured output" setting, with a schema that is checked as it is typed."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace
from PySide6.QtWidgets import QScrollBar, QVBoxLayout, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.ui.settings.chat_rows import json_row
from inglenook.ui.widgets.controls import Label
from inglenook.ui.widgets.forms import Form, FormRow
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import RequestError
from inglenook_engine.llama.grammar import check_schema
from inglenook_engine.requests import ANY_OBJECT

_PAUSE = 0.3


class _JsonForm(Struct, frozen=True):
    on: bool = False
    schema: str = ""

    @property
    def json_schema(self) -> str | None:
        return (self.schema.strip() or ANY_OBJECT) if self.on else None


class JsonAnswerSetting(QWidget):
    def __init__(self, shell: Shell, conversation: Conversation, bar: QScrollBar) -> None:
        super().__init__()
        self._conversation, self._bar = conversation, bar
        self._typed = _JsonForm()
        self._checking = shell.latest_task(self)
        rows = [
            json_row(),
            FormRow(
                "schema",
                self.tr("JSON schema"),
                self.tr("The shape of the reply."),
                blank=self.tr("Any object"),
            ),
        ]
        self.form = Form(self._typed, rows, control_width=6)
        self.problem = Label(kind="error", wrap=True)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.form)
        column.addWidget(self.problem)
        self._review()
        self.form.changed.connect(self._edit)
        bar.rangeChanged.connect(self._stay_in_sight)
        follow(self, conversation.chat, self._show)

    def _stay_in_sight(self, _: int, end: int) -> None:
        """Scroll the panel down as this setting grows, or its schema and error would be hidden."""
        if (focus := self.window().focusWidget()) and self.isAncestorOf(focus):
            self._bar.setValue(end)

    def _show(self, _: object) -> None:
        schema = self._conversation.chat.value.settings.json_schema
        if schema != self._typed.json_schema:
            self._typed = _JsonForm(bool(schema), "" if schema == ANY_OBJECT else schema or "")
            self.form.show_record(self._typed)
            self._review()

    def _edit(self, typed: _JsonForm) -> None:
        self._typed = typed
        settings = self._conversation.chat.value.settings
        self._conversation.state.set_settings(replace(settings, json_schema=typed.json_schema))
        self._review()

    def _review(self) -> None:
        self.form.fields["schema"].setVisible(self._typed.on)
        self.problem.hide()
        self._checking.cancel()
        if self._typed.on and self._typed.schema.strip():
            self._checking.start(self._check(self._typed.schema))

    async def _check(self, schema: str) -> None:
        await asyncio.sleep(_PAUSE)
        try:
            await asyncio.to_thread(check_schema, schema)
        except RequestError as error:
            self.problem.setText(str(error))
            self.problem.show()
