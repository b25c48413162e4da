"""The `inglenook` command."""

import os
import sys
from importlib import import_module
from typing import Any

import click

from inglenook import __version__
from inglenook.cli.terminal import echo
from inglenook.faults import receiving_faults
from inglenook.folders import Folders
from inglenook.logs import logging_to_file
from inglenook_engine.errors import InglenookError

COMMANDS = ("ask", "chat", "models", "chats", "tools", "backup", "restore", "serve", "doctor")
"""Each command is the function `cli.<name>.<name>`, imported only when it is used."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"inglenook.cli.{cmd_name}"), cmd_name)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option("--model", metavar="MODEL", help="A name, a REPO[:QUANT] already pulled, or a path.")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.pass_context
def inglenook(context: click.Context, model: str | None, debug: bool) -> None:
    """Chat with language models on your own computer. With no command, open the window."""
    if context.invoked_subcommand:
        context.with_resource(receiving_faults(_warn))
    context.with_resource(logging_to_file(Folders.create()))
    if not context.invoked_subcommand:
        from inglenook.ui.startup.quick_imports import speed_up_imports

        speed_up_imports()
        from inglenook.ui.startup.app import run

        context.exit(run(model))
    elif model:
        raise click.UsageError(f"Put --model after {context.invoked_subcommand}.", context)


def main() -> None:
    arguments = sys.argv[1:]
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if debug := "--debug" in options:
        arguments.remove("--debug")  # So that it works after a command too.
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="replace")
    try:
        sys.exit(inglenook.main(arguments, "inglenook", standalone_mode=False))
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "inglenook"
        if isinstance(error, click.exceptions.NoArgsIsHelpError):
            error.show()
            sys.exit(2)
        _fail(f"{error.format_message()} See `{command} --help`.", 2)
    except click.Abort:
        sys.exit(130)
    except Exception as error:
        if debug:
            raise
        if isinstance(error, InglenookError | click.ClickException):
            _fail(str(error))
        if isinstance(error, OSError) and error.strerror:
            _fail(f"{error.strerror}: {os.fsdecode(error.filename or '')}".rstrip(": "))
        _fail(f"{type(error).__name__}: {error}. Run it again with --debug to see where.")


def _warn(message: str) -> None:
    echo(f"inglenook: {' '.join(message.splitlines())}", err=True)


def _fail(message: str, status: int = 1) -> None:
    _warn(message)
    sys.exit(status)
