"""`inglenook chats`: the history from the command line, also while the window is open."""

from datetime import datetime
from pathlib import Path
from sqlite3 import Connection
from typing import get_args

import click
import msgspec

from inglenook.chats.records import ChatSummary, SearchHit
from inglenook.chats.store import chat_rows
from inglenook.chats.store.archive import read_archive
from inglenook.chats.store.database import snapshot
from inglenook.chats.store.search import search
from inglenook.cli import importing
from inglenook.cli.history import harmless, open_history
from inglenook.transfer import export

_json_option = click.option("--json", "as_json", is_flag=True, help="Print an array of objects.")


@click.group(commands=[importing.import_chats])
def chats() -> None:
    """List, search, import and export your chats."""


@chats.command("list")
@_json_option
def list_chats(as_json: bool) -> None:
    """List the chats: pinned ones, then the newest."""
    with open_history() as db:
        found = _live_chats(db)
    if as_json:
        fields = ("id", "title", "created", "updated", "pinned", "model")
        _print_json([{name: getattr(chat, name) for name in fields} for chat in found])
    elif found:
        click.echo("\n".join(_line(chat.id, chat.updated, chat.title) for chat in found))
    else:
        click.echo("There are no chats yet.", err=True)


@chats.command("search", context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@_json_option
def search_chats(text: tuple[str, ...], as_json: bool) -> None:
    """Find the titles and messages that hold every word of TEXT."""
    with open_history() as db:
        hits = search(db, " ".join(text), limit=None)
    if as_json:
        found = map(msgspec.structs.asdict, hits)
        _print_json([{"id": fields.pop("chat"), **fields} for fields in found])
    elif hits:
        click.echo("\n".join(map(_hit, hits)))
    else:
        click.echo("Nothing was found.", err=True)


@chats.command("export")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--format",
    "kind",
    type=click.Choice(get_args(export.TextFormat), case_sensitive=False),
    default="json",
    show_default=True,
    help="JSON keeps every branch; the others keep the one that is showing.",
)
def export_chats(folder: Path, kind: export.TextFormat) -> None:
    """Write each chat to its own file in DIR."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    with open_history() as db, snapshot(db):
        destination = export.ExportFolder(folder, kind)
        found = sorted(_live_chats(db), key=lambda chat: chat.created)
        hidden = not console.is_terminal
        for chat in track(found, "Exporting", console=console, transient=True, disable=hidden):
            if archive := read_archive(db, chat.id):
                destination.add(archive)
    click.echo(f"Exported {len(found)} chat{'s' * (len(found) != 1)} to {folder}")


def _live_chats(db: Connection) -> list[ChatSummary]:
    return [chat for chat in chat_rows.list_chats(db) if chat.trashed is None]


def _print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def _line(chat: str, when: float, title: str) -> str:
    return harmless(f"{chat}  {datetime.fromtimestamp(when):%Y-%m-%d %H:%M}  {title or 'New chat'}")


def _hit(hit: SearchHit) -> str:
    line = _line(hit.chat, hit.created, hit.title)
    if hit.message is None:
        return line
    snippet = harmless(hit.snippet)
    for start, end in reversed(hit.matches):
        snippet = snippet[:start] + click.style(snippet[start:end], bold=True) + snippet[end:]
    return f"{line}\n    {snippet}"
