"""`inglenook ask`: one reply on standard output, and nothing in the history."""

import asyncio
import sys
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Literal

import click
import msgspec
from rich.status import Status

from inglenook.chats.calls import wording
from inglenook.chats.calls.limits import MOST_ROUNDS
from inglenook.chats.calls.runner import CallRunner
from inglenook.chats.prompt.builder import PromptSource
from inglenook.chats.records import Activity, ChatSettings, Message, plain_steps
from inglenook.chats.writer import STATES, ReplyWriter
from inglenook.cli.activity import doing
from inglenook.cli.approval import TerminalApproval, call_as_json
from inglenook.cli.asked_model import AskedModel
from inglenook.cli.files import AskedFiles, why_unseen
from inglenook.cli.model_choice import choose_model
from inglenook.cli.terminal import echo, echo_json, plain_console
from inglenook.documents.search import PassageSearch
from inglenook.folders import Folders
from inglenook.models.engine_host import EngineHost
from inglenook.models.library import Library
from inglenook.models.library_model import LibraryModel
from inglenook.models.loaded import LoadedModels
from inglenook.models.remote import RemoteModels
from inglenook.settings import SettingsFile
from inglenook.tasks import Tasks
from inglenook.tools.records import FILES
from inglenook.tools.toolbox import Toolbox
from inglenook_engine.errors import InglenookError
from inglenook_engine.generation import Reply
from inglenook_engine.requests import EFFORTS, MESSAGE_LIMIT, Effort, Sampling, check_message_size

_NO_EFFORTS = "This model has no levels of reasoning effort, so --reasoning-effort does nothing."


@click.command()
@click.argument("prompt", default="")
@click.option("--model", metavar="MODEL", help="A name, a pulled REPO[:QUANT], a path or ID@HOST.")
@click.option("--system", default="", help="A system prompt. There is none by default.")
@click.option("--temperature", type=click.FloatRange(0, 100), help="0 takes the likeliest token.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 2), help="Makes the reply repeatable.")
@click.option("--max-tokens", type=click.IntRange(1), help="The longest reply.")
@click.option(
    "--reasoning-effort",
    type=click.Choice(["none", *EFFORTS], case_sensitive=False),
    help="How hard the model thinks. It takes its nearest level; none turns thinking off.",
)
@click.option("--context", type=click.IntRange(16, 2**24), help="Tokens of prompt and reply.")
@click.option("--gpu-layers", type=click.IntRange(0, 10_000), help="0 uses only the CPU.")
@click.option(
    "--file",
    "files",
    multiple=True,
    type=click.Path(path_type=Path, readable=False),
    help="A document, an image or a folder to ask about. It may be repeated.",
)
@click.option("--read-all", is_flag=True, help="Go through every part of files that do not fit.")
@click.option(
    "--tool",
    "tools",
    multiple=True,
    metavar="NAME",
    help="Offer the model python, files, or a server's tools. It may be repeated.",
)
@click.option("--yes", is_flag=True, help="Allow the servers' calls without asking.")
@click.option("--json", "as_json", is_flag=True, help="Print one object, with what the model saw.")
def ask(
    prompt: str,
    model: str | None,
    system: str,
    temperature: float | None,
    seed: int | None,
    max_tokens: int | None,
    reasoning_effort: Effort | Literal["none"] | None,
    files: tuple[Path, ...],
    read_all: bool,
    tools: tuple[str, ...],
    yes: bool,
    as_json: bool,
    **load: Any,
) -> None:
    """Ask one question. Piped input is added to PROMPT."""
    text = "\n\n".join(part for part in (prompt, _piped()) if part.strip())
    if not text:
        raise click.UsageError("Give a prompt, as an argument or on standard input.")
    check_message_size(text)
    if FILES in tools and not files:
        raise click.UsageError("--tool files has nothing to read. Give it a --file.")
    sampling = Sampling(temperature=temperature, seed=seed, max_tokens=max_tokens)
    chat_settings = ChatSettings(
        system_prompt=system,
        sampling=sampling,
        thinking=reasoning_effort != "none",
        reasoning_effort=None if reasoning_effort == "none" else reasoning_effort,
        tools=tools,
    ).checked()
    overrides = {name: value for name, value in load.items() if value is not None}
    attached = AskedFiles(files, read_all)
    writer = asyncio.run(_ask(model, overrides, text, chat_settings, attached, yes, not as_json))
    reply = writer.message.value
    assert reply.report
    if as_json:
        result = Reply(
            text=reply.text,
            reasoning=reply.reasoning,
            finish_reason=next(reason for reason, state in STATES.items() if state == reply.state),
            prompt=writer.prompt.value or "",
            prompt_tokens=reply.report.prompt_tokens,
            cached_tokens=reply.report.cached_tokens,
            completion_tokens=reply.report.completion_tokens,
        )
        read = attached.as_json(reply.report.coverage, [s for c in reply.calls for s in c.sources])
        fields = msgspec.structs.asdict(result) | read
        del fields["calls"]
        echo_json(msgspec.json.encode(fields | {"tool_calls": [*map(call_as_json, reply.calls)]}))
    else:
        click.echo(nl=not reply.text.endswith("\n"))
        if reply.report.coverage:
            echo(attached.account(reply.report.coverage), err=True)
    if unseen := reply.report.images_unseen:
        click.echo(f"Images that the model could not see: {unseen:,}.", err=True)
    if reply.report.out_of_rounds:
        click.echo(f"The reply was ended after {MOST_ROUNDS} rounds of tool calls.", err=True)
    elif reply.state == "length" and reply.report.completion_tokens != max_tokens:
        click.echo("The reply was cut at the end of the context. Raise --context.", err=True)


def _piped() -> str:
    if not sys.stdin or sys.stdin.isatty():
        return ""
    from inglenook.decoding import decode_text, without_colour

    # Read four times the limit, since UTF-32 input shrinks up to fourfold as UTF-8.
    piped = sys.stdin.buffer.read(4 * MESSAGE_LIMIT + 1)
    if len(piped) > 4 * MESSAGE_LIMIT:
        raise InglenookError("Standard input is over a message's limit of 4 MB. Use --file.")
    return decode_text(without_colour(piped), "Standard input")


async def _ask(
    name: str | None,
    overrides: dict[str, Any],
    text: str,
    chat_settings: ChatSettings,
    files: AskedFiles,
    yes: bool,
    stream: bool,
) -> ReplyWriter:
    """Write the reply, and return its finished writer."""
    folders = Folders.create()
    settings = SettingsFile(folders.settings_file)
    library = Library(folders, settings)
    model = await choose_model(name, library, RemoteModels(settings))
    local = model if isinstance(model, LibraryModel) else None
    # The search loads its own embedding model, if the files need one.
    embedders, tasks = LoadedModels(folders, settings, library, EngineHost()), Tasks()
    search = PassageSearch(folders, embedders)
    tools = Toolbox(folders)
    console = plain_console(stderr=True, soft_wrap=True)
    async with AsyncExitStack() as stack:
        for close in (search.index.close, embedders.close, tools.close):
            stack.push_async_callback(close)
        asked = AskedModel(model, settings, EngineHost(), stack)
        await asked.start(overrides, folders, library)
        status = stack.enter_context(console.status("Loading the model"))
        # A script relies on the tools that it names, so it gets no answer that was made without.
        if problems := (await tools.offer(chat_settings.tools)).problems:
            raise InglenookError(" ".join(problems))
        if files.given:
            await library.scan()
        unseen = why_unseen(local, library, "Add --model") if local else ""
        attachments = await files.extract(status, unseen)
        connector = await asked.ready(status)
        info = await connector.describe()
        if chat_settings.reasoning_effort and not info.efforts:
            console.print(f"{model.name}: {_NO_EFFORTS}", style="dim")
        steps = plain_steps(text)
        branch = [
            Message(
                id="1", parent=None, role="user", steps=steps, created=0, attachments=attachments
            ),
            Message(
                id="2",
                parent="1",
                role="assistant",
                created=0,
                state="writing",
                read_all=files.read_all,
            ),
        ]
        source = PromptSource(branch, chat_settings, files.load)
        runner = CallRunner(
            tools, search, TerminalApproval(yes, status), keep_image=files.keep_image
        )
        writer = ReplyWriter(
            source,
            lambda _: nullcontext(connector),
            search,
            runner=runner,
            sight=partial(files.sight, local.vision if local else None),
        )
        writer.activity.listen(
            lambda activity: status.update(doing(activity or Activity("writing")))
        )
        stack.push_async_callback(tasks.close)
        task = writer.start(tasks)
        await (_print_as_written(writer, status) if stream else task)
    if writer.error:
        raise writer.error
    return writer


async def _print_as_written(writer: ReplyWriter, status: Status) -> None:
    """Print the answer to standard output. Calls, and a terminal's reasoning, go to its error."""
    seen, told = writer.message.snapshot, 0
    while seen.value.state == "writing":
        before, seen = seen.value, await writer.message.after(seen.version)
        if seen.value.steps:
            status.stop()
            if status.console.is_terminal:
                reasoning = seen.value.reasoning[len(before.reasoning) :]
                status.console.print(reasoning, style="dim", end="")
            echo(seen.value.text[len(before.text) :], nl=False)
            for call in seen.value.calls[told:]:
                if not call.has_ended:
                    break
                mid_line = status.console.is_terminal and seen.value.text[-1:] not in ("", "\n")
                status.console.print("\n" * mid_line + wording.headline(call), style="dim")
                told += 1
