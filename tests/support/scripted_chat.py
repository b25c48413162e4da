"""`inglenook chat` on scripted models, and a pseudo-terminal in which a test works it."""

import asyncio
import os
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

COMMAND = [sys.executable, "-m", "tests.support.scripted_chat"]
ROOT = Path(__file__).parents[2]


class Terminal:
    """`raw` is all that the program wrote, and `text` is the screen with its scrollback."""

    def __init__(self, *arguments, columns=70, rows=12):
        import termios

        import pyte

        self._fd, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (rows, columns))
        self._screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self._screen.write_process_input = self.type
        self._stream, self.raw = pyte.ByteStream(self._screen), b""
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [*COMMAND, *arguments],
            cwd=ROOT,
            env=inherited | {"TERM": "xterm"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        asyncio.get_running_loop().add_reader(self._fd, self._read)

    @property
    def text(self):
        screen = self._screen
        above = (
            "".join(line[x].data for x in range(screen.columns)) for line in screen.history.top
        )
        return "\n".join(line.rstrip() for line in (*above, *screen.display)).rstrip()

    def type(self, keys):
        os.write(self._fd, keys.encode())

    async def shows(self, text, times=1, at_prompt=True):
        """Wait for `text`, and then by default for an empty prompt below it."""
        for _ in range(600):
            shown = self.text
            waits = shown.endswith("› /help lists the commands. Ctrl+D leaves.")
            if shown.count(text) >= times and (waits or not at_prompt):
                return
            await asyncio.sleep(0.05)
        raise AssertionError(f"{text!r} is not in:\n{self.text}")

    async def leave(self):
        self.type("\x04")
        return await asyncio.to_thread(self.process.wait, 30)

    def close(self):
        self.process.kill()
        self.process.wait()
        asyncio.get_running_loop().remove_reader(self._fd)
        os.close(self._fd)

    def _read(self):
        with suppress(OSError):
            self.raw += (data := os.read(self._fd, 65536))
            self._stream.feed(data)


@asynccontextmanager
async def terminal_chat(*arguments):
    terminal = Terminal(*arguments)
    try:
        await terminal.shows("›")
        yield terminal
    finally:
        terminal.close()


if __name__ == "__main__":
    from inglenook.cli import chat
    from inglenook.cli.main import main
    from tests.support.scripted_app import ScriptedMachine

    machine = ScriptedMachine()
    machine.scripts["first"].token_seconds = 0.001
    machine.scripts["second"].reply = lambda request: f"Turns: {len(request.messages)}."
    machine.scripts["second"].sees_images = True
    chat.open_model_services = partial(chat.open_model_services, machine)
    sys.argv.insert(1, "chat")
    main()
