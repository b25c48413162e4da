"""The commands of run.py."""

import os
import subprocess
import sys
from pathlib import Path

from .environment import set_up
from .places import ROOT, VENV, program
from .steps import SetupError, say
from .system import need_qt_libraries

CHECKS = (("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",))


def main(arguments: list[str]) -> int:
    try:
        match arguments:
            case ["test", *rest]:
                return test(rest)
            case ["check"]:
                return check()
            case _:
                return app(arguments)
    except SetupError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from here.")
        return 130


def app(arguments: list[str]) -> int:
    if opens_window(arguments):
        need_qt_libraries()
    set_up(VENV)
    inglenook = program(VENV, "inglenook")
    if not arguments and subprocess.call([inglenook, "models", "ensure-starter"]):
        say("The starter model was not fetched. The window offers it again.")
    return become(inglenook, arguments)


def opens_window(arguments: list[str]) -> bool:
    """Whether no command is named. Commands must work on a machine with no desktop."""
    words = iter(arguments)
    for word in words:
        if word == "--model":
            next(words, None)
        elif word != "--debug" and not word.startswith("--model="):
            return False
    return True


def test(arguments: list[str]) -> int:
    need_qt_libraries()
    set_up(VENV, dev=True)
    os.chdir(ROOT)
    return become(program(VENV, "pytest"), arguments)


def check() -> int:
    set_up(VENV, dev=True)
    failed = []
    for name, *arguments in CHECKS:
        say(title := " ".join([name, *arguments]))
        if subprocess.call([program(VENV, name), *arguments], cwd=ROOT):
            failed.append(title)
    if failed:
        raise SetupError(f"These checks failed: {', '.join(failed)}.")
    return 0


def become(command: Path, arguments: list[str]) -> int:
    """Hand this process over, so that signals and the exit status are the command's own."""
    if os.name == "posix":
        os.execv(command, [str(command), *arguments])
    return subprocess.call([command, *arguments])
