"""Uses an installed Inglenook from outside, by its command line and its window."""

import copy
import json
import os
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from inglenook.chats.records import Chat, ChatSettings, Message, plain_steps
from inglenook.chats.store.archive import Archive, save_archive
from inglenook.chats.store.database import open_database, transaction
from inglenook.chats.store.message_rows import read_messages
from inglenook_engine.requests import Sampling

from .desktop import PATIENCE, VirtualScreen, running, wait_for
from .places import BUILD
from .steps import SetupError, say

SAMPLE_TITLE = "Quadratics"
SAMPLE = r"""The roots of $ax^2 + bx + c$ are

$$x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}$$

```python
def roots(a, b, c):  # both may be complex
    d = (b**2 - 4 * a * c) ** 0.5
    return {"low": (-b - d) / (2 * a), "high": (-b + d) / (2 * a)}
```
"""
STORY = "Write a very long story about a dragon, in twenty chapters."
CAPITAL = "What is the capital of France?"


def expect(holds: object, what: str) -> None:
    if not holds:
        raise SetupError(f"Expected {what}.")


class App:
    """A program with a data folder of its own. Its screenshots go to `shots`."""

    def __init__(self, program: Path, data: Path, shots: Path = BUILD) -> None:
        self.program = program
        self.data = data
        self.shots = shots
        self.needs_loopback = False
        """Unless this is set, a program in the bare system has no network at all."""

    def with_new_data(self, name: str) -> Self:
        """The same program, with an empty data folder beside this one's."""
        other = copy.copy(self)
        other.data = self.data.with_name(name)
        shutil.rmtree(other.data, ignore_errors=True)
        other.data.mkdir(parents=True)
        return other

    def path_to(self, file: Path) -> str:
        """The path by which the program reaches a file or folder of this system."""
        return str(file)

    def start(
        self, *arguments: str | Path, env: Mapping[str, str], **streams: Any
    ) -> "subprocess.Popen[bytes]":
        env = os.environ | {"INGLENOOK_HOME": str(self.data), **env}
        return subprocess.Popen([self.program, *arguments], env=env, **streams)

    def run(self, *arguments: str | Path, typed: str = "", **env: str) -> str:
        """Run a command that must succeed, and give what it printed."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with running(self.start(*arguments, env=env, **pipes)) as process:
            printed = process.communicate(typed.encode(), timeout=10 * PATIENCE)[0]
        expect(not process.returncode, f"`{arguments[0]}` to succeed")
        return printed.decode()

    def refusal(self, *arguments: str | Path) -> str:
        """Run a command that must fail, and give its message."""
        pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with running(self.start(*arguments, env={}, **pipes)) as process:
            said = process.communicate(timeout=10 * PATIENCE)[1].decode()
        expect(process.returncode == 1 and "Traceback" not in said, f"a plain error, not {said!r}")
        return said

    def json(self, *arguments: str | Path, **env: str) -> Any:
        return json.loads(self.run(*arguments, "--json", **env))

    def answers(self, model: Path, *options: str, **env: str) -> None:
        greedy = ("--temperature=0", "--max-tokens=8")
        reply = self.json("ask", CAPITAL, "--model", model, *greedy, *options, **env)
        expect("Paris" in reply["text"], f"Paris in the answer {reply['text']!r}")

    def replies(self) -> list[tuple[str, str]]:
        """The state and text of each stored reply, oldest first."""
        with closing(sqlite3.connect(self.data / "chats.sqlite")) as db:
            query = "SELECT state, text FROM messages WHERE role = 'assistant' ORDER BY created"
            return db.execute(query).fetchall()

    def messages(self, chat: str) -> list[Message]:
        with closing(sqlite3.connect(self.data / "chats.sqlite")) as db:
            return read_messages(db, chat)

    def add_question(self, title: str, draft: str, **settings: Any) -> None:
        """Store a chat, with its title as its id, whose replies are greedy and short."""
        chosen = ChatSettings(sampling=Sampling(temperature=0, max_tokens=48), **settings)
        chat = Chat(
            id=title,
            title=title,
            named=True,
            created=1e9,
            updated=1e9,
            settings=chosen,
            draft=draft,
        )
        self._store(chat, [])

    def add_sample_chat(self, reply: str = SAMPLE) -> None:
        """Store a chat with maths and code, which a small model cannot be trusted to write."""
        chat = Chat(id="sample", title=SAMPLE_TITLE, named=True, created=1e9, updated=1e9, leaf="a")
        messages = [
            Message(
                id="q",
                parent=None,
                role="user",
                steps=plain_steps("Solve it, with code."),
                created=1e9,
            ),
            Message(id="a", parent="q", role="assistant", steps=plain_steps(reply), created=1e9),
        ]
        self._store(chat, messages)

    def _store(self, chat: Chat, messages: list[Message]) -> None:
        self.data.mkdir(parents=True, exist_ok=True)
        with closing(open_database(self.data / "chats.sqlite")) as db, transaction(db):
            save_archive(db, Archive(chat, messages, []))

    @contextmanager
    def window(
        self, screen: VirtualScreen, *arguments: str | Path, title: str = "Inglenook$", **env: str
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """The open window, which must then quit cleanly on Ctrl+Q."""
        env = {"DISPLAY": screen.display, "QT_QPA_PLATFORM": "xcb", **env}
        with running(self.start(*arguments, env=env, stdin=subprocess.DEVNULL)) as process:

            def shown() -> str:
                expect(process.poll() is None, "the window to open")
                return screen.find(title)

            screen.run("xdotool", "windowfocus", "--sync", wait_for("the window", shown))
            settle(screen, self.data / "screen.gray")
            try:
                yield process
            except SetupError:
                say(f"The screen is in {screen.capture(BUILD / 'failure.png')}")
                raise
            screen.press("ctrl+q")
            wait_for("the app to quit", lambda: process.poll() is not None)
            expect(not process.returncode, f"a clean exit, not status {process.returncode}")

    def chat(self, screen: VirtualScreen, text: str, length: int = 20) -> str:
        """Send `text` in a new chat, and press Stop after `length` characters. Gives its state."""
        before = len(self.replies())
        screen.press("ctrl+n")
        screen.type(text)
        screen.press("Return")

        def reply() -> tuple[str, str]:
            return next(iter(self.replies()[before:]), ("writing", ""))

        wait_for(f"a reply to {text!r}", lambda: reply()[0] != "writing" or reply()[1][length:])
        screen.press("Escape")
        wait_for("the reply to stop", lambda: reply()[0] != "writing")
        state, written = reply()
        expect(written and state in ("complete", "stopped"), f"a reply, not {state} {written!r}")
        settle(screen, self.data / "screen.gray")
        return state

    def command(self, screen: VirtualScreen, name: str) -> None:
        """Run a command from the palette."""
        screen.press("ctrl+shift+p")
        settle(screen, self.data / "screen.gray")
        screen.type(name)
        screen.press("Return")

    def photograph(self, screen: VirtualScreen, name: str) -> None:
        settle(screen, self.data / "screen.gray")
        self.shots.mkdir(parents=True, exist_ok=True)
        screen.capture(self.shots / f"{name}.png")

    def open_chat(self, screen: VirtualScreen, word: str, title: str) -> None:
        screen.press("ctrl+k")
        screen.type(word)
        settle(screen, self.data / "screen.gray")
        screen.press("Return")
        wait_for(f"a search for {word!r} to open its chat", lambda: screen.find(title))
        settle(screen, self.data / "screen.gray")


def difference(one: bytes, other: bytes) -> int:
    return 0 if one == other else sum(map(int.__ne__, one, other))


CURSOR = 100
"""How many pixels a blinking text cursor may change between two screenshots."""


def settle(screen: VirtualScreen, scratch: Path) -> None:
    """Wait until the screen shows text, which has many greys, and has been still for a second."""
    last = b""

    def still() -> bool:
        nonlocal last
        before, last = last, screen.capture(scratch).read_bytes()
        return len(set(before)) > 128 and difference(before, last) < CURSOR

    wait_for("the window to come to rest", still, every=1)
