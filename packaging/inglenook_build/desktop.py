"""A virtual X11 screen, and a window on it that is used as a person would use it."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from . import system
from .steps import SetupError

T = TypeVar("T")
PATIENCE = 180
TOOLS = {
    "Xvfb": system.DistroPackage("xvfb", "xorg-x11-server-Xvfb", "xorg-server-xvfb"),
    "xdotool": system.DistroPackage("xdotool", "xdotool", "xdotool"),
    "import": system.DistroPackage("imagemagick", "ImageMagick", "imagemagick"),
}


def need(tools: dict[str, system.DistroPackage]) -> None:
    if missing := [name for name in tools if not shutil.which(name)]:
        system.install(f"A tool ({', '.join(missing)})", [tools[name] for name in missing])


def wait_for(what: str, look: Callable[[], T | None], every: float = 0.25) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise SetupError(f"Waited {PATIENCE} s in vain for {what}.")
        time.sleep(every)
    return found


@contextmanager
def running(process: "subprocess.Popen[bytes]") -> Iterator["subprocess.Popen[bytes]"]:
    """Ends the process on the way out, if it has not ended."""
    with process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


class VirtualScreen:
    def __init__(self, display: str) -> None:
        self.display = display

    def run(self, *command: str | Path) -> str:
        env = os.environ | {"DISPLAY": self.display}
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout

    def find(self, title: str) -> str:
        """The id of the visible window whose title or class matches, or nothing."""
        return self.run("xdotool", "search", "--onlyvisible", "--limit=1", title).strip()

    def press(self, *keys: str) -> None:
        self.run("xdotool", "key", "--delay=100", *keys)

    def type(self, text: str) -> None:
        self.run("xdotool", "type", "--delay=10", text)

    def capture(self, path: Path) -> Path:
        self.run("import", "-silent", "-window", "root", "-depth", "8", path)
        return path


@contextmanager
def screen() -> Iterator[VirtualScreen]:
    need(TOOLS)
    command: Sequence[str] = ("Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1280x860x24")
    xvfb = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with running(xvfb):
        assert xvfb.stdout
        yield VirtualScreen(f":{int(xvfb.stdout.readline())}")
