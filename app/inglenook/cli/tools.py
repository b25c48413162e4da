"""`inglenook tools`: list, add, import and remove MCP servers."""

import asyncio
from pathlib import Path
from typing import Any

import click
import msgspec

from inglenook.cli.terminal import echo, echo_json
from inglenook.folders import Folders
from inglenook.tools.config import ServerConfig
from inglenook.tools.records import PYTHON, Source
from inglenook.tools.sandbox import run_python
from inglenook.tools.secrets import masked
from inglenook.tools.toolbox import Toolbox
from inglenook.tools.typed import described, parse_pairs
from inglenook_engine.errors import InglenookError


@click.group()
def tools() -> None:
    """List, add and remove the tools that a model can call."""


@tools.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print an array of objects.")
@click.option("--start", is_flag=True, help="Start the servers, to check them and list afresh.")
def list_tools(as_json: bool, start: bool) -> None:
    """Show each server, with the tools that it had when it last ran."""
    toolbox = Toolbox(Folders.create())
    problems = asyncio.run(_start_all(toolbox)) if start else {}
    records = [_record(toolbox, each, problems.get(each.name)) for each in toolbox.sources.value]
    if as_json:
        echo_json(msgspec.json.format(msgspec.json.encode(records)))
    else:
        for record in records:
            _print(record, toolbox.servers.value.servers.get(record["name"]))
    if problems:
        raise InglenookError(" ".join(problems.values()))


@tools.command()
@click.argument("name")
@click.argument("command", nargs=-1, metavar="[-- COMMAND [ARG]...]")
@click.option("--url", metavar="URL", default="", help="The address of a Streamable HTTP server.")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="A variable for the command.")
@click.option("--header", multiple=True, metavar="'NAME: VALUE'", help="A header for the URL.")
def add(
    name: str, command: tuple[str, ...], url: str, env: tuple[str, ...], header: tuple[str, ...]
) -> None:
    """Add an MCP server. It starts when it is first used."""
    if bool(command) == bool(url):
        raise click.UsageError("Give either a command after --, or --url.")
    if (env and url) or (header and command):
        raise click.UsageError("--env goes with a command, and --header with --url.")
    config = ServerConfig(
        command=command[0] if command else "",
        args=command[1:],
        env=parse_pairs(env),
        # The window starts servers from the home folder, where a relative path would be lost.
        cwd=str(Path.cwd()) if any(map(_is_relative_path, command)) else "",
        url=url,
        headers=parse_pairs(header),
    )
    asyncio.run(Toolbox(Folders.create()).servers.put(name, config, need_keyring=True))
    echo(f"Added {name}. To check it: inglenook tools list --start")


@tools.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def import_servers(file: Path) -> None:
    """Add the servers in an mcpServers JSON file. None is started, and no call is allowed."""
    from inglenook.tools.importing import add_found, read_file

    found = read_file(file)
    if not (found.servers or found.problems):
        raise InglenookError(f"{file.name} lists no servers under mcpServers.")
    servers = Toolbox(Folders.create()).servers
    outcome = asyncio.run(add_found(found, servers, need_keyring=True))
    for name, config in outcome.servers.items():
        off = "" if config.enabled else ", switched off"
        echo(f"Added {name}{off}: {described(masked(config))}".replace("\n", "\n    "))
    for note in outcome.notes:
        echo(note, err=True)
    if outcome.problems:
        raise InglenookError(" ".join(outcome.problems))


@tools.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a server, with its secrets and permissions, and turn it off in every chat."""
    asyncio.run(_remove(name))
    echo(f"Removed {name}.")


async def _remove(name: str) -> None:
    from inglenook.services import open_services

    async with open_services() as app:
        await app.tools.servers.remove(name)
        await app.tool_choices.turn_off(name)


async def _start_all(toolbox: Toolbox) -> dict[str, str]:
    """Try the sandbox and each server that is switched on. Returns the problems, by name."""
    names = [source.name for source in toolbox.sources.value if source.enabled]
    try:
        offers = await asyncio.gather(*(toolbox.offer([name]) for name in names))
    finally:
        await toolbox.close()
    problems = {n: each.problems[0] for n, each in zip(names, offers, strict=True) if each.problems}
    trial = await run_python("1 + 1")
    return problems | ({PYTHON: trial.text} if trial.is_error else {})


def _record(toolbox: Toolbox, source: Source, problem: str | None) -> dict[str, Any]:
    stored = toolbox.servers.value.servers.get(source.name)
    config = masked(stored) if stored else ServerConfig()
    listed = (
        toolbox.listings.of(source.name, stored) if stored else toolbox.known([source.name]).tools
    )
    described_tools = [
        {
            "name": tool.own_name,
            "description": tool.description,
            "allowed": not stored or toolbox.servers.allows(tool),
        }
        for tool in listed or ()
    ]
    return {
        "name": source.name,
        "kind": source.kind,
        "enabled": source.enabled,
        "command": [config.command, *config.args] if config.command else None,
        "url": config.url or None,
        "tools": None if listed is None else described_tools,
        "problem": problem,
    }


def _print(record: dict[str, Any], config: ServerConfig | None) -> None:
    target = described(masked(config)).partition("\n")[0] if config else "built in"
    echo(f"{record['name']}: {target}{'' if record['enabled'] else ' (switched off)'}")
    if record["problem"]:
        echo("    It failed.")
    elif record["tools"] is None and record["enabled"]:
        echo("    It has not run yet. Add --start to see its tools.")
    for tool in record["tools"] or ():
        always = " (always allowed)" if config and tool["allowed"] else ""
        summary = " ".join(tool["description"].split()).partition(". ")[0][:100]
        echo(f"    {' '.join(tool['name'].split())}{always}  {summary}".rstrip())


def _is_relative_path(word: str) -> bool:
    try:
        return bool(word) and not Path(word).is_absolute() and Path(word).exists()
    except OSError:
        return False
