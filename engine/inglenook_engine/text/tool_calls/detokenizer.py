"""Turns the tokens of a reply that may call tools into its events."""

from inglenook_engine.events import CallEvent, Text
from inglenook_engine.requests import Request
from inglenook_engine.text.detokenizer import Detokenizer
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.tool_calls.reader import CallReader
from inglenook_engine.text.vocabulary import Vocabulary


class CallDetokenizer(Detokenizer):
    def __init__(self, vocabulary: Vocabulary, prompt: Prompt, request: Request) -> None:
        super().__init__(vocabulary, prompt, request)
        assert prompt.call_format
        self._markup = prompt.call_format.markup
        self.reader = CallReader(prompt.call_format, request, self._splitter)

    def events(self, token: int) -> list[Text | CallEvent]:
        return self._to_stop(self.reader.feed(self._text_of(token)))

    def last_events(self, cut: bool) -> list[Text | CallEvent]:
        events = self._to_stop(self.reader.flush(cut))
        return [*events, Text(self._stops.flush())] if self._stops else events

    def _is_needed(self, control: bytes) -> bool:
        marks_calls = control.decode(errors="replace") in self._markup
        return marks_calls or self.reader.in_call or super()._is_needed(control)

    def _to_stop(self, events: list[Text | CallEvent]) -> list[Text | CallEvent]:
        """Stop strings apply to the answer, and never to a call."""
        kept: list[Text | CallEvent] = []
        for event in events:
            if self.stopped:
                break
            if isinstance(event, Text):
                kept.append(Text(self._until_stop(event.answer), event.reasoning))
            else:
                kept += [Text(self._stops.flush()), event] if self._stops else [event]
        return kept
