"""`inglenook models`: list, pull, add and remove."""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

import click

from inglenook.cli.terminal import echo, plain_console
from inglenook.folders import Folders
from inglenook.models import companions
from inglenook.models.fits import Fit, fits_of
from inglenook.models.headers import KIND_WORDS
from inglenook.models.hub import specs
from inglenook.models.library import STARTER, Library
from inglenook.models.library_model import LibraryModel
from inglenook.models.units import context_text, size_text
from inglenook.settings import SettingsFile

if TYPE_CHECKING:
    from rich.console import Console

    from inglenook.models.hub.downloads import Companions, Download
    from inglenook.services import ModelServices

FITS = {
    "gpu": "fits on the GPU",
    "partly": "partly on the GPU",
    "cpu": "fits in memory",
    "too_big": "too big for free memory",
}
ACTIVITIES = {
    "starting": "Looking up",
    "waiting": "Waiting for another download of the same files",
    "checking": "Checking",
    "downloading": "Downloading",
    "retrying": "Reconnecting",
    "converting": "Converting",
}


@click.group()
def models() -> None:
    """List, download, add and remove models."""


@models.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print an array of objects.")
def list_models(as_json: bool) -> None:
    """Show the chat models on this computer, other apps' too."""

    async def work(services: ModelServices) -> None:
        library = services.library
        await library.scan()
        listed = [model for model in library.models.value if model.kind == "chat"]
        listed.sort(key=lambda model: model.name.casefold())
        devices = (await services.models.hardware()).devices if listed else ()
        fits = fits_of(listed, library, services.settings.value, devices)
        if as_json:
            echo(json.dumps([_record(m, fits.get(m.name)) for m in listed], indent=2))
        elif listed:
            _print_table(listed, fits)
        else:
            echo(f"No models yet. To get a small one: inglenook models pull {STARTER}")

    _run(work)


@models.command()
@click.argument("spec", metavar="REPO[:QUANT]")
@click.option(
    "--mtp/--no-mtp",
    default=None,
    help="Whether to fetch the model's MTP file, which speeds up replies. A new download does; "
    "--mtp also adds it to an earlier one.",
)
@click.option(
    "--vision/--no-vision",
    default=None,
    help="Whether to fetch the model's projector, with which it sees images. A new download "
    "does; --vision also adds it to a model that is here.",
)
def pull(spec: str, mtp: bool | None, vision: bool | None) -> None:
    """Download a model from Hugging Face, by name or link.

    A repository that has only safetensors is converted. If the download is interrupted, the same
    command goes on from where it stopped. Prints the model's name.
    """

    async def work(services: ModelServices) -> None:
        asked: dict[companions.CompanionKind, bool | None] = {"mtp": mtp, "mmproj": vision}
        wanted: Companions = None
        if (mtp, vision) != (None, None):
            new = not await services.library.pulled(specs.parse(spec))
            wanted = tuple(kind for kind, flag in asked.items() if flag or (new and flag is None))
        model = await _pull(services, spec, wanted)
        if note := services.downloads.all.value[-1].note:
            echo(note, err=True)
        elif mtp and not companions.place(model.path, "mtp").exists():
            cause = "it needs none, or its repository has none"
            cause = cause if model.ours else f"its folder belongs to {model.source}"
            echo(f"No MTP file was added to {model.name}: {cause}.", err=True)
        echo(model.name)

    _run(work)


@models.command()
@click.argument("path")
def add(path: str) -> None:
    """List a GGUF file, or a folder of them, without copying it."""

    async def work(services: ModelServices) -> None:
        added = await services.library.add(path)
        for model in added:
            remark = model.problem or ("" if model.kind == "chat" else KIND_WORDS[model.kind])
            echo(f"{model.name} ({remark})" if remark else model.name)
        if not added:
            echo(f"{path} has no GGUF files yet. Any put there will be listed.", err=True)

    _run(work)


@models.command()
@click.argument("model")
def remove(model: str) -> None:
    """Delete a download, or stop listing an added file or folder."""

    async def work(services: ModelServices) -> None:
        echo(await services.library.remove(model))

    _run(work)


@models.command("ensure-starter", hidden=True)
def ensure_starter() -> None:
    """Pull the starter if there is no model to chat with."""

    # This runs before every launch, so the usual case avoids building the services.
    folders = Folders.create()
    if not asyncio.run(Library(folders, SettingsFile(folders.settings_file)).default()):
        echo("Getting a first, small model.", err=True)
        _run(lambda services: _pull(services, STARTER))


def _run(work: Callable[[ModelServices], Awaitable[object]]) -> None:
    from inglenook.services import open_model_services

    async def run() -> None:
        async with open_model_services() as services:
            await work(services)

    asyncio.run(run())


async def _pull(services: ModelServices, spec: str, wanted: Companions = None) -> LibraryModel:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = _console(errors=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    figures = TextColumn("{task.fields[figures]}")
    progress = Progress(
        *columns, figures, console=console, transient=True, disable=not console.is_terminal
    )
    bar = progress.add_task(ACTIVITIES["starting"], total=None, figures="")
    said: set[tuple[str, int]] = set()

    def show(downloads: Sequence[Download]) -> None:
        now = downloads[-1]
        if now.phase == "starting" or not now.running:
            return
        activity, text = ACTIVITIES[now.phase], _figures(now)
        progress.update(
            bar, description=activity, completed=now.done, total=now.total, figures=text
        )
        # A log has no moving bar, so it gets a line for each tenth.
        if not console.is_terminal and (step := (activity, int(now.fraction * 10))) not in said:
            said.add(step)
            echo(f"{activity} {now.fraction:.0%} {text}".rstrip(), err=True)

    leave = services.downloads.all.listen(show)
    try:
        with progress:
            return await services.downloads.pull(spec, wanted)
    finally:
        leave()


def _figures(download: Download) -> str:
    if download.phase == "converting" or not download.total:
        return ""
    text = f"{size_text(download.done)} of {size_text(download.total)}"
    if (left := download.seconds_left) is not None:
        text += f", {size_text(download.speed)}/s, {left // 60:.0f}:{int(left % 60):02} left"
    return text


def _record(model: LibraryModel, fit: Fit | None) -> dict[str, object]:
    return {
        "name": model.name,
        "path": str(model.path),
        "size": model.size,
        "quantisation": model.quantisation or None,
        "context": model.context or None,
        "source": model.source,
        "fit": fit and fit.verdict,
        "problem": model.problem,
        "sees_images": model.sees_images,
        "uses_tools": model.uses_tools,
    }


def _print_table(listed: Sequence[LibraryModel], fits: dict[str, Fit]) -> None:
    from rich.table import Column, Table

    right = [Column(title, justify="right", no_wrap=True) for title in ("Size", "Context")]
    name, quantisation = Column("Name", overflow="fold"), Column("Quant", no_wrap=True)
    table = Table(
        name, right[0], quantisation, right[1], "Takes", "Fit", "Source", box=None, pad_edge=False
    )
    for model in listed:
        fit = fits.get(model.name)
        table.add_row(
            model.name,
            size_text(model.size),
            model.quantisation,
            context_text(model.context) if model.context else "",
            ", ".join(["images"] * model.sees_images + ["tools"] * model.uses_tools),
            FITS[fit.verdict] if fit else "cannot be loaded",
            model.source,
        )
    _console().print(table)
    for model in listed:
        if model.problem:
            echo(f"\n{model.name}: {model.problem}".encode(errors="replace").decode())


def _console(errors: bool = False) -> Console:
    """A console that reads no markup in names, and does not wrap lines when piped."""
    width = None if (sys.stderr if errors else sys.stdout).isatty() else 1000
    return plain_console(stderr=errors, width=width)
