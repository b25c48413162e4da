"""`inglenook ask`: one reply on standard output, and nothing in the history."""

import asyncio
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec
from msgspec.structs import replace
from rich.console import Console

from inglenook.folders import Folders
from inglenook.models.library import STARTER, Library
from inglenook.models.machine import Machine, live_settings_for, load_config_for
from inglenook.settings import SettingsFile
from inglenook_engine.connector import Connector
from inglenook_engine.errors import InglenookError
from inglenook_engine.events import PromptProgress, Text
from inglenook_engine.generation import Reply
from inglenook_engine.requests import MESSAGE_LIMIT, Request, Sampling, Turn, check_message_size

if TYPE_CHECKING:
    from inglenook.cli.files import AskedFiles


@click.command()
@click.argument("prompt", default="")
@click.option("--model", metavar="MODEL", help="A name, a REPO[:QUANT] already pulled, or a path.")
@click.option("--system", default="", help="A system prompt. There is none by default.")
@click.option("--temperature", type=click.FloatRange(0, 100), help="0 takes the likeliest token.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 2), help="Makes the reply repeatable.")
@click.option("--max-tokens", type=click.IntRange(1), help="The longest reply.")
@click.option("--context", type=click.IntRange(16, 2**24), help="Tokens of prompt and reply.")
@click.option("--gpu-layers", type=click.IntRange(0, 10_000), help="0 uses only the CPU.")
@click.option(
    "--file",
    "files",
    multiple=True,
    type=click.Path(path_type=Path, readable=False),
    help="A document or a folder to ask about. It may be repeated.",
)
@click.option("--read-all", is_flag=True, help="Go through every part of files that do not fit.")
@click.option("--json", "as_json", is_flag=True, help="Print one object, with what the model saw.")
def ask(
    prompt: str,
    model: str | None,
    system: str,
    temperature: float | None,
    seed: int | None,
    max_tokens: int | None,
    files: tuple[Path, ...],
    read_all: bool,
    as_json: bool,
    **load: Any,
) -> None:
    """Ask one question. Piped input is added to PROMPT."""
    text = "\n\n".join(part for part in (prompt, _piped()) if part.strip())
    if not text:
        raise click.UsageError("Give a prompt, as an argument or on standard input.")
    check_message_size(text)
    turns = [Turn("system", system)] * bool(system) + [Turn("user", text)]
    sampling = Sampling(temperature=temperature, seed=seed, max_tokens=max_tokens)
    sampling.check()
    request = Request(messages=tuple(turns), sampling=sampling)
    overrides = {name: value for name, value in load.items() if value is not None}
    attached = None
    if files:
        from inglenook.cli.files import AskedFiles

        attached = AskedFiles(files, read_all)
    reply = asyncio.run(_ask(model, overrides, request, attached, stream=not as_json))
    if as_json:
        read = attached.as_json() if attached else {"sources": []}
        click.echo(msgspec.json.encode(msgspec.structs.asdict(reply) | read))
    elif not reply.text.endswith("\n"):
        click.echo()
    if attached and not as_json:
        click.echo(attached.account(), err=True)
    if reply.finish_reason == "length" and reply.completion_tokens != max_tokens:
        click.echo("The reply was cut at the end of the context. Raise --context.", err=True)


def _piped() -> str:
    if not sys.stdin or sys.stdin.isatty():
        return ""
    from inglenook.decoding import decode_text, without_colour

    # UTF-32 takes four bytes for what is one in the message.
    piped = sys.stdin.buffer.read(4 * MESSAGE_LIMIT + 1)
    if len(piped) > 4 * MESSAGE_LIMIT:
        raise InglenookError("Standard input is over a message's limit of 4 MB. Use --file.")
    return decode_text(without_colour(piped), "Standard input")


async def _ask(
    name: str | None,
    overrides: dict[str, Any],
    request: Request,
    files: "AskedFiles | None",
    stream: bool,
) -> Reply:
    folders = Folders.create()
    settings = SettingsFile(folders.data / "settings.json")
    library = Library(folders, settings)
    if not (model := await (library.default() if name is None else library.find(name))):
        raise InglenookError(f"There is no model yet. Run `inglenook models pull {STARTER}`.")
    recipe = load_config_for(model, settings.value, folders)
    recipe = replace(recipe, options=replace(recipe.options, **overrides), disk_cache=None)
    connector = Machine().connect(recipe)
    connector.configure(live_settings_for(model, settings.value))
    try:
        if files:
            request = await files.brief(request, connector, folders, settings, library)
        return await _converse(connector, model.name, request, stream)
    finally:
        await connector.stop()


async def _converse(connector: Connector, name: str, request: Request, stream: bool) -> Reply:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    with console.status("Loading the model") as progress:
        connector.status.model.listen(lambda s: progress.update(f"Loading {s.progress:.0%}"))
        for note in (await connector.start()).notes:
            console.print(f"{name}: {note}", style="dim")
        async with await connector.submit(request) as generation:
            async for event in generation:
                if isinstance(event, PromptProgress):
                    progress.update(f"Reading {event.done:,} of {event.total:,} tokens")
                elif isinstance(event, Text) and not stream:
                    progress.update("Writing")
                elif isinstance(event, Text):
                    progress.stop()
                    if console.is_terminal:
                        console.print(event.reasoning, style="dim", end="")
                    print(event.answer, end="", flush=True)
            return await generation.result()
