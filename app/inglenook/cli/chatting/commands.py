"""What a typed line does: it is a message, or a command such as /file."""

import asyncio
import os
import re
import shlex
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from inglenook.cli.chatting.session import ChatSession
from inglenook.cli.files import MOST_NAMED, why_unseen
from inglenook.cli.model_choice import choose_model
from inglenook.documents.records import list_left_out
from inglenook.models.destinations import Destination, label
from inglenook.models.library_model import LibraryModel
from inglenook.tools.records import FILES
from inglenook_engine.errors import InglenookError

EXIT = "/exit"
_COMMAND = re.compile(r"(/[A-Za-z]+)(?:[ \t]+(.*))?")
_KEYS = """
Enter sends. Alt+Enter, Ctrl+J, or \\ before Enter starts a new line. Pasted lines stay together.
Ctrl+C stops a reply, or clears what you typed. Up brings that back. Tab completes.
To send a message that looks like a command, put a space before it.
"""


class SlashCommand(NamedTuple):
    run: Callable[[ChatSession, str], Awaitable[None]]
    argument: str
    help: str


async def run_line(session: ChatSession, typed: str) -> None:
    if not (found := _COMMAND.fullmatch(typed.rstrip())):
        if typed.strip() or session.conversation.chat.value.attached:
            await session.reply(partial(session.conversation.send, typed))
    elif not (command := COMMANDS.get(found[1].lower())):
        raise InglenookError(
            f"There is no command {found[1]}. /help lists them. A space before it sends it as text."
        )
    elif found[2] and not command.argument:
        raise InglenookError(f"{found[1]} takes nothing after it. A space before it sends it all.")
    else:
        await command.run(session, found[2] or "")


async def _file(session: ChatSession, typed: str) -> None:
    files, chat, screen = session.conversation.files, session.conversation.chat, session.screen
    if typed:
        files.attach(await asyncio.to_thread(_paths, typed))
        with session.keyboard.stoppable(files.cancel), screen.console.status("Reading the files"):
            await files.finished()
        for each in files.skipped.value:
            session.failed = True
            screen.error(each.message)
        if files.left_out.value:
            screen.note(f"Left out: {list_left_out(files.left_out.value, MOST_NAMED)}.")
        files.dismiss_notices()
    names = [file.name for file in chat.value.attached]
    more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
    screen.note(f"To go with your next message: {', '.join(names[:MOST_NAMED]) or 'no file'}{more}")
    if isinstance(session.model, LibraryModel) and any(f.images for f in chat.value.attached):
        await session.services.library.scan()
        if reason := why_unseen(session.model, session.services.library, "Type /model"):
            screen.note(reason, "yellow")


def _paths(typed: str) -> list[Path]:
    """One path as it is typed, or several as a terminal quotes the files that are dropped on it."""
    whole = _expanded(typed)
    try:
        if not whole.exists():
            paths = [*map(_expanded, shlex.split(typed))]
            if any(path.exists() for path in paths):
                return paths
    except (ValueError, OSError):  # It has a lone quote, or is too long to be one name.
        pass
    return [whole]


def _expanded(path: str) -> Path:
    """`Path.expanduser` would raise at a name such as `~notes.txt`, where no user is meant."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


async def _detach(session: ChatSession, _: str) -> None:
    conversation = session.conversation
    conversation.files.detach([file.name for file in conversation.chat.value.attached])
    await _file(session, "")


async def _tools(session: ChatSession, typed: str) -> None:
    state, toolbox = session.conversation.state, session.services.tools
    there = dict.fromkeys([*(s.name for s in toolbox.sources.value if s.enabled), FILES])
    names = () if typed == "off" else tuple(dict.fromkeys(typed.replace(",", " ").split()))
    if unknown := [name for name in names if name not in there]:
        raise InglenookError(f"There is no tool {unknown[0]}. There are: {', '.join(there)}.")
    if typed:
        state.set_settings(replace(state.chat.value.settings, tools=names))
    on = state.chat.value.settings.tools
    off = [name for name in there if name not in on]
    session.screen.note(f"On: {', '.join(on) or 'none'}. Off: {', '.join(off) or 'none'}.")


async def _model(session: ChatSession, typed: str) -> None:
    library, remote = session.services.library, session.services.models.remote
    if typed:
        session.use(await choose_model(typed, library, remote))
    else:
        await library.scan()
        names = [model.name for model in library.models.value if model.can_chat]
        names += (f"{m.name}  ({label([Destination(m.server)]).lower()})" for m in remote.all)
        session.screen.note("\n".join(f"  {name}" for name in names))
    session.screen.note(f"The model is {session.model.name}.")


async def _retry(session: ChatSession, _: str) -> None:
    conversation = session.conversation
    if not conversation.branch:
        raise InglenookError("There is no reply yet.")
    await session.reply(partial(conversation.retry, conversation.branch[-1].id))


async def _continue(session: ChatSession, _: str) -> None:
    await session.reply(session.conversation.continue_reply)


async def _new(session: ChatSession, _: str) -> None:
    project = session.conversation.chat.value.project
    session.conversation = session.chats.new(session.model.name, project=project)
    session.screen.note("A new chat.\n")


async def _help(session: ChatSession, _: str) -> None:
    rows = [(f"{name} {each.argument}", each.help) for name, each in COMMANDS.items()]
    rows.append((EXIT, "Leave, as Ctrl+D does. The chat is kept."))
    session.screen.note("".join(f"{usage:<20}{words}\n" for usage, words in rows) + _KEYS, "")


COMMANDS = {
    "/file": SlashCommand(_file, "PATH", "Attach a document, an image or a folder."),
    "/detach": SlashCommand(_detach, "", "Take the files off the next message."),
    "/tools": SlashCommand(_tools, "[NAME…|off]", "List the tools, or choose those that are on."),
    "/model": SlashCommand(_model, "[NAME]", "List the models, or choose one."),
    "/retry": SlashCommand(_retry, "", "Write the last reply again, as a new branch."),
    "/continue": SlashCommand(_continue, "", "Go on with the last reply."),
    "/new": SlashCommand(_new, "", "Start a new chat."),
    "/help": SlashCommand(_help, "", "Show this."),
}
