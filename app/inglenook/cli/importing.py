"""`inglenook chats import`."""

import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import click

from inglenook.cli.history import open_history
from inglenook.cli.terminal import echo, without_controls
from inglenook.transfer.importing.outcome import ImportProgress, Outcome, import_summary
from inglenook_engine.errors import InglenookError


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
def import_chats(paths: tuple[Path, ...]) -> None:
    """Bring in chats from a file, a zip or a folder.

    It reads the exports of ChatGPT, Claude, Open WebUI and llama.cpp's web UI, the chat folders
    of LM Studio and Jan, and Inglenook's own JSON. Importing again makes no duplicates.
    """
    for path in paths:
        if not path.exists():
            raise InglenookError(f"There is no file or folder at {path}. Check the path.")
    cancelled = threading.Event()
    usual = signal.signal(signal.SIGINT, lambda *_: cancelled.set())
    try:
        outcome = _with_progress(paths, cancelled)
    finally:
        signal.signal(signal.SIGINT, usual)
    echo(import_summary(outcome))
    if outcome.id:
        echo("To undo it, choose File › Import chats… in the window.", err=True)
    if outcome.cancelled:
        echo("It was cancelled. Run it again to bring in the rest.", err=True)
        raise click.Abort


def _with_progress(paths: Sequence[Path], cancelled: threading.Event) -> Outcome:
    from rich.console import Console
    from rich.progress import Progress

    from inglenook.transfer.importing.importer import ChatImporter

    console = Console(stderr=True)
    # If the bar redirected standard output, skip reasons would go to standard error and be missing
    # from a pipe.
    bar = Progress(
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
    )
    with open_history() as db, bar:
        task = bar.add_task("Importing", total=1)

        def show(step: ImportProgress) -> None:
            bar.update(task, completed=step.outcome.fraction)
            for skip in step.skips:
                print(without_controls(str(skip)))

        return ChatImporter(db, show, cancelled.is_set).bring_in(paths)
