"""Chooses which messages the model sees when a chat may be longer than its context."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.prompt.images import ImagesInPrompt, Sight
from inglenook.chats.prompt.turns import sent_calls
from inglenook.chats.records import Message, SentImage
from inglenook_engine.requests import Request, Turn

CountTokens = Callable[[Request], Awaitable[int]]

MOST_ROOM_FOR_A_REPLY = 2048
MOST_CHARACTERS_PER_TOKEN = 32
"""No text averages more, so messages that overflow the context at this rate are not counted."""


class Selection(Struct, frozen=True):
    """A request, and how many of the branch's messages it holds."""

    request: Request
    tokens: int
    sent: int
    left_out: int
    first_sent: str | None
    """If messages were left out: the id of the first message after the cut."""
    images: tuple[SentImage, ...] = ()
    images_unseen: int = 0


async def estimate_tokens(request: Request) -> int:
    """A count made without the model: a token for four bytes, and some for each turn's markers."""
    texts = [request.raw_prompt] if request.raw_prompt else [t.content for t in request.messages]
    texts += (call.name + call.arguments for turn in request.messages for call in turn.calls)
    texts += (tool.name + tool.description + tool.parameters for tool in request.tools)
    return sum(map(_estimate_turn, texts))


def estimate_branch(branch: Sequence[Message]) -> int:
    """The same for a whole branch with its files, before any is left out."""
    files = {file.document: file.tokens for message in branch for file in message.attachments}
    return sum(_estimate_turn(_content(message)) for message in branch) + sum(files.values())


def prompt_budget(request: Request, context: int) -> int:
    """The most tokens of prompt that leave room for the reply."""
    return context - min(context // 4, request.sampling.max_tokens or MOST_ROOM_FOR_A_REPLY)


async def select(
    branch: Sequence[Message],
    base: Request,
    context: int,
    count: CountTokens,
    images: ImagesInPrompt | None = None,
) -> Selection:
    """Append the branch to `base`: all of it if it fits, or else the pinned and newest messages.

    Moving the cut makes the model read the chat again. So the last reply's cut is kept while the
    rest still fits, and a new cut frees half of the room. The last exchange is always sent, even
    if it is too long.
    """
    exchanges, shown = _exchanges(branch), images or ImagesInPrompt(branch, Sight(), 0)
    budget = prompt_budget(base, context)

    async def cut_at(start: int) -> Selection:
        pinned = [
            each
            for each in exchanges[:start]
            if any(m.pinned or m.id in shown.pinned for m in each)
        ]
        sent = [message for each in pinned + exchanges[start:] for message in each]
        made = await shown.turns(sent)
        request = replace(base, messages=(*base.messages, *made.turns))
        left_out = sum(map(len, exchanges)) - len(sent)
        first = exchanges[start][0].id if left_out else None
        if sent:
            tokens = await count(request) + made.uncounted
            return Selection(request, tokens, len(sent), left_out, first, made.sent, made.unseen)
        # Tools take room even in an empty chat, and templates need a message to show them.
        empty = replace(base, messages=(*base.messages, Turn("user", "")))
        return Selection(request, await count(empty) if base.tools else 0, 0, left_out, first)

    low = max(
        _last_cut(branch, exchanges, context), _oldest_worth_counting(exchanges, context, shown)
    )
    high = len(exchanges) - 1
    best = await cut_at(low)
    if best.tokens <= budget or low >= high:
        return best
    best = await cut_at(high)
    target = (best.tokens + budget) // 2
    while high - low > 1:
        middle = (low + high) // 2
        if (tried := await cut_at(middle)).tokens <= target:
            high, best = middle, tried
        else:
            low = middle
    return best


def _estimate_turn(text: str) -> int:
    return len(text.encode(errors="replace")) // 4 + 5


def _exchanges(branch: Sequence[Message]) -> list[list[Message]]:
    """Group each user message with its reply, since many templates refuse one without the other."""
    exchanges: list[list[Message]] = []
    for message in branch:
        if (
            message.text
            or message.images
            or sent_calls(message)
            or (message.reasoning and message is branch[-1])
        ):
            if message.role == "user" or not exchanges:
                exchanges.append([])
            exchanges[-1].append(message)
    return exchanges


def _content(message: Message) -> str:
    return message.text + "".join(call.arguments + call.result for call in message.calls)


def _last_cut(branch: Sequence[Message], exchanges: list[list[Message]], context: int) -> int:
    report = next((message.report for message in reversed(branch) if message.report), None)
    if report is None or report.context < context:
        return 0
    return next((at for at, each in enumerate(exchanges) if each[0].id == report.first_sent), 0)


def _oldest_worth_counting(
    exchanges: list[list[Message]], context: int, images: ImagesInPrompt
) -> int:
    characters = image_tokens = 0
    for at in reversed(range(len(exchanges))):
        characters += sum(len(_content(message)) for message in exchanges[at])
        image_tokens += sum(map(images.tokens, exchanges[at]))
        # An image's estimate is within a factor of two, and counting it means scaling it first.
        if characters > context * MOST_CHARACTERS_PER_TOKEN or image_tokens > 2 * context:
            return at
    return 0
