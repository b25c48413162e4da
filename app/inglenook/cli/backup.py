"""`inglenook backup`."""

from pathlib import Path

import click

from inglenook.cli.terminal import echo, without_controls


@click.command()
@click.argument("file", type=Path)
def backup(file: Path) -> None:
    """Write chats, projects, images and settings to one zip file.

    The app may be running. Keys and models are left out.
    """
    from inglenook.transfer.backup.writing import write_backup

    echo(without_controls(str(write_backup(file))))
