"""Decides when a chat needs a summary and of which messages, and builds the request for it."""

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.prompt.history_cut import History, Selection, content_of, user_message
from inglenook.chats.records import Message
from inglenook_engine.errors import PromptTooLongError
from inglenook_engine.requests import Request, Sampling

LONGEST = 1024
"""The most tokens of a summary. It also takes at most an eighth of the context."""
_FRAME = 40
"""About how many tokens introduce a summary in a prompt."""
_SHORTEST_EXCERPT = 200

# Asked to summarise "our conversation", small models carry it on instead, and lose the names.
_ASK = (
    "Write a summary of the conversation above, as notes for an assistant who will carry it on "
    "without seeing it. Make a list of short points. Start with the facts that the user stated, "
    "with the exact names, numbers and dates. Then add the user's instructions and preferences, "
    "what was decided or answered, what tools and images showed, and what is still open.{earlier} "
    "Use the language of the conversation, and at most {words} words. Do not call a tool. "
    "Reply with the list alone."
)
_EARLIER = " Keep the facts of the earlier summary too."


class SummaryRequest(Struct, frozen=True):
    request: Request
    tokens: int
    last: str
    """The id of the last message that it covers, which is to hold the summary."""
    incomplete: bool
    """Whether the model is given only a part of some message."""
    covered: range
    """The exchanges that this request adds to the summary before it."""
    end: int
    """The exchange at which the chat is to be cut. Further requests may be needed to reach it."""


async def next_summary(
    selection: Selection, extra: int, early: bool, begun: str | None = None
) -> SummaryRequest | None:
    """The request for the summary that a prompt lacks, or None if it needs none.

    `extra` tokens are still to be added to the prompt. With `early`, a summary is also due once
    the prompt fills four fifths of its room. `begun` is the last message of a summary that was
    interrupted, which is finished if it will do. Raises if there is no room for a summary.
    """
    history, start = selection.history, selection.start
    free = history.budget - selection.tokens - extra
    if not selection.left_out:
        if start >= history.last or free >= (history.budget // 5 if early else 0):
            return None
        if await history.summarised_after(start, extra):
            return None
    room = min(history.context // 8, LONGEST)
    least = (await history.cut_at(history.last, summary=False)).tokens + extra + room + _FRAME
    if least > history.budget:
        raise PromptTooLongError("The last message and the pinned ones leave no room for one.")
    # Half of the room is to be free when the summary comes into use, after the chat has grown.
    target = (least + history.budget) // 2 - extra - (0 if selection.left_out else max(free, 0))
    target -= 0 if selection.summarised else room + _FRAME
    # Cutting further than needed would only move the cut, which is read again at every move.
    if selection.left_out and free >= room + _FRAME + history.budget // 5:
        cut = selection
    else:
        cut = await history.cut_to(target, start)
    for end in range(1, history.last + 1):
        if history.exchanges[end - 1][-1].id == begun:
            tried = await history.cut_at(end)
            if tried.left_out and tried.tokens + extra + room + _FRAME <= history.budget * 4 // 5:
                cut = tried
    if not cut.left_out:
        return None
    return await _request(history, history.summary_before(cut.start), cut.start, room)


async def _request(history: History, begin: int, end: int, room: int) -> SummaryRequest:
    """Ask for a summary of as many of the exchanges from `begin` to `end` as fit.

    The request is the chat's own prompt up to there, and one more question. So the prompt cache
    holds nearly all of it, and nothing from a later message, or another branch, gets in.
    """
    ask = user_message(_ASK.format(earlier=_EARLIER if begin else "", words=room // 2))

    async def asking(stop: int, messages: list[Message], whole: bool) -> SummaryRequest | None:
        read = await history.with_messages(begin, [*messages, ask])
        if read.tokens + room >= history.context:
            return None
        request = replace(
            read.request,
            sampling=Sampling(temperature=0.3, repeat_penalty=1.05, max_tokens=room),
            thinking=False,
            json_schema=None,
            tool_choice="auto",  # With "none", some templates lose the tools, and so the cache.
            id=Request().id,
        )
        earlier = history.summary_at(begin)
        incomplete = not whole or bool(earlier and earlier.incomplete)
        last = history.exchanges[stop - 1][-1].id
        return SummaryRequest(request, read.tokens, last, incomplete, range(begin, stop), end)

    best, low, high = None, begin, min(end, history.worth_counting_from(begin))
    stop = high
    while low < high:
        if fitting := await asking(stop, history.messages(begin, stop), whole=True):
            best, low = fitting, stop
        else:
            high = stop - 1
        stop = (low + high + 1) // 2
    length = history.context * 4
    while not best:  # One exchange is longer than the context, so its middle is left out.
        if length < _SHORTEST_EXCERPT:
            raise PromptTooLongError("The pinned messages leave no room to write one.")
        excerpts = [_excerpt(message, length) for message in history.exchanges[begin]]
        best, length = await asking(begin + 1, excerpts, whole=False), length * 2 // 3
    return best


def _excerpt(message: Message, length: int) -> Message:
    """The message as plain text of about `length` characters at most, from its start and end."""
    text, half = content_of(message) or "[Images]", length // 2
    if len(text) > length:
        text = f"{text[:half]}\n[The middle is left out.]\n{text[-half:]}"
    return replace(user_message(text), role=message.role)
