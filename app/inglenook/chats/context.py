"""Choosing what the model sees of a chat that may be longer than its context."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby

from msgspec import Struct

from inglenook.chats.records import ChatSettings, Message
from inglenook_engine.requests import Request, Turn

Count = Callable[[Request], Awaitable[int]]

MOST_ROOM_FOR_A_REPLY = 2048
LONGEST_TOKEN = 32
"""Characters, on average. Text that overflows the context even so is not worth counting."""


class Selection(Struct, frozen=True):
    turns: tuple[Turn, ...]
    tokens: int
    sent: int
    left_out: int
    first_sent: str | None


async def estimate(request: Request) -> int:
    """A count made without the model: a token for four bytes, and some for each turn's markers."""
    return sum(len(turn.content.encode()) // 4 + 5 for turn in request.messages)


def budget(settings: ChatSettings, context: int) -> int:
    """The most tokens of prompt that leave room for a reply."""
    return context - min(context // 4, settings.sampling.max_tokens or MOST_ROOM_FOR_A_REPLY)


async def select(
    branch: Sequence[Message], settings: ChatSettings, context: int, count: Count
) -> Selection:
    """Everything if it fits with room for a reply, and otherwise the pinned and the newest.

    A cut makes the model read the chat again, so the last reply's cut is kept while it serves,
    and a new one frees half of the room. The last exchange is always sent, even if too long.
    """
    exchanges = _exchanges(branch)
    most = budget(settings, context)

    async def cut_at(start: int) -> Selection:
        pinned = [each for each in exchanges[:start] if any(message.pinned for message in each)]
        sent = [message for each in pinned + exchanges[start:] for message in each]
        turns = _turns(sent, settings.system_prompt)
        tokens = await count(Request(messages=turns, thinking=settings.thinking)) if sent else 0
        left_out = sum(map(len, exchanges)) - len(sent)
        first = exchanges[start][0].id if left_out else None
        return Selection(turns, tokens, len(sent), left_out, first)

    low = max(_last_cut(branch, exchanges, context), _oldest_worth_counting(exchanges, context))
    high = len(exchanges) - 1
    best = await cut_at(low)
    if best.tokens <= most or low >= high:
        return best
    best = await cut_at(high)
    target = (best.tokens + most) // 2
    while high - low > 1:
        middle = (low + high) // 2
        if (tried := await cut_at(middle)).tokens <= target:
            high, best = middle, tried
        else:
            low = middle
    return best


def _exchanges(branch: Sequence[Message]) -> list[list[Message]]:
    """Each of the user's messages with its reply. Many templates refuse one without the other."""
    exchanges: list[list[Message]] = []
    for message in branch:
        if message.text or (message.reasoning and message is branch[-1]):
            if message.role == "user" or not exchanges:
                exchanges.append([])
            exchanges[-1].append(message)
    return exchanges


def _turns(messages: list[Message], system_prompt: str) -> tuple[Turn, ...]:
    turns = [Turn("system", system_prompt)] if system_prompt.strip() else []
    # An empty reply leaves two of the user's messages in a row, which templates also refuse.
    for role, group in groupby(messages, key=lambda message: message.role):
        run = list(group)
        turns.append(Turn(role, "\n\n".join(message.text for message in run), run[-1].reasoning))
    return tuple(turns)


def _last_cut(branch: Sequence[Message], exchanges: list[list[Message]], context: int) -> int:
    report = next((message.report for message in reversed(branch) if message.report), None)
    if report is None or report.context != context:
        return 0
    return next((at for at, each in enumerate(exchanges) if each[0].id == report.first_sent), 0)


def _oldest_worth_counting(exchanges: list[list[Message]], context: int) -> int:
    characters = 0
    for at in reversed(range(len(exchanges))):
        characters += sum(len(message.text) for message in exchanges[at])
        if characters > context * LONGEST_TOKEN:
            return at
    return 0
