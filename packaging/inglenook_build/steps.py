"""Running the steps of a set-up, and telling the user how they go."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


class SetupError(Exception):
    """A step failed. The message names the cause and the remedy."""


def say(text: str) -> None:
    # Standard output belongs to the app: `python run.py ask --json` must print only JSON.
    print(f"==> {text}", file=sys.stderr, flush=True)


@contextmanager
def timed(title: str) -> Iterator[None]:
    say(title)
    start = time.monotonic()
    yield
    print(f"    {title}: done in {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)


def exit_status(command: Callable[[], int]) -> int:
    try:
        return command()
    except SetupError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from here.")
        return 130


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path = Path()) -> None:
    """Run a command with its output on standard error, leaving piped input for the app."""
    try:
        status = subprocess.call(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=2)
    except OSError as error:
        raise SetupError(f"Could not run {command[0]}: {error.strerror}.") from error
    if status:
        name = " ".join(Path(word).name for word in command[:4])
        raise SetupError(f"`{name}` failed with status {status}. Its own message is above.")


def output(*command: str | Path) -> str:
    """What a command prints, or nothing if it is missing or fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except OSError:
        return ""
    return "" if done.returncode else done.stdout
