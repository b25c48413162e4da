"""Pairs log-probabilities with the answer's text, which may come some tokens later."""

from msgspec.structs import replace

from inglenook_engine.events import Logprob, Text


class AnswerLogprobs:
    def __init__(self) -> None:
        self.waiting: list[Logprob] = []
        self._answering = False

    def attach(self, text: Text) -> Text:
        tokens, self.waiting = self.waiting, []
        if not text.answer:
            return text
        if not self._answering:
            # Drop the tokens before the answer: the reasoning's closing tag, and white space.
            before = b"".join(token.piece for token in tokens).rfind(text.answer.encode())
            while tokens and len(tokens[0].piece) <= before:
                before -= len(tokens.pop(0).piece)
            self._answering = True
        return replace(text, logprobs=tuple(tokens))
