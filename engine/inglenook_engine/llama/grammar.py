"""Constrains a reply's answer to a JSON schema, by masking the tokens that would break it.

It uses llguidance. llama.cpp's own grammars abort the process on an unexpected token, and their
schema converter ignores keywords that it lacks and fetches any remote `$ref`.
"""

import json
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from inglenook_engine.errors import RequestError
from inglenook_engine.requests import Request
from inglenook_engine.text.prompt import Prompt
from inglenook_engine.text.reasoning_styles import just_closed
from inglenook_engine.text.tool_calls.requests import must_call
from inglenook_engine.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import numpy as np
    from llguidance import LLMatcher, LLTokenizer
    from numpy.typing import NDArray

T = TypeVar("T")
MOST_CHARACTERS = 200_000
MOST_KEYS = 4000
_STACK = 96 * 2**20
"""The compiling thread's stack. It recurses at each `$ref`, using up to 10 kB for each key."""
_stack_lock = threading.Lock()

# With no bound on white space, a model that is unsure what to write writes it for ever.
JSON_OPTIONS: Any = {"whitespace_pattern": r"[ ]|\n[ \t]{0,40}", "lenient": False}


def check_schema(schema: str) -> None:
    """Raise a RequestError unless every keyword can be enforced. It needs no model."""
    from llguidance import LLMatcher

    failed, messages = _compile(LLMatcher.validate_grammar_with_warnings, _grammar_of(schema))
    if failed:
        raise _unusable(messages[0])


def make_matcher(tokenizer: "LLTokenizer", grammar: str) -> "LLMatcher":
    from llguidance import LLMatcher, LLParserLimits

    # Each optional property takes four parser items, so with llguidance's default limit a
    # schema with 500 of them would fail in mid-reply.
    limits = LLParserLimits(max_items_in_row=5 * MOST_KEYS)
    return _compile(lambda text: LLMatcher(tokenizer, text, log_level=0, limits=limits), grammar)


def allowed_tokens(matcher: "LLMatcher", logits: "NDArray[np.float32]") -> "NDArray[np.uint8]":
    import numpy as np

    bits = np.frombuffer(matcher.compute_bitmask(), np.uint8)
    allowed = np.unpackbits(bits, count=len(logits), bitorder="little")
    # Where only one text can follow, llguidance allows only one way to split it into tokens. That
    # can decide what comes after it: a model that means to write `"}` and `},` is given `"` and
    # `}}`, and then ends its list. So the model's own first choice stands if it spells that text.
    if np.count_nonzero(allowed) == 1 and matcher.validate_tokens([best := int(logits.argmax())]):
        allowed[best] = 1
    return allowed


def _grammar_of(schema: str) -> str:
    from llguidance import LLMatcher

    if len(schema) > MOST_CHARACTERS:
        raise _unusable(f"it is longer than the limit of {MOST_CHARACTERS:,} characters")
    keys: list[object] = []
    try:
        json.loads(schema, object_pairs_hook=keys.extend)
        grammar = LLMatcher.grammar_from_json_schema(schema, overrides=JSON_OPTIONS)
    except (ValueError, RecursionError) as error:
        raise _unusable(str(error)) from None
    if len(keys) > MOST_KEYS:
        raise _unusable(f"it has more than the limit of {MOST_KEYS:,} keys")
    return grammar


def _compile(make: Callable[[str], T], grammar: str) -> T:
    with ThreadPoolExecutor(1, "inglenook-schema") as thread:
        with _stack_lock:
            usual = threading.stack_size(_STACK)
            try:
                made = thread.submit(make, grammar)
            finally:
                threading.stack_size(usual)
        return made.result()


def _unusable(cause: str) -> RequestError:
    cause = cause.strip().partition("\n")[0][:300].rstrip(".:")
    return RequestError(f"The JSON schema cannot be used: {cause}. Mend or simplify it.")


class JsonGrammar:
    """The constraint for one reply. Reasoning is unconstrained, but the reply cannot end in it."""

    def __init__(
        self,
        tokenizer: "LLTokenizer",
        vocabulary: Vocabulary,
        template: str | None,
        request: Request,
        prompt: Prompt,
        calls: "LLMatcher | None" = None,
    ) -> None:
        """`calls` takes the schema's place where the answer must or may be tool calls."""
        self._matcher = calls or make_matcher(tokenizer, _grammar_of(request.json_schema or ""))
        if self._matcher.is_error():
            raise _unusable(self._matcher.get_error())
        self._vocabulary, self._ends = vocabulary, tokenizer.eos_tokens
        style = prompt.style
        self._closes = style.ends_reasoning.encode()
        self._header_is_free = bool(calls and style.channels)
        closing = style.next_header if self._header_is_free else style.closing()
        self._to_answer = closing.encode().partition(self._closes)[2]
        self._reasoning = prompt.phase == "reasoning"
        self._tail = b""
        self._forced = deque[int]()
        self._opening: list[int] = []
        """The tokens that open the reasoning, while the model may still choose to reason."""
        knows_style = style.channels or style.closes in (template or "")
        if prompt.phase == "start":
            if request.thinking and knows_style and not just_closed(prompt.text):
                self._opening = vocabulary.tokenize(style.opens)
        elif (
            prompt.phase == "answer"
            and prompt.continues
            and request.messages
            and not must_call(request)
        ):
            self._continue(tokenizer, request.messages[-1].content)

    def mask(self, logits: "NDArray[np.float32]") -> None:
        import numpy as np

        if self._forced:
            logits.fill(-np.inf)
            logits[self._forced[0]] = 0
        elif self._reasoning:
            logits[self._ends] = -np.inf
        else:
            allowed = allowed_tokens(self._matcher, logits)
            self._check()
            if not allowed.any():
                raise _unusable("no answer can fit it")
            allowed[self._opening[:1]] = 1
            np.putmask(logits, allowed == 0, -np.inf)

    def accept(self, token: int) -> None:
        opening, self._opening = self._opening, []
        if self._forced:
            self._forced.popleft()
        elif self._reasoning:
            self._tail = self._tail[-len(self._closes) :] + self._vocabulary.piece(token)
            _, closed, rest = self._tail.partition(self._closes)
            if closed:
                self._reasoning = False
                self._forced += self._vocabulary.tokenize(
                    self._to_answer.removeprefix(rest).decode()
                )
        elif [token] == opening[:1] and (
            self._header_is_free or not self._matcher.validate_tokens([token])
        ):
            self._reasoning = True
            self._forced += opening[1:]
        elif not self._vocabulary.is_end(token):
            self._matcher.consume_token(token)
            self._check()

    def _continue(self, tokenizer: "LLTokenizer", begun: str) -> None:
        if not self._matcher.consume_tokens(tokenizer.tokenize_bytes(begun.lstrip().encode())):
            raise RequestError(
                "The reply so far does not fit the JSON schema, so it cannot be continued. "
                "Ask for a new one."
            )

    def _check(self) -> None:
        if self._matcher.is_error():
            # llguidance's message is dropped: it quotes the reply, and errors may be logged.
            raise _unusable(f"it is too complex to follow ({self._matcher.stop_reason()})")
