"""A chat's title: the first message's first words at once, and later a title by the model."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from inglenook.chats.differences import labels
from inglenook.chats.records import Chat
from inglenook.chats.state import ChatState
from inglenook.chats.workspace import Workspace
from inglenook.search_terms import split
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import Priority, Request, Sampling, Turn

if TYPE_CHECKING:
    from inglenook_engine.connector import Connector

LONGEST = 60
MOST_WORDS = 8
EXCERPT = 500
SEARCHED_FOR_PROSE = 20_000
AFTER_LABEL = " · "

_CODE_BLOCK = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)[\w+#.-]*[ \t\r]*\n.*?(?:\1[`~]*|\Z)", re.DOTALL)
_FENCE_LINE = re.compile(r"(?:`{3,}+|~{3,}+)(?:[\w+#.-]*[ \t\r]*\n)?")
_FORKS = re.compile(r"(?: \(fork\))+$")
_INLINE_CODE = re.compile(r"(`+)([^`]+)\1")

_ASK = "Write a title of two to five words for this message, in its language.\n\nMessage: {}"
# The smallest models follow examples where they ignore an instruction.
_EXAMPLES = (
    ("My sourdough comes out dense every time. What am I doing wrong?", "Dense sourdough"),
    ("can you help me write an email asking my landlord to fix the heating", "Email about heating"),
)


def first_words(text: str) -> str:
    """The start of a message's prose, or of its code if it has no prose, without backticks."""
    text = text.lstrip()[:SEARCHED_FOR_PROSE]
    prose = _CODE_BLOCK.sub(" ", text).strip() or _FENCE_LINE.sub(" ", text).strip() or text
    words = " ".join(_INLINE_CODE.sub(r"\2", prose[: LONGEST * 10]).split())
    if len(words) <= LONGEST:
        return words
    head = words[:LONGEST]
    return (head.rpartition(" ")[0] if " " in head[LONGEST // 2 :] else head[:-1]) + "…"


def tell_apart(workspace: Workspace, states: Sequence[ChatState], text: str) -> None:
    """Start the titles of compared chats with what differs, since lists cut a title's end.

    `text` titles a new chat. A title that the user chose stays, as does one of another subject.
    """
    chats = [state.chat.value for state in states]
    subjects = [_FORKS.sub("", _unlabelled(chat)) or first_words(text) for chat in chats]
    # Each model titles its own chat, so chats on one subject may only share their first message.
    openings = [state.tree.branch[0].text if state.tree.branch else "" for state in states]
    for at, label in enumerate(labels(workspace, chats)):
        alike = subjects.count(subjects[at]) > 1 or openings.count(openings[at]) > 1
        if not chats[at].named and (alike or not chats[at].title):
            states[at].change(title=label + AFTER_LABEL + subjects[at])


def _unlabelled(chat: Chat) -> str:
    return chat.title if chat.named else chat.title.partition(AFTER_LABEL)[2] or chat.title


async def retitle(workspace: Workspace, state: ChatState) -> None:
    """Have the loaded model title a chat, unless the user has given it a title."""

    def is_wanted() -> bool:
        chat = state.chat.value
        untouched = not chat.named and first_words(message) in (chat.title, _unlabelled(chat))
        return untouched and workspace.settings.value.write_titles

    message = state.tree.branch[0].text if state.tree.branch else ""
    if message and is_wanted() and (connector := workspace.models.ready(state.model or "")):
        with suppress(InglenookError):  # The first words stay as the title.
            if (title := await write_title(connector, state.id, message)) and is_wanted():
                state.change(
                    title=state.chat.value.title.removesuffix(first_words(message)) + title
                )


async def write_title(connector: "Connector", chat: str, message: str) -> str | None:
    turns: list[Turn] = []
    for example, title in _EXAMPLES:
        turns += Turn("user", _ASK.format(example)), Turn("assistant", title)
    request = Request(
        messages=(*turns, Turn("user", _ASK.format(message[:EXCERPT]))),
        sampling=Sampling(temperature=0, max_tokens=24),
        thinking=False,
        priority=Priority.BACKGROUND,
        chat=chat,
    )
    async with await connector.submit(request) as generation:
        reply = await generation.result()
    return clean(reply.text, message[:EXCERPT])


def clean(answer: str, message: str) -> str | None:
    """The title in a model's answer, or None if it rambles or is about something else."""
    line = answer.strip().partition("\n")[0]
    line = re.sub(r"^[\s#*]*(?:title\W*:)?", "", line, flags=re.IGNORECASE)
    title = " ".join(line.split()).strip("\"'“”‘’«»「」*_` .。")
    if not title or title.endswith(":") or len(title) > LONGEST or len(title.split()) > MOST_WORDS:
        return None
    if not _stems(title) & _stems(message):
        return None
    return title


def _stems(text: str) -> set[str]:
    # Short Latin words are left out: they are mostly "the" and "of", which any two texts share.
    words = (term for term in split(text) if term.isalnum())
    return {word[:4] for word in words if len(word) > 3 or not word.isascii()}
