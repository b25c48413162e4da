"""What the terminal has shown of a chat, so that only what is new gets printed."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from rich.text import Text

from inglenook.chats.calls.limits import MOST_ROUNDS
from inglenook.chats.records import Message
from inglenook.cli.chatting.reply_view import ReplyView
from inglenook.cli.terminal import plain_console, visible
from inglenook.documents import prompt_text

_ENDINGS = {
    "stopped": "Stopped. /continue goes on.",
    "length": "The reply reached its limit on length. /continue goes on.",
    "interrupted": "The reply was cut short when its program closed. /continue goes on.",
}
_REMEDIES = {
    "retry": "/retry tries again.",
    "choose_model": "/model NAME chooses another model, and /retry tries again.",
    "raise_context": "The window's Chat settings has the context. /new starts afresh.",
    "use_cpu": "The window's Models page can set it to the CPU. /retry tries again.",
}


class Screen:
    def __init__(self) -> None:
        self.console = plain_console()
        self._notes = self.console if self.console.is_terminal else plain_console(stderr=True)
        self._shown: dict[str, Message] = {}

    def note(self, words: str, style: str = "dim") -> None:
        """Say something that is no part of the chat. It stays out of a pipe."""
        self._notes.print(words, style=style, soft_wrap=not self._notes.is_terminal)

    def error(self, words: str) -> None:
        self.note(words, "red")

    def mark_shown(self, messages: Sequence[Message]) -> None:
        self._shown |= {message.id: message for message in messages}

    def unseen(self, branch: Sequence[Message]) -> list[Message]:
        """The finished messages that have not been printed, or have grown since."""
        return [
            message
            for message in branch
            if message.state != "writing"
            and (message.id not in self._shown or self._shown[message.id].text != message.text)
        ]

    def show(self, messages: Sequence[Message]) -> None:
        """Print stored messages. A pipe gets only the replies that it asked for."""
        self.mark_shown(messages)
        for message in messages if self.console.is_terminal else ():
            if message.role == "user":
                typed = visible(message.text).replace("\n", "\n  ")
                self.console.print(Text.assemble(("› ", "bold blue"), typed), soft_wrap=True)
                if message.attachments:
                    self.note(f"  Files: {', '.join(file.name for file in message.attachments)}")
                self.console.print()
            else:
                view = self.begin(message)
                view.close()
                self.show_ending(message)

    def begin(self, reply: Message) -> ReplyView:
        """A view that has taken the reply's steps so far, in their order."""
        view = ReplyView(self.console)
        for count in range(len(reply.steps)):
            view.take(replace(reply, steps=reply.steps[: count + 1]))
        return view

    def show_ending(self, reply: Message) -> None:
        """Say why a reply ended early, and what the model did not see."""
        if reply.problem:
            self.error(f"{reply.problem.message} {_REMEDIES[reply.problem.remedy]}")
        for words in (notes := [*_notes(reply)]):
            self.note(words)
        if notes or reply.problem:
            self.note("")


def _notes(reply: Message) -> Iterator[str]:
    if report := reply.report:
        yield from report.tool_problems
        if report.coverage:
            yield prompt_text.account(report.coverage)
        if report.images_unseen:
            yield f"Images that the model could not see: {report.images_unseen:,}."
        if report.messages_summarised:
            yield f"Earlier messages that were sent as a summary: {report.messages_summarised:,}."
        if report.messages_left_out:
            yield f"Earlier messages that did not fit: {report.messages_left_out:,}."
    if report and report.out_of_rounds:
        yield f"The reply was ended after {MOST_ROUNDS} rounds of tool calls. /continue goes on."
    elif reply.state in _ENDINGS:
        yield _ENDINGS[reply.state]
    elif reply.state == "complete" and not reply.steps:
        yield "The model wrote nothing. /retry tries again."
