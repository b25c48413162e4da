"""Holds a reply's tool calls to the offered names and their schemas, by masking tokens."""

import functools
import json
from typing import TYPE_CHECKING

from msgspec.structs import replace

from inglenook_engine.errors import RequestError
from inglenook_engine.llama.grammar import (
    JSON_OPTIONS,
    JsonGrammar,
    allowed_tokens,
    check_schema,
    make_matcher,
)
from inglenook_engine.log import log
from inglenook_engine.requests import ANY_OBJECT, Request
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.tool_calls.call_format import triggers
from inglenook_engine.text.tool_calls.detokenizer import CallDetokenizer
from inglenook_engine.text.tool_calls.grammar import calls_rule
from inglenook_engine.text.tool_calls.lark import Lark
from inglenook_engine.text.tool_calls.requests import callable_tools, constrains_answer, must_call
from inglenook_engine.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import numpy as np
    from llguidance import LLMatcher, LLTokenizer
    from numpy.typing import NDArray

_LONGEST_OPENING = 200
"""Text this long that does not fit is a call in another spelling, and no false start."""


class CallGrammar:
    """Leaves the reply free until a call opens. After that it allows only calls, and the end."""

    def __init__(
        self,
        tokenizer: "LLTokenizer",
        vocabulary: Vocabulary,
        request: Request,
        prompt: Prompt,
        matcher: "LLMatcher",
    ) -> None:
        self._tokenizer, self._vocabulary, self._matcher = tokenizer, vocabulary, matcher
        self._reply = CallDetokenizer(vocabulary, prompt, request)
        self._lark = Lark(vocabulary.special, _enforceable)
        self._holding = self._tried = False

    def mask(self, logits: "NDArray[np.float32]") -> None:
        import numpy as np

        if self._holding:
            allowed = allowed_tokens(self._matcher, logits)
            # A schema that proves too complex to follow is given up, and is checked afterwards.
            self._holding = bool(allowed.any()) and not self._matcher.is_error()
            if self._holding:
                np.putmask(logits, allowed == 0, -np.inf)

    def accept(self, token: int) -> None:
        if self._vocabulary.is_end(token):
            return
        if self._holding:
            self._holding = self._matcher.consume_token(token)
        elif not self._tried:
            self._reply.events(token)
            if opened := self._reply.reader.opened:
                self._hold(opened.lstrip())

    def _hold(self, opened: str) -> None:
        """Begin to mask, if the text since the trigger is as the grammar would have had it."""
        tokens: list[int] = []
        for part in self._lark.parts(opened):
            plain = isinstance(part, str) and self._tokenizer.tokenize_bytes(part.encode())
            tokens += plain or [int(part)]
        if self._matcher.validate_tokens(tokens) == len(tokens):
            self._holding = self._tried = self._matcher.consume_tokens(tokens)
        else:
            self._tried = len(opened) > _LONGEST_OPENING


class NoCalls:
    """Forbids the token that opens calls, so that the tools can stay in a cached prompt."""

    def __init__(self, token: int) -> None:
        self._token = token

    def mask(self, logits: "NDArray[np.float32]") -> None:
        logits[self._token] = float("-inf")

    def accept(self, token: int) -> None:
        pass


class NoCallFirst:
    """Where ordinary tokens spell the calls' marker, keeps a reply from starting with it.

    A model that has just made calls would otherwise write another, which would show as text.
    """

    def __init__(self, vocabulary: Vocabulary, marker: str, spared: str) -> None:
        """A start of `spared`, which opens the model's reasoning, stays allowed."""
        self._vocabulary = vocabulary
        starts = (marker[:length] for length in range(1, len(marker) + 1))
        texts = (gap + s for s in starts if not spared.startswith(s) for gap in ("", " "))
        self._tokens = [each[0] for each in map(vocabulary.tokenize, texts) if len(each) == 1]

    def mask(self, logits: "NDArray[np.float32]") -> None:
        logits[self._tokens] = float("-inf")

    def accept(self, token: int) -> None:
        if self._tokens and self._vocabulary.piece(token).strip():
            self._tokens = []


Grammar = JsonGrammar | CallGrammar | NoCalls | NoCallFirst


def call_grammar(
    tokenizer: "LLTokenizer",
    vocabulary: Vocabulary,
    template: str | None,
    request: Request,
    prompt: Prompt,
) -> Grammar:
    """The constraint for a request whose prompt offers tools."""
    assert prompt.call_format
    if not callable_tools(request):
        if request.json_schema is not None:
            return JsonGrammar(tokenizer, vocabulary, template, request, prompt)
        if (marker := triggers(prompt.call_format)[0]) in vocabulary.special:
            return NoCalls(vocabulary.special[marker])
        opens = prompt.style.opens
        spelled = prompt.style.closes in (template or "") and opens not in vocabulary.special
        return NoCallFirst(vocabulary, marker, opens if spelled else "")
    if request.json_schema is not None:
        check_schema(request.json_schema)
    matcher = make_matcher(tokenizer, _grammar(vocabulary, request, prompt))
    if not _starts(matcher):
        log.warning("the tools' schemas are checked only afterwards", request=request.id)
        names = tuple(replace(tool, parameters=ANY_OBJECT) for tool in request.tools)
        matcher = make_matcher(
            tokenizer, _grammar(vocabulary, replace(request, tools=names), prompt)
        )
        if not _starts(matcher):
            raise RequestError("This model's vocabulary cannot spell a call. Choose another.")
    if constrains_answer(request):
        return JsonGrammar(tokenizer, vocabulary, template, request, prompt, matcher)
    return CallGrammar(tokenizer, vocabulary, request, prompt, matcher)


def _starts(matcher: "LLMatcher") -> bool:
    return not matcher.is_error() and any(matcher.compute_bitmask()) and not matcher.is_error()


def _grammar(vocabulary: Vocabulary, request: Request, prompt: Prompt) -> str:
    assert prompt.call_format
    lark, style = Lark(vocabulary.special, _enforceable), prompt.style
    start = calls_rule(
        lark,
        prompt.call_format,
        callable_tools(request),
        parallel=request.parallel_tool_calls,
        forced=constrains_answer(request),
    )
    if request.json_schema is not None and not must_call(request):
        header = style.closing().removeprefix(style.next_header) if style.channels else ""
        schema = json.loads(request.json_schema)
        schema = (schema if isinstance(schema, dict) else {}) | {"x-guidance": JSON_OPTIONS}
        start += f" | {lark.text(header * (prompt.phase != 'answer'))} {lark.json(schema)}"
    return lark.grammar(start)


@functools.lru_cache(4096)
def _enforceable(schema: str) -> bool:
    try:
        check_schema(schema)
    except RequestError:
        return False
    return True
