"""`inglenook chats import`, and listing and undoing imports."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING

import click
import msgspec

from inglenook.chats.store import imports
from inglenook.cli.history import harmless, open_history
from inglenook.transfer.importing.outcome import Step, count, import_summary, undo_summary
from inglenook_engine.errors import InglenookError

if TYPE_CHECKING:
    from inglenook.transfer.importing.running import Run

# The window's way in: each step is a line of JSON, and closing the input cancels.
_piped_option = click.option("--piped", is_flag=True, hidden=True)


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@_piped_option
def import_chats(paths: tuple[Path, ...], piped: bool) -> None:
    """Bring in chats from a file, a zip or a folder.

    It reads the exports of ChatGPT, Claude, Open WebUI and llama.cpp's web UI, the chat folders
    of LM Studio and Jan, and Inglenook's own JSON. Importing again makes no duplicates.
    """
    for path in paths:
        if not path.exists():
            raise InglenookError(f"There is no file or folder at {path}. Check the path.")
    with open_history() as db, _watched(db, "Importing", piped) as run:
        outcome = run.bring_in(paths)
    if not piped:
        click.echo(import_summary(outcome))
        if outcome.id:
            click.echo(f"To undo it: inglenook chats undo-import {outcome.id}", err=True)
        if outcome.cancelled:
            click.echo("It was cancelled. Run it again to bring in the rest.", err=True)
            raise click.Abort


@click.command("imports")
def list_imports() -> None:
    """List the imports that can be undone, newest first."""
    with open_history() as db:
        found = imports.list_imports(db)
    for each in found:
        when = datetime.fromtimestamp(each.created)
        click.echo(
            harmless(f"{each.id}  {when:%Y-%m-%d %H:%M}  {count(each.chats)}  {each.source}")
        )
    if not found:
        click.echo("There are no imports to undo.", err=True)


@click.command("undo-import")
@click.argument("number", type=int, required=False)
@_piped_option
def undo_import(number: int | None, piped: bool) -> None:
    """Undo the last import, or the one with this NUMBER. Chats that you wrote in are kept."""
    with open_history() as db:
        found = [each.id for each in imports.list_imports(db) if number in (None, each.id)]
        if not found:
            raise InglenookError("There is no such import to undo. See `inglenook chats imports`.")
        with _watched(db, "Undoing", piped) as run:
            outcome = run.undo(found[0])
    if not piped:
        click.echo(undo_summary(outcome))
        if outcome.cancelled:
            raise click.Abort


@contextmanager
def _watched(db: Connection, doing: str, piped: bool) -> Iterator["Run"]:
    from inglenook.transfer.importing.running import Run

    cancelled = threading.Event()
    usual = signal.signal(signal.SIGINT, lambda *_: cancelled.set())
    try:
        if piped:
            _give_way(cancelled)
            yield Run(db, lambda step: click.echo(msgspec.json.encode(step)), cancelled.is_set)
            return
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task(doing, total=1)

            def show(step: Step) -> None:
                bar.update(task, completed=step.outcome.fraction)
                for skip in step.skips:
                    print(harmless(str(skip)))

            yield Run(db, show, cancelled.is_set)
    finally:
        signal.signal(signal.SIGINT, usual)


def _give_way(cancelled: threading.Event) -> None:
    """Leave the processor to a model that is replying, and stop when the window says or dies."""
    import psutil

    def wait() -> None:
        # Not through sys.stdin, whose lock a blocked thread would hold as the program ends.
        os.read(sys.stdin.fileno(), 1)
        cancelled.set()

    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))
    threading.Thread(target=wait, daemon=True).start()
