"""`inglenook backup`."""

from pathlib import Path

import click

from inglenook.cli.history import harmless
from inglenook.cli.terminal import echo


@click.command()
@click.argument("file", type=Path)
def backup(file: Path) -> None:
    """Write chats, projects, images and settings to one zip file.

    The app may be running. Keys and models are left out.
    """
    from inglenook.transfer.backup.writing import write_backup

    echo(harmless(str(write_backup(file))))
