"""`inglenook chat`: a conversation in the terminal, in the same history as the window's."""

import asyncio
import sys
from contextlib import AsyncExitStack
from functools import partial

import click

from inglenook.chats.chats import Chats
from inglenook.chats.conversation import Conversation
from inglenook.chats.store import chat_rows
from inglenook.cli.chatting.commands import COMMANDS, EXIT, run_line
from inglenook.cli.chatting.keyboard import Keyboard, PipedLines, TerminalKeyboard
from inglenook.cli.chatting.session import ChatSession
from inglenook.cli.model_choice import choose_model
from inglenook.cli.terminal import echo
from inglenook.models.library_model import LibraryModel
from inglenook.models.notes import NoteTeller
from inglenook.models.remote import RemoteModel
from inglenook.projects.projects import Projects
from inglenook.services import ModelServices, open_model_services
from inglenook_engine.errors import InglenookError


@click.command()
@click.option("--model", metavar="MODEL", help="A name, a path, or a remote model's ID@HOST.")
@click.option("--resume", metavar="ID", help="Go on with a chat. The start of its id is enough.")
@click.option("--continue", "latest", is_flag=True, help="Go on with the latest chat.")
@click.option(
    "--project", metavar="NAME", help="Start the chat in a project, or look for it there."
)
def chat(model: str | None, resume: str | None, latest: bool, project: str | None) -> None:
    """Chat in the terminal. The window shows the chat too. Type /help for the commands."""
    if resume is not None and latest:
        raise click.UsageError("Give --resume or --continue, not both.")
    if resume == "":
        raise click.UsageError("--resume needs an id. `inglenook chats list` shows them.")
    if not asyncio.run(_chat(model, "" if latest else resume, project)):
        sys.exit(1)


async def _chat(name: str | None, resume: str | None, project: str | None) -> bool:
    """Returns False if piped input met an error, which a script would not notice otherwise."""
    async with AsyncExitStack() as stack:
        services = await stack.enter_async_context(open_model_services())
        chats = Chats(services.folders, services.settings, services.models, services.tools)
        await chats.open()
        stack.push_async_callback(chats.close)
        conversation = await _open(chats, resume, project)
        model, remark = await _model_for(conversation, name, services)
        keyboard: Keyboard = PipedLines()
        if interactive := sys.stdin.isatty():
            keyboard = terminal = TerminalKeyboard([*COMMANDS, EXIT])
            stack.enter_context(terminal.holding())
        session = ChatSession(services, chats, conversation, model, keyboard)
        stack.push_async_callback(session.tasks.close)
        _pass_on_notices(session, stack)
        place = Projects(chats).get(conversation.chat.value.project)
        heading = (
            conversation.chat.value.title or "New chat",
            place.name if place else "",
            model.name,
        )
        session.screen.note(" · ".join(filter(None, heading)), "bold")
        if remark:
            session.screen.note(remark, "yellow")
        session.use(model)
        session.screen.note("")
        session.begin()
        await _converse(session)
        if session.conversation.branch:
            echo(f"To go on: inglenook chat --resume {session.conversation.id}", err=True)
    return interactive or not session.failed


async def _converse(session: ChatSession) -> None:
    refused = ""
    while (typed := await session.next_message(refused)) is not None:
        if typed.rstrip().lower() in (EXIT, "/quit", "/bye"):
            return
        try:
            refused = ""
            await run_line(session, typed)
        except InglenookError as error:
            session.screen.error(str(error))
            refused, session.failed = typed, True


async def _open(chats: Chats, resume: str | None, project: str | None) -> Conversation:
    """A new chat if `resume` is None. Otherwise the one whose id starts so, or the latest."""
    within = None if project is None else Projects(chats).named(project).id
    if resume is None:
        return chats.new(project=within)
    listed = await chats.workspace.store.read(chat_rows.list_chats)
    found = [
        each
        for each in listed
        if each.trashed is None and each.id.startswith(resume) and within in (None, each.project)
    ]
    found = [each for each in found if each.id == resume] or found
    if not found:
        wanted = f"with the id {resume}" if resume else "to continue"
        where = " in that project" if within else ""
        raise InglenookError(f"There is no chat {wanted}{where}. See `inglenook chats list`.")
    if resume and found[1:]:
        raise InglenookError(f"{len(found)} chats have an id that starts with {resume}. Give more.")
    # A chat with no title holds only a draft, which was typed in the window.
    latest = max(found, key=lambda each: (bool(each.title), each.updated))
    conversation = await chats.open_chat(latest.id)
    await conversation.state.loaded()
    return conversation


async def _model_for(
    conversation: Conversation, name: str | None, services: ModelServices
) -> tuple[LibraryModel | RemoteModel, str]:
    """The model to use, and why it is not the chat's own, if it is not."""
    choose = partial(choose_model, library=services.library, remote=services.models.remote)
    if name is not None or not (own := conversation.chat.value.model):
        return await choose(name), ""
    if remote := services.models.remote.named(own):
        flag = f"--model {remote.id}@{remote.server}"
        remark = f"This chat's model is on another computer, and is used only with {flag}."
    else:
        try:
            return await services.library.find(own), ""
        except InglenookError:
            remark = f"This chat's model, {own}, cannot be used here."
    try:
        return await choose(None), remark
    except InglenookError as error:
        raise InglenookError(f"{remark} {error}") from None


def _pass_on_notices(session: ChatSession, stack: AsyncExitStack) -> None:
    problem = session.chats.problem
    teller = NoteTeller(lambda name, note: session.notify(f"{name}: {note}"))
    stack.callback(session.services.models.status.listen(teller))
    stack.callback(problem.listen(lambda words: session.notify(words or "All is saved again.")))
    if problem.value:
        session.notify(problem.value)
