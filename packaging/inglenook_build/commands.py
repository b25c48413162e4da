"""The commands of run.py."""

import argparse
import os
import subprocess
from pathlib import Path

from . import recipes
from .environment import set_up
from .places import BUILD, PACKAGING, ROOT, VENV, program
from .steps import SetupError, exit_status, say
from .system import need_qt_libraries, need_shared_python

CHECKS = (("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",))
PARALLEL = ("-n", "auto", "--maxprocesses=4", "--dist=worksteal")
"""pytest-xdist's options. Each worker may load a real model, so their number is bounded."""


def main(arguments: list[str]) -> int:
    match arguments:
        case ["test", *rest]:
            return exit_status(lambda: test(rest))
        case ["check"]:
            return exit_status(check)
        case ["package", *rest]:
            return exit_status(lambda: package(rest))
        case _:
            return exit_status(lambda: app(arguments))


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
    return become(program(VENV, "pytest"), [*PARALLEL, *arguments])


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


def package(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("run.py package", description="Build the installers.")
    parser.add_argument("--cuda", action="store_true", help="ship the CUDA back end too")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--quick", action="store_true", help="try it with this machine's engine")
    either.add_argument("--prove", action="store_true", help="then prove them (Linux, as root)")
    options = parser.parse_args(arguments)
    need_qt_libraries()
    need_shared_python()
    if options.quick:
        venv = VENV
        set_up(venv, dev=True)
    else:
        venv = BUILD / "venv"
        set_up(venv, dev=True, portable=recipes.portable(cuda=options.cuda))

    def module(name: str, *words: str) -> int:
        command = [str(program(venv, "python")), "-m", f"{__package__}.{name}", *words]
        return subprocess.call(command, cwd=PACKAGING)

    status = module("package", *["--quick"] * options.quick)
    return module("proof") if options.prove and not status else status


def become(command: Path, arguments: list[str]) -> int:
    """Hand this process over, so that signals and the exit status are the command's own."""
    if os.name == "posix":
        os.execv(command, [str(command), *arguments])
    return subprocess.call([command, *arguments])
