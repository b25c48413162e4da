"""How many passages a question may bring, given how fast the model reads."""

from collections.abc import Sequence

from inglenook.chats.records import Message, ReplyReport
from inglenook.documents.prompt_text import FEWEST_PASSAGES, MOST_PASSAGES, PASSAGE_TOKENS

READING_SECONDS = 20
"""How long a reply may wait for the model to read passages."""
_LEAST_TIMED = 500
"""The time for a prompt with fewer new tokens than this says little about the speed."""


def most_passages(branch: Sequence[Message], expected_speed: float) -> int:
    """The chat's last replies give the speed. Before there are any, `expected_speed` does."""
    replies = [message for message in branch if message.role == "assistant"]
    if branch and branch[-1].role == "assistant" and branch[-1].state == "writing":
        # A reply keeps its passages from one request to the next, for the cache and its citations.
        report = branch[-1].report
        shares = report.coverage.shares if report and report.coverage else ()
        if sent := sum(share.passages for share in shares):
            return sent
    speeds = [
        speed
        for reply in replies
        if reply.model == replies[-1].model and reply.report and (speed := _speed(reply.report))
    ]
    # A first token's time includes any wait in the queue, so the best of a few is the truest.
    tokens = max(speeds[-3:], default=expected_speed) * READING_SECONDS
    return int(min(MOST_PASSAGES, max(FEWEST_PASSAGES, tokens / PASSAGE_TOKENS)))


def _speed(report: ReplyReport) -> float:
    read, seconds = report.prompt_tokens - report.cached_tokens, report.first_token_seconds
    return read / seconds if seconds and read >= _LEAST_TIMED else 0
