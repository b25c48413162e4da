"""`inglenook chats`: the history from the command line, also while the window is open."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import get_args

import click
import msgspec

from inglenook.chats.records import SearchHit
from inglenook.chats.store import chat_rows, search
from inglenook.chats.store.archive import read_archive
from inglenook.chats.store.database import snapshot
from inglenook.cli import importing
from inglenook.cli.history import read_history
from inglenook.cli.terminal import echo, echo_json, without_controls
from inglenook.transfer import export
from inglenook_engine.errors import InglenookError

_json_option = click.option("--json", "as_json", is_flag=True, help="Print an array of objects.")


@click.group(commands=[importing.import_chats])
def chats() -> None:
    """List, search, import and export your chats."""


@chats.command("list")
@_json_option
def list_chats(as_json: bool) -> None:
    """List the chats: pinned ones, then the newest."""
    with read_history() as db:
        found = [chat for chat in chat_rows.list_chats(db) if chat.trashed is None]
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
    """Find the titles and messages that hold every word of TEXT, by chat, newest first."""
    everything = search.SearchScope(chats=None, messages=None)
    with read_history() as db, snapshot(db):
        found = search.search_chats(db, " ".join(text), everything)
    if as_json:
        hits = (msgspec.structs.asdict(hit) for chat in found for hit in chat.hits)
        _print_json([{"id": fields.pop("chat"), **fields} for fields in hits])
    elif found:
        click.echo("\n".join(line for chat in found for line in _lines_of(chat)))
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
    exported, damaged = 0, 0
    with read_history() as db:
        destination = export.ExportFolder(folder, kind)
        listed, whole = chat_rows.list_readable(db)
        found = sorted((c for c in listed if c.trashed is None), key=lambda chat: chat.created)
        hidden = not console.is_terminal
        for chat in track(found, "Exporting", console=console, transient=True, disable=hidden):
            try:
                with snapshot(db):
                    archive = read_archive(db, chat.id)
                if archive:
                    destination.add(archive)
                    exported += 1
            except InglenookError:
                raise  # The folder cannot be written to, so the other chats would fail too.
            except Exception as error:
                damaged += 1
                line = _line(chat.id, chat.updated, chat.title)
                click.echo(f"Not exported: {line} ({without_controls(str(error))})", err=True)
    echo(f"Exported {exported} chat{'s' * (exported != 1)} to {folder}")
    if damaged or not whole:
        raise InglenookError(
            "The history is damaged, so some chats may be missing from the export."
        )


def _print_json(value: object) -> None:
    echo_json(msgspec.json.format(msgspec.json.encode(value)))


def _line(chat: str, when: float, title: str) -> str:
    return without_controls(f"{chat}  {_date(when)}  {title or 'New chat'}")


def _date(when: float) -> str:
    return f"{datetime.fromtimestamp(when):%Y-%m-%d %H:%M}"


def _lines_of(chat: search.ChatHits) -> Iterator[str]:
    yield _line(chat.chat, chat.updated, chat.title)
    yield from (f"    {_date(hit.created)}  {_marked(hit)}" for hit in chat.hits if hit.message)


def _marked(hit: SearchHit) -> str:
    snippet = without_controls(hit.snippet)
    for start, end in reversed(hit.matches):
        snippet = snippet[:start] + click.style(snippet[start:end], bold=True) + snippet[end:]
    return snippet
