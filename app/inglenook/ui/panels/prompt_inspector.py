"""The panel "What the model saw": how one reply was written, and its exact prompt."""

import re
from collections.abc import Iterable, Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QGuiApplication, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QFormLayout, QHBoxLayout, QPlainTextEdit

from inglenook.chats.calls import wording
from inglenook.chats.calls.step import CallStep
from inglenook.chats.conversation import Conversation
from inglenook.chats.records import Message, ReasoningStep, ReplyReport
from inglenook.images.records import ImageInfo
from inglenook.ui.documents.file_coverage import FileCoverage, quotations
from inglenook.ui.images.display import ImageDisplay
from inglenook.ui.images.thumbnails import ThumbnailFlow
from inglenook.ui.images.viewer import NamedImage
from inglenook.ui.panels.panel import Panel
from inglenook.ui.settings.chat_rows import sampling_rows
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import IconButton, Label
from inglenook.ui.widgets.forms import value_at
from inglenook.ui.window.shell import Shell, follow

CONTROL_TOKEN = re.compile(
    r"<[|｜][^<>\s]{1,40}>|<\w{1,30}\|>|</?(?:s|bos|eos|think|(?:start|end)_of_turn)>"
    r"|\[/?(?:INST|SYSTEM_PROMPT|gMASK)\]"
)


def control_tokens(
    prompt: str, typed: Iterable[str], quoted: Iterable[str] = ()
) -> Iterator[tuple[int, int]]:
    """The spans of the control tokens in `prompt`.

    Look-alikes in the `typed` messages or `quoted` files are skipped, because they reached the
    model as plain text.
    """
    spelt, at = [], 0
    for text in (text.strip() for text in typed):
        if CONTROL_TOKEN.search(text) and (start := prompt.find(text, at)) >= 0:
            at = start + len(text)
            spelt.append(range(start, at))
    for text in filter(CONTROL_TOKEN.search, quoted):
        if (start := prompt.find(text)) >= 0:
            spelt.append(range(start, start + len(text)))
    for token in CONTROL_TOKEN.finditer(prompt):
        if not any(token.start() in message for message in spelt):
            yield token.span()


class PromptInspector(Panel):
    """Shows the reply whose id is `message`, or else the chat's latest reply."""

    def __init__(self, shell: Shell, conversation: Conversation, message: str | None) -> None:
        super().__init__(shell)
        self.set_title(self.tr("What the model saw"))
        self._conversation, self._wanted = conversation, message
        self._shown: object = self
        self._text = ""
        self._quoted: list[str] = []
        self._fetching = shell.latest_task(self)
        self.facts = QFormLayout()
        self.facts.setVerticalSpacing(8)
        self.facts.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.prompt = QPlainTextEdit(readOnly=True)
        self.prompt.setObjectName("prompt")
        self.prompt.setAccessibleName(self.tr("Exact prompt"))
        self.prompt.setMinimumHeight(160)
        self.prompt.setUndoRedoEnabled(False)
        copy = self._copy_button = IconButton(shell.theme, "copy", self.tr("Copy the prompt"))
        heading = QHBoxLayout()
        heading.addWidget(Label(self.tr("Exact prompt"), "heading"), 1)
        heading.addWidget(copy)
        body = ScrollingColumn(side=16, top=0)
        body.column.setSpacing(8)
        body.column.addLayout(self.facts)
        body.column.addSpacing(4)
        body.column.addLayout(heading)
        body.column.addWidget(self.prompt, 1)
        self.column.addWidget(body)
        self.first = self.prompt
        copy.clicked.connect(self._copy)
        shell.theme.changed.connect(self._colour_prompt)
        follow(self, conversation.activity, self._refresh)
        follow(self, conversation.chat, self._refresh)

    def _refresh(self, _: object) -> None:
        replies = (m for m in reversed(self._conversation.branch) if m.role == "assistant")
        last = next(replies, None)
        reply = next((m for m in replies if m.id == self._wanted), last)
        shown = reply and (reply.id, reply.report, [call.state for call in reply.calls])
        if shown != self._shown:
            self._shown = shown
            self._show_facts(reply)
            self._fetching.start(self._fetch(reply))

    async def _fetch(self, reply: Message | None) -> None:
        text = await self._conversation.state.prompt(reply.id) if reply else None
        coverage = reply.report.coverage if reply and reply.report else None
        self._quoted = await quotations(self._conversation, coverage) if coverage else []
        self._quoted += (each.summary.text for each in self._conversation.branch if each.summary)
        erased = self.tr("This prompt held a message that was deleted, so it was erased too.")
        none = self.tr("There is no prompt to show.")
        self.prompt.setPlaceholderText(none if text is None else erased)
        self._copy_button.setEnabled(bool(text))
        if (text or "") != self._text:
            self._text = text or ""
            self._colour_prompt()

    def _show_facts(self, reply: Message | None) -> None:
        while self.facts.rowCount():
            self.facts.removeRow(0)
        if not (reply and reply.report):
            words = self.tr("Once a model has read this chat, what it was given appears here.")
            if reply and reply.text:
                words = self.tr("No model here wrote this reply, so its prompt is not known.")
            self.facts.addRow(Label(words, "dim", wrap=True))
            return
        for name, text in [(self.tr("Model"), reply.model or ""), *self._facts(reply.report)]:
            value = Label(text, wrap=True)
            value.setAlignment(Qt.AlignmentFlag.AlignRight)
            value.setMinimumWidth(1)
            value.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            self.facts.addRow(Label(name, "dim"), value)
        self.facts.addRow(Label(self._other_sampling(reply.report), "small", wrap=True))
        self._show_tools(reply, reply.report)
        self._show_images(reply.report)
        if coverage := reply.report.coverage:
            self.facts.addRow(FileCoverage(self._shell, self._conversation, reply.id, coverage))

    def _show_tools(self, reply: Message, report: ReplyReport) -> None:
        lines = [self.tr("Offered: {}.").format(", ".join(report.tools))] if report.tools else []
        lines += report.tool_problems
        if calls := reply.calls:
            lines += (f"{n}. {wording.headline(call)}" for n, call in enumerate(calls, 1))
            if report.made_to_answer:
                lines.append(self.tr("It kept repeating a call, so it was then made to answer."))
            lines.append(
                self.tr("Below is the reply’s last prompt, which holds the earlier steps.")
            )
        if lines:
            self.facts.addRow(Label(self.tr("Tools"), "heading"))
            self.facts.addRow(label := Label("\n".join(lines), "small", wrap=True))
            label.setMinimumWidth(1)

    def _show_images(self, report: ReplyReport) -> None:
        if report.images_sent or report.images_unseen:
            self.facts.addRow(Label(self.tr("Images"), "heading"))
        if report.images_unseen:
            words = self.tr("Left out, since the model cannot see: {:,}.")
            self.facts.addRow(Label(words.format(report.images_unseen), "small", wrap=True))
        if report.images_sent:
            images = [
                NamedImage(self.tr("Image {}").format(n), ImageInfo(i.id, i.width, i.height), True)
                for n, i in enumerate(report.images_sent, 1)
            ]
            self.facts.addRow(flow := ThumbnailFlow(self._shell.theme))
            flow.show_images(ImageDisplay(self._shell), images, 72)
            words = self.tr("In the prompt’s order. Each opens at the size that was sent.")
            self.facts.addRow(Label(words, "small", wrap=True))

    def _facts(self, report: ReplyReport) -> Iterator[tuple[str, str]]:
        tokens = self.tr("{:,} tokens")
        total = report.messages_sent + report.messages_summarised + report.messages_left_out
        yield self.tr("Messages sent"), self.tr("{:,} of {:,}").format(report.messages_sent, total)
        if report.messages_summarised:
            yield self.tr("Summarised"), self.tr("{:,} earlier").format(report.messages_summarised)
        if report.messages_left_out:
            yield self.tr("Left out"), self.tr("{:,} earlier").format(report.messages_left_out)
        if report.summary_problem:
            yield self.tr("No summary"), report.summary_problem
        yield self.tr("Prompt"), tokens.format(report.prompt_tokens)
        yield self.tr("Reused from cache"), tokens.format(report.cached_tokens)
        yield self.tr("Context"), tokens.format(report.context)
        if report.completion_tokens:
            yield self.tr("Reply"), tokens.format(report.completion_tokens)
        if report.tokens_per_second:
            yield self.tr("Speed"), self.tr("{:,.0f} tok/s").format(report.tokens_per_second)
        if report.first_token_seconds:
            yield self.tr("First token"), self.tr("{:.2f} s").format(report.first_token_seconds)
        if not report.thinking:
            yield self.tr("Thinking"), self.tr("Off")
        if report.sampling.temperature is not None:
            yield self.tr("Temperature"), f"{report.sampling.temperature:g}"
        if report.sampling.seed is not None:
            yield self.tr("Seed"), str(report.sampling.seed)

    def _other_sampling(self, report: ReplyReport) -> str:
        values = (
            (row.title, value_at(report, row.path))
            for row in sampling_rows()
            if row.path not in ("sampling.temperature", "sampling.seed")
        )
        shown = (
            f"{title} {', '.join(map(repr, value)) if isinstance(value, tuple) else value}"
            for title, value in values
            if value not in (None, ())
        )
        return " · ".join(each.replace(" ", "\N{NO-BREAK SPACE}") for each in shown)

    def _colour_prompt(self) -> None:
        plain, control = QTextCharFormat(), QTextCharFormat()
        control.setForeground(self._shell.theme.colour("keyword"))
        typed = [self._conversation.chat.value.settings.system_prompt]
        for message in self._conversation.branch:
            steps = (step for step in message.steps if not isinstance(step, ReasoningStep))
            typed += (step.result if isinstance(step, CallStep) else step.text for step in steps)
        font = QFont(self._shell.theme.mono)
        font.setPointSizeF(self._shell.theme.small.pointSizeF())
        self.prompt.clear()
        self.prompt.setFont(font)
        cursor, at = QTextCursor(self.prompt.document()), 0
        cursor.beginEditBlock()
        for start, end in control_tokens(self._text, typed, self._quoted):
            cursor.insertText(self._text[at:start], plain)
            cursor.insertText(self._text[start:end], control)
            at = end
        cursor.insertText(self._text[at:], plain)
        cursor.endEditBlock()
        self.prompt.moveCursor(QTextCursor.MoveOperation.Start)

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self._text)
