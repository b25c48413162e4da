"""The bounds on a reply's calls: how many rounds, and how long the results may be."""

import re

from msgspec.structs import replace

from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import Message, ReplyReport
from inglenook.tools.records import BUILT_IN, MOST_CHARACTERS

MOST_ROUNDS = 20
"""How many rounds of calls a reply may make before the user must ask it to go on."""
FEWEST_CHARACTERS = 500
"""No result is cut to less than this, whatever the room."""
_TIME_OF_DAY = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?")


def is_repeating(reply: Message) -> bool:
    """Whether the reply's last rounds made the same calls and got the same results.

    A built-in tool or a denial cannot turn out otherwise, so two such rounds are enough. A server
    may be being polled, and gets four. A time stamp does not make a result a new one.
    """
    rounds: list[list[tuple[str, ...]]] = []
    for call in reply.calls:
        if not (rounds and call.parallel):
            rounds.append([])
        result = _TIME_OF_DAY.sub("", call.result)
        rounds[-1].append((call.name, call.arguments, call.state, result))
    if not (rounds and isinstance(reply.steps[-1], CallStep)):
        return False
    last = reply.calls[-len(rounds[-1]) :]
    if any(call.state not in ("done", "failed", "denied") for call in last):
        return False
    times = 2 if all(call.source in BUILT_IN or call.state == "denied" for call in last) else 4
    return rounds[-times:] == rounds[-1:] * times


def room_for_result(report: ReplyReport, calls: int) -> int:
    """How many characters each of a round's results may have, at three to a token.

    The round gets half of the free context. In a long chat it gets an eighth of the whole, for
    which old messages make way.
    """
    free = report.context - report.prompt_tokens - report.completion_tokens
    share = 3 * max(free // 2, report.context // 8) // max(calls, 1)
    return min(max(share, FEWEST_CHARACTERS), MOST_CHARACTERS)


def halved(call: CallStep) -> CallStep:
    """The call with half of its result, for text that has more tokens than was allowed for."""
    text = call.result.rpartition("\n")[0] if call.cut else call.result
    if len(text) < 2 * FEWEST_CHARACTERS:
        return call
    cut = call.cut + len(text) - len(text) // 2
    kept = f"{text[: len(text) // 2]}\n[{cut:,} more characters were left out.]"
    return replace(call, result=kept, cut=cut)
