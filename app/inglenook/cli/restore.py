"""`inglenook restore`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

import click

from inglenook.cli.importing import import_chats
from inglenook.cli.terminal import echo, without_controls

if TYPE_CHECKING:
    from inglenook.transfer.backup.manifest import Manifest


@click.command()
@click.argument("file", type=Path)
@click.pass_context
def restore(context: click.Context, file: Path) -> None:
    """Merge a backup into what is here.

    Nothing here is replaced. Tool servers, remote models, RPC devices and the server come back
    switched off. A damaged backup changes nothing.
    """
    from inglenook.transfer.backup.reading import read_manifest

    manifest = read_manifest(file)
    context.invoke(import_chats, paths=(file,))
    echo(without_controls(asyncio.run(_restore_preferences(manifest))))


async def _restore_preferences(manifest: "Manifest") -> str:
    from inglenook.services import open_services
    from inglenook.transfer.backup.preferences import restore_preferences

    async with open_services() as app:
        said = await restore_preferences(manifest, app.settings, app.presets, app.tools.servers)
        app.chats.ask_others_to_reload()
        return said
