"""Where messages come from: a terminal with line editing, or the lines of a pipe."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from typing import Protocol

from prompt_toolkit import PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.application.current import set_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.input.typeahead import get_typeahead, store_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output
from prompt_toolkit.shortcuts import CompleteStyle

from inglenook.chats.markdown.blocks import normalised
from inglenook.cli.standard_input import read_input
from inglenook.cli.terminal import echo
from inglenook.decoding import decode_text, without_colour
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import MESSAGE_LIMIT

_CHUNK = 2**16
_HINT = "/help lists the commands. Ctrl+D leaves."


class Keyboard(Protocol):
    async def message(self, start: str) -> str | None:
        """The next message, edited from `start`. None when the user leaves."""

    async def answer(self, question: str) -> str:
        """The answer to a question that comes up during a reply."""

    def stoppable(self, stop: Callable[[], object]) -> AbstractContextManager[None]:
        """Within this block, Ctrl+C calls `stop`."""

    def aside(self) -> AbstractAsyncContextManager[None]:
        """Within this block, what is printed goes above the message that is being typed."""


class TerminalKeyboard:
    def __init__(self, commands: Collection[str]) -> None:
        self._stop: Callable[[], object] = lambda: None
        self._session = PromptSession[str](
            [("bold fg:ansiblue", "› ")],
            multiline=True,
            prompt_continuation="  ",
            placeholder=[("fg:ansibrightblack", _HINT)],
            key_bindings=self._bindings(),
            completer=_Completer(commands),
            complete_style=CompleteStyle.READLINE_LIKE,
            complete_while_typing=False,
            enable_suspend=True,
            output=create_output(always_prefer_tty=True),
        )

    def holding(self) -> AbstractContextManager[None]:
        """Keep Ctrl+C a key throughout. As a signal, it would also reach the tools' programs."""
        return self._session.input.raw_mode()

    async def message(self, start: str) -> str | None:
        try:
            return await self._session.prompt_async(default=start)
        except EOFError:
            return None

    async def answer(self, question: str) -> str:
        asking = PromptSession[str](output=self._session.output, interrupt_exception=EOFError)
        try:
            return await asking.prompt_async(question)
        except EOFError:
            self._stop()
            return ""
        finally:
            self._session.output.enable_bracketed_paste()
            self._session.output.flush()

    @contextmanager
    def stoppable(self, stop: Callable[[], object]) -> Iterator[None]:
        """Other keys are kept for the next message, so they never answer a tool's question."""
        source, output = self._session.input, self._session.output
        typed: list[KeyPress] = []

        def take(keys: list[KeyPress]) -> None:
            typed.extend(key for key in keys if key.key not in (Keys.ControlC, Keys.CPRResponse))
            if source.closed or any(key.key == Keys.ControlC for key in keys):
                stop()

        self._stop = stop
        take(get_typeahead(source))
        output.enable_bracketed_paste()
        output.flush()
        try:
            with source.attach(lambda: take(source.read_keys())):
                yield
        finally:
            output.disable_bracketed_paste()
            output.flush()
            store_typeahead(source, typed)

    @asynccontextmanager
    async def aside(self) -> AsyncIterator[None]:
        with set_app(self._session.app):
            async with in_terminal():
                with self.holding():  # `in_terminal` ends raw mode, which Enter needs to send.
                    yield

    def _bindings(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("enter")
        def send(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            if buffer.document.is_cursor_at_the_end and buffer.text.endswith("\\"):
                buffer.delete_before_cursor()
                buffer.insert_text("\n")
            else:
                buffer.validate_and_handle()

        @keys.add("escape", "enter")
        @keys.add("c-j")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("c-c")
        def clear(event: KeyPressEvent) -> None:
            event.current_buffer.reset(append_to_history=True)

        return keys


class _Completer(Completer):
    def __init__(self, commands: Collection[str]) -> None:
        self._commands = commands

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if path := re.fullmatch(r"/file +(.*)", typed):
            yield from PathCompleter(expanduser=True).get_completions(Document(path[1]), event)
        elif typed.startswith("/"):
            names = (name for name in self._commands if name.startswith(typed))
            yield from (Completion(name, -len(typed)) for name in names)


class PipedLines:
    """Each line is a message or a command. Ctrl+C ends the program, as it does any filter."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._unread = b""

    async def message(self, start: str) -> str | None:
        while not self._lines:
            more = await read_input(lambda source: source.read(_CHUNK))
            if not (data := self._unread + more):
                return None
            # In UTF-16 the byte of a line end is no boundary, so such input is decoded whole.
            wide = data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
            end = (0 if wide else data.rfind(b"\n") + 1) if more else len(data)
            if len(data) - end > 4 * MESSAGE_LIMIT:
                raise InglenookError("Standard input is over a message's limit of 4 MB. Use /file.")
            if lines := data[:end]:
                text = normalised(decode_text(without_colour(lines), "Standard input"))
                self._lines = text.removesuffix("\n").split("\n")
            self._unread = data[end:]
        return self._lines.pop(0)

    async def answer(self, question: str) -> str:
        echo("Denied, since there is no terminal to ask.", err=True)
        return ""

    def stoppable(self, stop: Callable[[], object]) -> AbstractContextManager[None]:
        return nullcontext()

    def aside(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()
