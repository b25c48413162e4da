"""Small models and MTP layers, behind the engine's Predictor protocol.

A predictor reads only the chat's first few tokens and its latest ones. That bounds its memory and
its time to catch up, however long the chat is. N-grams cover repeats from further back.
"""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from inglenook_engine.batching.model import Chunk, FollowedReply
from inglenook_engine.errors import UnavailableError
from inglenook_engine.images.spans import is_image
from inglenook_engine.llama import runtime, thread_pool
from inglenook_engine.weights.draft_plan import DRAFT_CONTEXT
from inglenook_engine.weights.estimate import OUTPUTS

Hidden = NDArray[np.float32]
"""A model's last hidden state for one token. MTP layers take it beside the next token."""

_HEAD = 4
"""Attention leans on a text's first tokens, and goes astray without them."""
_ABORTED = 2
_NEGLIGIBLE = 8.0
"""A logit this far below the highest adds nothing to the sum of the probabilities."""


class Input(NamedTuple):
    token: int
    hidden: Hidden | None = None


class DraftContext:
    """The llama.cpp context that a predictor runs in."""

    def __init__(self, context: Any, vocabulary: int, owned: ExitStack) -> None:
        """`vocabulary` is how many tokens this context's model and the main one both have."""
        self.pointer, self._vocabulary = context, vocabulary
        self._memory: Any = llama_cpp.llama_get_memory(context)
        self._batch: Any = llama_cpp.llama_batch_ext_init(context)
        owned.callback(llama_cpp.llama_batch_ext_free, self._batch)

    def run(self, inputs: Sequence[Input], start: int, output: bool, sequence: int = 0) -> bool:
        """Decode the inputs, with logits for the last if `output`. False if it was aborted."""
        batch = self._batch
        llama_cpp.llama_batch_ext_clear(batch)
        for position, (token, hidden) in enumerate(inputs, start):
            known = token if token < self._vocabulary else 0
            row = runtime.add_token(batch, sequence, position, known)
            if hidden is not None:
                data = hidden.ctypes.data_as(ctypes.POINTER(ctypes.c_float))
                state = llama_cpp.llama_embd(data, 1, len(hidden))
                if not llama_cpp.llama_batch_ext_set_embd_state(batch, row, state):
                    raise UnavailableError("its hidden states are not of the model's size")
        llama_cpp.llama_batch_ext_set_output_logits(batch, len(inputs) - 1, output)
        result = thread_pool.process(self.pointer, batch)
        if result not in (0, _ABORTED):
            raise UnavailableError(runtime.last_error() or f"llama.cpp returned {result}")
        llama_cpp.llama_synchronize(self.pointer)
        return not result

    def likeliest(self) -> tuple[int, float]:
        """The likeliest token after the last input, and its probability."""
        pointer = llama_cpp.llama_get_logits_ith(self.pointer, -1)
        logits = np.ctypeslib.as_array(pointer, (self._vocabulary,))
        top = logits[token := int(logits.argmax())]
        if not np.isfinite(top):
            raise UnavailableError("its results are not numbers")
        return token, 1 / float(np.exp(logits[logits >= top - _NEGLIGIBLE] - top).sum())

    def rewind(self, length: int) -> bool:
        return bool(llama_cpp.llama_memory_seq_rm(self._memory, 0, length or -1, -1))

    def save_recurrent(self) -> Any:
        size = llama_cpp.llama_state_seq_get_size_ext(self.pointer, 0, True)
        state = (ctypes.c_uint8 * size)()
        llama_cpp.llama_state_seq_get_data_ext(self.pointer, state, size, 0, True)
        return state

    def restore_recurrent(self, state: Any) -> bool:
        return bool(
            llama_cpp.llama_state_seq_set_data_ext(self.pointer, state, len(state), 0, True)
        )


class SmallModel:
    """A language model of its own, with the main model's vocabulary."""

    def __init__(self, context: DraftContext, window: int, recurrent: bool = False) -> None:
        self._context, self._window, self._recurrent = context, window, recurrent
        self._part = max(window // 8, 2 * OUTPUTS)
        """The most tokens that it reads in one step."""
        self.begin(FollowedReply([], 0, 0, False))

    def begin(self, reply: FollowedReply) -> None:
        # Nothing is kept from the last reply, so that a request that is sent again gets the same
        # drafts whatever ran in between.
        self._reply = reply
        self._seen = 0
        """How many of the reply's tokens are read, unread or passed over."""
        self._unread: list[int] = []
        """Positions in the reply's tokens."""
        self._cells = 0
        """How many of the context's first cells hold real tokens."""
        self._guessed: list[int] = []
        """The guesses in the cells after those, if a right one need not be read again."""
        self._snapshot: Any = None
        """A recurrent model's state before it guessed."""

    def observe(self, chunks: Sequence[Chunk]) -> None:
        """It needs only the tokens, which it finds in the reply."""

    def backlog(self) -> int:
        self._follow()
        # Its first guess reads a few tokens at next to no cost.
        return len(self._unread) if len(self._unread) > OUTPUTS + 1 else 0

    def catch_up(self) -> int:
        count = min(self._part, self.backlog() - 1)
        return count if count > 0 and self._read(count, output=False) else 0

    def predictions(self) -> Iterator[tuple[int, float]]:
        self._follow()
        if not self._unread or not self._read(len(self._unread), output=True):
            return
        for position in range(self._cells, self._cells + OUTPUTS):
            token, probability = self._context.likeliest()
            yield token, probability
            if self._recurrent and not self._snapshot:
                self._snapshot = self._context.save_recurrent()
            guess = self._after_guess(token)
            if not self._context.run([guess], position, output=True):
                return
            if guess.hidden is None and not self._recurrent:
                self._guessed.append(token)

    def _input(self, position: int) -> Input | None:
        """What it reads for that position of the reply's tokens, if it has that."""
        token = self._reply.tokens[position]
        return None if is_image(token) else Input(token)

    def _after_guess(self, token: int) -> Input:
        return Input(token)

    def _follow(self) -> None:
        tokens, end = self._reply.tokens, len(self._reply.tokens)
        if end == self._seen:
            return
        for guess in self._guessed:
            if self._seen == end - 1 or tokens[self._seen] != guess:
                break
            self._seen, self._cells = self._seen + 1, self._cells + 1
        self._guessed = []
        unread = len(self._unread) + end - self._seen
        if unread > _HEAD + self._window or self._cells + unread + OUTPUTS > DRAFT_CONTEXT:
            self._cells, self._snapshot = 0, None
            self._unread = [*range(_HEAD), *range(max(_HEAD, end - self._window), end)]
        else:
            self._unread += range(self._seen, end)
        self._unread = [position for position in self._unread if self._input(position)]
        self._seen = end

    def _read(self, count: int, output: bool) -> bool:
        context, snapshot, self._snapshot = self._context, self._snapshot, None
        inputs = [each for each in map(self._input, self._unread[:count]) if each]
        if (not snapshot or context.restore_recurrent(snapshot)) and context.rewind(self._cells):
            if inputs and context.run(inputs, self._cells, output):
                self._cells += len(inputs)
                del self._unread[:count]
                return True
            if inputs and not self._recurrent:  # An abort leaves the earlier cells sound.
                return False
        self.begin(self._reply)
        return False


class MtpLayers(SmallModel):
    """Layers that were trained with the model to guess from its hidden states. Of several, only the
    first is used, and it is given its own hidden state to guess further.
    """

    def __init__(self, context: DraftContext, window: int, main: Any, outputs_only: bool) -> None:
        super().__init__(context, window)
        self._main, self._outputs_only = main, outputs_only
        self._width = llama_cpp.llama_model_n_embd_out(llama_cpp.llama_get_model(main))
        self._hidden: dict[int, dict[int, tuple[int, Hidden]]] = {}
        """For each sequence of the last batch, the token and hidden state at recent positions."""

    def observe(self, chunks: Sequence[Chunk]) -> None:
        before, self._hidden, first_row = self._hidden, {}, 0
        for sequence, start, tokens, outputs, *_ in chunks:
            end = start + len(tokens)
            oldest = end - self._window - 2 * OUTPUTS
            kept = self._hidden[sequence] = {
                position: state
                for position, state in before.get(sequence, {}).items()
                if position < start and not _HEAD <= position < oldest
            }
            for position in range(end - outputs if self._outputs_only else start, end):
                if not (_HEAD <= position < oldest or is_image(tokens[position - start])):
                    hidden = self._hidden_state(self._main, first_row + position - start)
                    kept[position] = (tokens[position - start], hidden)
            first_row += len(tokens)

    def _input(self, position: int) -> Input | None:
        tokens, prompt, sequence, repeatable = self._reply
        # A cached prompt gives no hidden states, so a reply that must repeat uses none of them.
        if repeatable and position < prompt:
            return None
        state = self._hidden.get(sequence, {}).get(position - 1)
        if not state or state[0] != tokens[position - 1] or is_image(tokens[position]):
            return None
        return Input(tokens[position], state[1])

    def _after_guess(self, token: int) -> Input:
        return Input(token, self._hidden_state(self._context.pointer, -1))

    def _hidden_state(self, context: Any, row: int) -> Hidden:
        if not (pointer := llama_cpp.llama_get_embeddings_nextn_ith(context, row)):
            raise UnavailableError("the model gives no hidden states")
        hidden: Hidden = np.ctypeslib.as_array(pointer, (self._width,)).copy()
        return hidden


class Assistant(MtpLayers):
    """Gemma's MTP layers. They attend to the main model's KV cache, so they never catch up."""

    def backlog(self) -> int:
        return 0

    def predictions(self) -> Iterator[tuple[int, float]]:
        # Every guess is made at the position of the last real token.
        position = len(self._reply.tokens) - 1
        last = self._input(position)
        while last and self._context.run([last], position, True, self._reply.sequence):
            token, probability = self._context.likeliest()
            yield token, probability
            last = self._after_guess(token)
