"""The bounds on a reply's calls: how many rounds, and how long the results may be."""

from msgspec.structs import replace

from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import ReplyReport
from inglenook.tools.records import MOST_CHARACTERS

MOST_ROUNDS = 20
"""How many rounds of calls a reply may make before the user must ask it to go on."""
FEWEST_CHARACTERS = 500
"""No result is cut to less than this, whatever the room."""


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
