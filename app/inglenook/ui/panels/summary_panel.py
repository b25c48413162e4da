"""The panel in which the user reads and edits a long chat's summary, or chooses the plain cut."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPlainTextEdit

from inglenook.chats.conversation import Conversation
from inglenook.chats.records import Summary
from inglenook.ui.panels.panel import Panel
from inglenook.ui.settings.chat_rows import summarise_row
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Button, Label, ThinProgress, set_kind
from inglenook.ui.widgets.forms import DropDown, Form
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import InglenookError


class SummaryPanel(Panel):
    """An edit is saved as it is typed, and applies from the next reply."""

    def __init__(self, shell: Shell, conversation: Conversation) -> None:
        super().__init__(shell)
        self.set_title(self.tr("Summary of earlier messages"))
        self._conversation, self._summaries = conversation, conversation.summaries
        self._shown: tuple[str | None, Summary | None] = None, None
        """The summary in the editor, after the id of the message that holds it."""
        self._filling = False
        self.form = Form(conversation.chat.value.settings, [summarise_row()], control_width=8)
        self.choice = DropDown()
        self.choice.setAccessibleName(self.tr("Which summary"))
        self.choice.setMinimumWidth(1)
        self.editor = QPlainTextEdit(tabChangesFocus=True)
        self.editor.setAccessibleName(self.tr("Summary"))
        self.editor.setMinimumHeight(160)
        self.bar = ThinProgress()
        self.bar.setAccessibleName(self.tr("Summarising earlier messages"))
        self.status = Label(kind="small", wrap=True)
        self.status.setMinimumWidth(1)
        self.again = Button("")
        body = ScrollingColumn(side=16, top=0)
        body.column.setSpacing(8)
        body.column.addWidget(self.form)
        body.column.addSpacing(8)
        body.column.addWidget(self.choice)
        body.column.addWidget(self.editor, 1)
        body.column.addWidget(self.bar)
        body.column.addWidget(self.status)
        body.column.addWidget(self.again, 0, Qt.AlignmentFlag.AlignLeft)
        body.column.addStretch()
        self.column.addWidget(body)
        self.form.changed.connect(conversation.state.set_settings)
        self.choice.activated.connect(self._refresh)
        self.editor.textChanged.connect(self._save)
        self.again.clicked.connect(self._write_again)
        follow(self, conversation.chat, self._refresh)
        follow(self, conversation.activity, self._refresh)
        follow(self, self._summaries.changes, self._refresh)
        follow(self, self._summaries.progress, self._refresh)
        self.first = self.editor if self._shown[1] else self.form.fields["summarise"].control

    def _refresh(self, _: object = None) -> None:
        settings = self._conversation.chat.value.settings
        self.form.show_record(settings)
        held = self._summaries.on_branch()
        if [message.id for _, message in held] != [*map(self.choice.itemData, self._rows)]:
            self.choice.clear()
            for number, message in held:
                self.choice.addItem(self.tr("Up to message {:,}").format(number), message.id)
            self.choice.setCurrentIndex(max(self.choice.findData(self._shown[0]), 0))
        self.choice.setVisible(len(held) > 1)
        number, holder = held[self.choice.currentIndex()] if held else (0, None)
        summary = holder.summary if holder else None
        if (shown := (holder.id if holder else None, summary)) != self._shown:
            self._shown, text = shown, summary.text if summary else ""
            if text != self.editor.toPlainText():
                self._filling = True
                self.editor.setPlainText(text)
                self._filling = False
        self.editor.setVisible(bool(summary))
        self.editor.setEnabled(settings.summarise)
        progress = self._summaries.progress.value
        self.bar.setVisible(progress is not None)
        self.bar.set_fraction(progress or 0)
        self._say(" ".join(filter(None, [self._about(summary, number), self._outlook()])))
        self.again.setText(self.tr("Write it again") if summary else self.tr("Try again"))
        idle = progress is None and not self._conversation.activity.value
        self.again.setVisible(settings.summarise and idle and bool(summary or self._problem))

    @property
    def _rows(self) -> range:
        return range(self.choice.count())

    @property
    def _problem(self) -> str:
        return self._summaries.problem.value

    def _about(self, summary: Summary | None, number: int) -> str:
        if not self._conversation.chat.value.settings.summarise:
            return self.tr("This summary is kept, and not sent.") if summary else ""
        if not summary:
            return ""
        words = self.tr("It covers the first {:,} messages. Pinned ones are also sent whole.")
        sentences = [
            words.format(number),
            self.tr("You edited it.")
            if summary.edited
            else self.tr("{} wrote it, and may have missed things.").format(summary.model),
        ]
        if summary.cut_short:
            sentences.append(self.tr("It reached its length limit."))
        if summary.incomplete:
            sentences.append(self.tr("A message was too long to be read in full."))
        return " ".join([*sentences, self.tr("Your changes apply from the next reply.")])

    def _outlook(self) -> str:
        if self._summaries.progress.value is not None:
            return self.tr("The model is writing a summary.")
        if not self._conversation.chat.value.settings.summarise:
            return ""
        if self._problem:
            return self.tr("The last summary was not written. {}").format(self._problem)
        if self._shown[1]:
            return ""
        return self.tr("There is none yet. It is written by the time a message of yours needs it.")

    def _say(self, text: str, kind: str = "small") -> None:
        self.status.setText(text)
        set_kind(self.status, kind)

    def _save(self) -> None:
        if self._filling or not (message := self._shown[0]):
            return
        try:
            self._summaries.edit(message, self.editor.toPlainText())
            self._refresh()
        except InglenookError as error:
            self._say(str(error), "error")

    def _write_again(self) -> None:
        message, old = self._shown
        self._summaries.put(message, None)
        self._refresh()
        self.form.fields["summarise"].control.setFocus()
        if old:
            undo = partial(self._summaries.put, message, old)
            self._shell.notice.offer_undo(self.tr("The summary is discarded."), undo)
