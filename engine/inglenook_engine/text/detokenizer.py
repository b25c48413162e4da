"""Turn a reply's tokens into its reasoning and its answer, as they arrive."""

import codecs

from inglenook_engine.events import CallEvent, Text
from inglenook_engine.requests import Request
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.reasoning import ReasoningSplitter
from inglenook_engine.text.reasoning_styles import CHANNEL_TOKENS, TAG_TOKENS
from inglenook_engine.text.stop_strings import StopMatcher
from inglenook_engine.text.tool_calls.requests import constrains_answer
from inglenook_engine.text.vocabulary import Vocabulary

_Utf8 = codecs.getincrementaldecoder("utf-8")


class Detokenizer:
    """Call `events` with each token except the end-of-reply token, and then `last_events`."""

    def __init__(self, vocabulary: Vocabulary, prompt: Prompt, request: Request) -> None:
        self._piece = vocabulary.piece
        self._control = vocabulary.control
        self._decode = _Utf8("replace").decode
        # A grammar starts the answer at the first closing tag, so the splitter must too.
        quotable = not constrains_answer(request)
        style = prompt.style
        self._markup = "".join((style.opens, *style.frames)) if style.frames else ""
        self._splitter = ReasoningSplitter(prompt.phase, prompt.style, prompt.continues, quotable)
        self._stops = StopMatcher(request.sampling.stop) if request.sampling.stop else None
        self._stop_strings = request.sampling.stop
        self.stopped = False
        """Whether the answer has met a stop string. Nothing more comes out after that."""

    @property
    def stop_string(self) -> str:
        """The stop string that the answer has met, if any."""
        return self._stops.matched if self._stops else ""

    def events(self, token: int) -> list[Text | CallEvent]:
        """The text that can be shown after this token. It is empty while text is held back."""
        if self.stopped:
            return [Text()]
        reasoning, answer = self._splitter.feed(self._text_of(token))
        return [Text(self._until_stop(answer), reasoning)]

    def last_events(self, cut: bool) -> list[Text | CallEvent]:
        """The text that was held back. Half a character is dropped.

        `cut` says that the model did not end the reply itself.
        """
        if self.stopped:
            return [Text()]
        reasoning, answer = self._splitter.feed("", last=True)
        answer = self._until_stop(answer)
        return [Text(answer + self._stops.flush() if self._stops else answer, reasoning)]

    def _text_of(self, token: int) -> str:
        piece = self._piece(token)
        return "" if token in self._control and not self._is_needed(piece) else self._decode(piece)

    def _is_needed(self, control: bytes) -> bool:
        """Whether a control token marks reasoning or is in a stop string. Others are dropped."""
        spelling = control.decode(errors="replace")
        return (
            spelling in TAG_TOKENS
            or (self._splitter.channels and spelling in CHANNEL_TOKENS)
            or spelling in self._markup
            or any(spelling in stop for stop in self._stop_strings)
        )

    def _until_stop(self, answer: str) -> str:
        if self._stops and answer:
            answer, rest = self._stops.feed(answer)
            self.stopped = rest is not None
        return answer
