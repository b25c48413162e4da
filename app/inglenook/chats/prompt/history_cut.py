"""Chooses which messages the model sees when a chat may be longer than its context."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.prompt.images import ImagesInPrompt, Sight
from inglenook.chats.prompt.turns import sent_calls
from inglenook.chats.records import Message, SentImage, Summary, last_report, plain_steps
from inglenook_engine.requests import Request, Turn

CountTokens = Callable[[Request], Awaitable[int]]

MOST_ROOM_FOR_A_REPLY = 2048
MOST_CHARACTERS_PER_TOKEN = 32
"""No text averages more, so messages that overflow the context at this rate are not counted."""
_NO_MESSAGE = Turn("user", "[No message]")
_SUMMARY = (
    "[A summary of our earlier messages, which are no longer shown]\n{}\n[End of the summary]"
)


class Selection(Struct, frozen=True):
    """A request, and how many of the branch's messages it holds."""

    request: Request
    tokens: int
    sent: int
    left_out: int
    summarised: int
    first_sent: str | None
    """If messages were left out or summarised: the id of the first message after the cut."""
    history: "History"
    start: int
    """The index, among the history's exchanges, of the first one after the cut."""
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
    return sum(_estimate_turn(content_of(message)) for message in branch) + sum(files.values())


def prompt_budget(request: Request, context: int) -> int:
    """The most tokens of prompt that leave room for the reply."""
    return context - min(context // 4, request.sampling.max_tokens or MOST_ROOM_FOR_A_REPLY)


def user_message(text: str) -> Message:
    """A message that is only ever part of a prompt."""
    return Message(id="", parent=None, role="user", steps=plain_steps(text), created=0)


class History:
    """A branch as a list of exchanges, which can be cut before any of them.

    What is sent for the exchanges before a cut is the pinned ones, and then the newest summary.
    Pinned files so stay at the prompt's start, and in the cache, when the summary changes.
    """

    def __init__(
        self,
        branch: Sequence[Message],
        base: Request,
        context: int,
        count: CountTokens,
        images: ImagesInPrompt | None = None,
    ) -> None:
        self.exchanges, self.context = _exchanges(branch), context
        self.budget, self.last = prompt_budget(base, context), len(self.exchanges) - 1
        self._branch, self._base, self._count = branch, base, count
        self._images = images or ImagesInPrompt(branch, Sight(), 0)

    async def select(self) -> Selection:
        """Append the branch to `base`: all of it if it fits, or else what follows a cut.

        Moving the cut makes the model read the chat again. So the last reply's cut is kept while
        the rest still fits. A new cut is at a summary, or else frees half of the room. The last
        exchange is always sent, even if it is too long.
        """
        low = max(
            _last_cut(self._branch, self.exchanges, self.context),
            _oldest_worth_counting(self.exchanges, self.context, self._images),
        )
        best = await self.cut_at(low)
        if best.tokens > self.budget or best.left_out or self._is_full():
            best = await self.summarised_after(low) or best
        if best.tokens <= self.budget or self.last <= 0:
            return best
        least = await self.cut_at(self.last)
        if not (summary := least.tokens <= self.budget):  # The summary gives way too.
            least = await self.cut_at(self.last, summary)
        return await self.cut_to((least.tokens + self.budget) // 2, low, summary)

    def _is_full(self) -> bool:
        """Whether the last reply left so little room that most messages would overflow it.

        A prepared summary is then used at once, so that the new prompt is read ahead before Send.
        """
        report = last_report(self._branch)
        if not report or report.context != self.context:
            return False
        return report.prompt_tokens + report.completion_tokens > self.budget * 15 // 16

    async def cut_at(self, start: int, summary: bool = True) -> Selection:
        return await self.with_messages(start, self.messages(start, self.last + 1), summary)

    async def cut_to(self, tokens: int, low: int, summary: bool = True) -> Selection:
        """The earliest cut after `low` that leaves at most `tokens`, or else the latest cut."""
        best = await self.cut_at(high := self.last, summary)
        while high - low > 1:
            middle = (low + high) // 2
            if (tried := await self.cut_at(middle, summary)).tokens <= tokens:
                high, best = middle, tried
            else:
                low = middle
        return best

    async def summarised_after(self, low: int, extra: int = 0) -> Selection | None:
        """The earliest cut after `low` that is at a summary and leaves room for `extra` tokens."""
        for start in filter(self.summary_at, range(low + 1, self.last + 1)):
            if (tried := await self.cut_at(start)).tokens + extra <= self.budget:
                return tried
        return None

    async def with_messages(
        self, start: int, messages: list[Message], summary: bool = True
    ) -> Selection:
        """What stands for the exchanges before `start`, and then `messages`."""
        covered = self.summary_before(start) if summary else 0
        pinned, summarised, left_out = list[Message](), 0, 0
        for at, each in enumerate(self.exchanges[:start]):
            if any(message.pinned or message.id in self._images.pinned for message in each):
                pinned += each
            elif at < covered:
                summarised += len(each)
            else:
                left_out += len(each)
        used = self.summary_at(covered) if summarised else None
        opening = [user_message(_SUMMARY.format(used.text))] if used else []
        made = await self._images.turns([*pinned, *opening, *messages])
        request = replace(self._base, messages=(*self._base.messages, *self._prompted(made.turns)))
        if sent := len(pinned) + len(messages):
            tokens = await self._count(request) + made.uncounted
        else:  # Tools take room even in an empty chat, and templates need a message to show them.
            empty = replace(request, messages=(*request.messages, Turn("user", "")))
            tokens = await self._count(empty) if request.tools else 0
        first = self.exchanges[start][0].id if left_out or summarised else None
        return Selection(
            request, tokens, sent, left_out, summarised, first, self, start, made.sent, made.unseen
        )

    def _prompted(self, turns: Sequence[Turn]) -> list[Turn]:
        """Stand in for a deleted question. Many templates refuse a chat that opens with a reply,
        and a new reply that followed another would only continue it."""
        opens_with_reply = bool(turns) and turns[0].role == "assistant"
        is_new_reply = any(
            last.role == "assistant" and not last.steps for last in self._branch[-1:]
        )
        unasked = is_new_reply and (not turns or turns[-1].role == "assistant")
        return [*[_NO_MESSAGE] * opens_with_reply, *turns, *[_NO_MESSAGE] * unasked]

    def messages(self, start: int, stop: int) -> list[Message]:
        return [message for each in self.exchanges[start:stop] for message in each]

    def summary_at(self, start: int) -> Summary | None:
        """The summary of exactly the exchanges before `start`, if there is one."""
        return self.exchanges[start - 1][-1].summary if start else None

    def summary_before(self, start: int) -> int:
        """How many of the exchanges before `start` the newest summary among them covers."""
        return next(filter(self.summary_at, range(start, 0, -1)), 0)

    def worth_counting_from(self, start: int) -> int:
        """The end of the longest run of exchanges from `start` that could fit the context."""
        later = self.exchanges[start:][::-1]
        return self.last + 1 - _oldest_worth_counting(later, self.context, self._images)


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


def content_of(message: Message) -> str:
    return message.text + "".join(call.arguments + call.result for call in message.calls)


def _last_cut(branch: Sequence[Message], exchanges: list[list[Message]], context: int) -> int:
    report = last_report(branch)
    if report is None or report.context < context:
        return 0
    return next((at for at, each in enumerate(exchanges) if each[0].id == report.first_sent), 0)


def _oldest_worth_counting(
    exchanges: list[list[Message]], context: int, images: ImagesInPrompt
) -> int:
    characters = image_tokens = 0
    for at in reversed(range(len(exchanges))):
        characters += sum(len(content_of(message)) for message in exchanges[at])
        image_tokens += sum(map(images.tokens, exchanges[at]))
        # An image's estimate is within a factor of two, and counting it means scaling it first.
        if characters > context * MOST_CHARACTERS_PER_TOKEN or image_tokens > 2 * context:
            return at
    return 0
