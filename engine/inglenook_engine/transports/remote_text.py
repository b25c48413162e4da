"""Sorts the text that a remote model streams into its reasoning and its answer."""

from typing import Any

from msgspec import Struct

from inglenook_engine.events import Text
from inglenook_engine.text.closing_tag import LoneClosingTag
from inglenook_engine.text.reasoning import ReasoningSplitter
from inglenook_engine.text.reasoning_styles import TAGS, THINK
from inglenook_engine.transports.remote_calls import CallDelta

_REASONING_PARTS = ("thinking", "reasoning", "reasoning_text")


class Part(Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    thinking: "str | list[str | Part] | None" = None


class Delta(Struct):
    content: str | list[str | Part] | Part | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    tool_calls: list[CallDelta] | None = None

    def pieces(self) -> list[Text]:
        """Its text in order, sorted as the server marked it."""
        thought = self.reasoning_content or self.reasoning
        pieces = [Text(reasoning=thought)] if isinstance(thought, str) else []
        for part in self.content if isinstance(self.content, list) else [self.content]:
            private = isinstance(part, Part) and part.type in _REASONING_PARTS
            pieces.append(Text(reasoning=_words(part)) if private else Text(_words(part)))
        return [piece for piece in (*pieces, Text(self.refusal or "")) if piece != Text()]


def _words(part: str | Part | list[str | Part] | None) -> str:
    if isinstance(part, list):
        return "".join(map(_words, part))
    if not isinstance(part, Part):
        return part or ""
    words = part.text or part.refusal or _words(part.thinking)
    if words or part.type in ("text", "output_text", "refusal", *_REASONING_PARTS):
        return words
    return f"[{part.type[:40]} not shown]"


class RemoteText:
    """Finds the reasoning that a server has left in the answer, with both tags or only the last.

    The opening tag is missing when the server's template wrote it into the prompt.
    """

    def __init__(self, continues: bool) -> None:
        self._splitter = ReasoningSplitter("answer" if continues else "start", THINK, continues)
        openings = {style.closes: style.opens for style in TAGS}
        self._lone_tag = None if continues else LoneClosingTag(openings)

    def feed(self, piece: Text, last: bool = False) -> list[Text]:
        """The events for one more piece. With `last`, nothing is held back."""
        reasoning, answer = self._splitter.feed(piece.answer, last)
        reasoning = piece.reasoning + reasoning
        if not self._lone_tag:
            return [Text(answer, reasoning)]
        if reasoning:  # The reasoning is marked, so a later closing tag is part of the answer.
            held, self._lone_tag = self._lone_tag.release(), None
            return [Text(held), Text(answer, reasoning)]
        before, rest = self._lone_tag.feed(answer, last)
        if rest is None:
            return [Text(before)]
        # The first splitter holds text back only inside tags or channels, and it met none.
        self._splitter, self._lone_tag = ReasoningSplitter("answer", THINK, False), None
        return [Text(before), Text(answer_was_reasoning=True), *self.feed(Text(rest), last)]
