"""Draws a reply as it is written. Finished lines are printed once, and only the rest is redrawn."""

from typing import Literal

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from inglenook.chats.calls import wording
from inglenook.chats.calls.step import CallStep
from inglenook.chats.markdown.blocks import normalised
from inglenook.chats.markdown.streaming import StreamingParser
from inglenook.chats.records import Message
from inglenook.cli.chatting.rows import continues, lines_of
from inglenook.cli.terminal import echo, visible

Stream = Literal["reasoning", "text"]
SHOWN_OF_A_CALL = 400
"""How many characters of each argument and of the result are printed once a call has ended."""


class _Passage:
    """A stretch of the answer or the reasoning, of which the first rows may have been printed."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self.text = stream, ""
        self._parser = StreamingParser()
        self._printed = 0

    def lines(self, console: Console, writing: bool) -> tuple[list[Text], list[Text]]:
        """The lines that have become final since the last call, and those that may still change."""
        changing = self._parser.update(normalised(self.text), writing=writing)
        rows, start = self._parser.rows, self._printed
        end = max(start, changing) if writing else len(rows)
        while start < end < len(rows) and continues(rows[end]):
            end -= 1
        self._printed = end
        final = [*lines_of(rows[start:end], rows[start - 1] if start else None, console)]
        rest = [*lines_of(rows[end:], rows[end - 1] if end else None, console)]
        if self.stream == "reasoning":
            for line in (*final, *rest):
                line.stylize("dim italic")
        return final, rest


class ReplyView:
    """`take` each state of the message, `draw` at any pace, and `close` at the end."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live = Live(
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._spinner = Spinner("dots", style="dim")
        self._seen: dict[Stream, str] = {"reasoning": "", "text": ""}
        self._passage: _Passage | None = None
        self._calls_told = 0

    def take(self, message: Message) -> None:
        self._add("reasoning", message.reasoning)
        self._add("text", message.text)
        for call in message.calls[self._calls_told :]:
            if not call.has_ended:
                break
            self._end_passage()
            self._print([*_call_lines(call), Text()], err=True)
            self._calls_told += 1

    def draw(self, status: str) -> None:
        if not self._console.is_terminal:
            return
        final, rest = self._passage.lines(self._console, True) if self._passage else ([], [])
        # What is redrawn must fit on the screen, since lines that scroll off cannot be erased.
        room, width = max(self._console.height - 3, 1), self._console.width
        wrapped = [
            part
            for line in rest[-room:]
            for part in line.wrap(self._console, width, overflow="fold")
        ]
        self._spinner.update(text=Text(visible(status)[: width - 3], "dim"))
        self._live.update(Group(*wrapped[-room:], self._spinner))
        self._live.start()
        self._print(final)
        self._live.refresh()

    def close(self) -> None:
        """Print all that has come, and free the screen. Drawing may begin again afterwards."""
        self._end_passage()
        self._live.stop()

    def _add(self, stream: Stream, text: str) -> None:
        seen, self._seen[stream] = self._seen[stream], text
        if not text.startswith(seen):  # A late closing tag has turned the answer into reasoning.
            self._end_passage()
            seen = ""
        if new := text[len(seen) :]:
            if not (self._passage and self._passage.stream == stream):
                self._end_passage()
                self._passage = _Passage(stream)
            self._passage.text += new
            if not self._console.is_terminal:
                echo(new, nl=False, err=stream == "reasoning")

    def _end_passage(self) -> None:
        passage, self._passage = self._passage, None
        self._live.update(Group())
        if passage and not self._console.is_terminal:
            echo(nl=not passage.text.endswith("\n"), err=passage.stream == "reasoning")
        elif passage and (final := passage.lines(self._console, False)[0]):
            self._print([*final, Text()])

    def _print(self, lines: list[Text], err: bool = False) -> None:
        if lines and self._console.is_terminal:
            self._console.print(Text("\n").join(lines), soft_wrap=True)
        elif lines:
            echo("\n".join(line.plain for line in lines), err=err)


def _call_lines(call: CallStep) -> list[Text]:
    lines = [Text(visible(f"▸ {wording.headline(call)}"), "blue")]
    for name, value in (*call.argument_rows, *([("→", call.result)] if call.result else [])):
        left = len(value) - SHOWN_OF_A_CALL
        shown = value[:SHOWN_OF_A_CALL].rstrip() + f"… ({left:,} more characters)" * (left > 0)
        label = name if name == "→" else f"{name}:"
        lines.append(Text(visible(f"  {label} {shown}").replace("\n", "\n    "), "dim"))
    if note := wording.footnote(call):
        lines.append(Text(f"  {note}", "dim"))
    return lines
