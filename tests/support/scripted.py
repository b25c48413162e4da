"""A scripted stand-in for llama.cpp. It implements Model, and asserts that it is used rightly."""

import json
import os
import pickle
import threading
import time
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import replace

from inglenook_engine.batching.model import Capabilities
from inglenook_engine.connector import Connector
from inglenook_engine.events import Logprob
from inglenook_engine.images.pictures import pixels_of
from inglenook_engine.images.spans import Tile, before_span, is_image, position_after
from inglenook_engine.options import Device, ModelInfo
from inglenook_engine.requests import Request, Sampling, Turn
from inglenook_engine.transports.process import HelperProcess
from inglenook_engine.worker import Worker
from tests.support.byte_vocabulary import ByteVocabulary

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@dataclass
class Script:
    """What a scripted model does. On a worker thread, a change takes effect at once.

    A token is a byte. These words in the last message ask for a behaviour, also across processes:
    `say:TEXT` writes TEXT, `forever` never ends, `fail` fails the request after two tokens,
    `break` fails the engine after two tokens, and `crash` aborts the process after two tokens.
    In a request with tools, `call:NAME JSON` calls one, and the next reply is `Result: CONTENT`.
    """

    reply: object = "Hello there."
    """A string, or a function from the request to one."""
    forever: bool = False
    """Repeat the reply until it is stopped."""
    token_seconds: float = 0.0
    read_seconds: float = 0.0
    """For each token of a prompt."""
    load_seconds: float = 0.0
    load_error: Exception | None = None
    context: int = 8192
    first_context: int | None = None
    """If set, the KV cache starts at this size, and doubles towards `context` when it is asked."""
    growth_fails: bool = False
    growth_note: str | None = None
    context_if_agreed: int = 0
    window: int = 16
    """With the memory "window": how far back a sequence can rewind with no checkpoint."""
    gpu_layers: int = 0
    memory: dict = field(default_factory=dict)
    capabilities: Capabilities = field(
        default_factory=lambda: Capabilities(max_sequences=8, max_batch=512, max_outputs=32)
    )
    predictor: object = None
    """A function from the model to its Predictor."""
    sees_images: bool = False
    tiles: tuple = (Tile(40, 40),)
    """The tiles of every image. Each is followed by a newline."""
    encode_seconds: float = 0.0
    """For each tile."""
    template: str = TEMPLATE
    pieces: dict = field(default_factory=dict)
    """The bytes that these tokens are written as, in place of their own."""
    requests: list = field(default_factory=list)
    """Every request for which a sampler was made."""
    models: list = field(default_factory=list)
    """Every ScriptedModel that was loaded, oldest first."""

    def __call__(self, progress):
        began = time.monotonic()
        while (passed := time.monotonic() - began) < self.load_seconds:
            if not progress(passed / self.load_seconds):
                return None
            time.sleep(0.002)
        if self.load_error:
            raise self.load_error
        self.models.append(ScriptedModel(self))
        return self.models[-1]

    def __str__(self):
        return "scripted.gguf"

    @property
    def model(self):
        return self.models[-1]

    def connector(self, transport="thread", settings=None, disk_cache=None):
        kind = {"thread": Worker, "process": HelperProcess}[transport]
        return Connector(partial(kind, self, disk_cache), settings)


def asking(text, sampling=None, **fields):
    return Request(messages=(Turn("user", text),), sampling=sampling or Sampling(), **fields)


def calling(name, /, **arguments):
    """The text by which the scripted model calls a tool. Join several to make parallel calls."""
    call = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return f"<tool_call>[{call}]</tool_call>"


def _reply_with_tools(request):
    """The reply that `call:` in the user's last message asks for, if it is there."""
    asked = next((turn.content for turn in request.messages[::-1] if turn.role == "user"), "")
    if "call:" not in asked:
        return None
    if request.messages[-1].role == "tool":
        return f"Result: {request.messages[-1].content}"
    name, _, arguments = asked.partition("call:")[2].partition(" ")
    return calling(name, **json.loads(arguments or "{}"))


class ScriptedModel:
    def __init__(self, script):
        self.script = script
        self.capabilities = script.capabilities
        self.template = script.template
        self.vocabulary = ByteVocabulary(pieces=script.pieces)
        gpu = Device("GPU0", "Scripted GPU", "gpu", 2**33, 2**33)
        self.info = ModelInfo(
            path=Path("scripted.gguf"),
            context=script.context,
            allocated_context=script.first_context or script.context,
            context_at_full_speed=script.context,
            context_if_agreed=script.context_if_agreed
            or script.context * bool(script.first_context),
            trained_context=32768,
            layers=9,
            gpu_layers=script.gpu_layers,
            devices=(gpu,) if script.gpu_layers else (),
            memory=script.memory,
            sees_images=script.sees_images,
            sampling=Sampling(temperature=0.8, top_k=40, top_p=0.95, min_p=0.05),
        )
        self.cells = {sequence: [] for sequence in range(self.capabilities.max_sequences)}
        """Each cell is a list of one token. Shared cells are the same object."""
        self.predictor = script.predictor and script.predictor(self)
        self.vision = ScriptedVision(script) if script.sees_images else None
        self.batches = []
        self.aborts = 0
        self.others = {}
        self.samplers = 0
        self.threads = None
        self.decoding = False
        self.closed = False
        self.broken = False
        self._rows = {}
        self._abort = threading.Event()
        self._owner = threading.current_thread()

    def decode(self, chunks):
        assert threading.current_thread() is self._owner
        assert not self.closed
        if self.broken:
            raise OSError("the device was lost")
        size = sum(len(chunk.tokens) for chunk in chunks)
        assert 0 < size <= self.capabilities.max_batch
        assert sum(chunk.outputs for chunk in chunks) <= self.capabilities.max_outputs
        if not self._has_room(size):
            return "full"
        reading = sum(len(chunk.tokens) - chunk.outputs for chunk in chunks)
        self.decoding = True
        aborted = self._abort.wait(self.script.token_seconds + reading * self.script.read_seconds)
        self.decoding = False
        self._rows, row = {}, 0
        for chunk in chunks:
            sequence, position, tokens, outputs, *_ = chunk
            cells = self.cells[sequence]
            assert position == len(cells)
            if self.vision:
                self._check_image_cells(chunk, alone=len(chunks) == 1)
            # As in llama.cpp, an aborted batch may leave a part of itself behind.
            cells += [[token] for token in (tokens[: len(tokens) // 2] if aborted else tokens)]
            row += len(tokens)
            for back in range(outputs):
                self._rows[row - 1 - back] = (sequence, len(cells) - back)
        if aborted:
            self.aborts += 1
            return "aborted"
        self.batches.append(chunks)
        return "done"

    def _check_image_cells(self, chunk, alone):
        earlier = self._tokens(chunk.sequence)
        start = before_span(earlier, len(earlier))
        assert start - chunk.lag == position_after(earlier, start)
        assert chunk.tile_offset == len(earlier) - start
        if not (tile := chunk.tile):
            assert not any(map(is_image, chunk.tokens))
            return
        assert alone
        assert tile.span.tokens()[chunk.tile_offset :][: len(chunk.tokens)] == chunk.tokens
        assert chunk.whole == tile.span.tile.whole
        assert not chunk.whole or len(chunk.tokens) == tile.span.tile.cells

    def _tokens(self, sequence):
        return [cell[0] for cell in self.cells[sequence]]

    def _cells_before(self, sequence, position):
        """How many cells lie before a position. It must not be inside an image."""
        if not self.vision:
            return position
        tokens, length = self._tokens(sequence), position
        while position_after(tokens, length) < position and length < len(tokens):
            length += 1
        assert before_span(tokens, length) == length
        return length

    def drop_predictor(self, cause):
        self.predictor = None

    def seen_at(self, row):
        sequence, length = self._rows[row]
        return [cell[0] for cell in self.cells[sequence][:length]]

    def abort(self, raised):
        (self._abort.set if raised else self._abort.clear)()

    def sampler(self, request, sampling, prompt):
        self.script.requests.append(request)
        self.samplers += 1
        return ScriptedSampler(self, request, list(prompt.tokens))

    def grow(self, cells, may_move):
        size = self.info.allocated_context
        if self.script.growth_fails:
            self.info = replace(self.info, context=size, context_at_full_speed=size)
        else:
            notes = (self.script.growth_note,) if self.script.growth_note else ()
            size = min(max(2 * size, cells), self.info.context)
            self.info = replace(self.info, allocated_context=size, notes=notes)
        return True

    def reserve(self, others):
        self.others = others

    def can_rewind(self, sequence, length):
        back = len(self.cells[sequence]) - self._cells_before(sequence, length)
        near = self.capabilities.memory == "window" and back <= self.script.window
        return not length or self.capabilities.memory == "plain" or near

    def rewind(self, sequence, length):
        cells, length = self.cells[sequence], self._cells_before(sequence, length)
        if self.capabilities.memory == "recurrent" and length and length != len(cells):
            return False
        del cells[length:]
        return True

    def share(self, source, target):
        assert not self.cells[target]
        self.cells[target] = self.cells[source].copy()

    def save(self, sequence, partial=False):
        return bytearray(pickle.dumps([cell[0] for cell in self.cells[sequence]]))

    def restore(self, sequence, state, partial=False):
        tokens = pickle.loads(state)
        if partial:
            assert [cell[0] for cell in self.cells[sequence][: len(tokens)]] == tokens
            del self.cells[sequence][len(tokens) :]
        elif not self._has_room(len(tokens)):
            return False
        else:
            self.cells[sequence] = [[token] for token in tokens]
        return True

    def set_threads(self, count):
        self.threads = count

    def close(self):
        assert not self.decoding
        self.closed = True

    @property
    def tokens_read(self):
        return sum(len(chunk.tokens) for batch in self.batches for chunk in batch)

    def _has_room(self, size):
        """Shared cells count once. Finding them is slow, so it is done only when it matters."""
        most, sequences = self.info.allocated_context - size, self.cells.values()
        return sum(map(len, sequences)) <= most or len(set(map(id, chain(*sequences)))) <= most


class ScriptedVision:
    key = "scripted"

    def __init__(self, script):
        self._script = script
        self.loaded = False
        self.may_load = threading.Event()
        self.may_load.set()
        self.begun, self.encoded, self.abandoned = 0, 0, 0
        """Counts of tiles."""

    def load(self):
        assert self.may_load.wait(30)
        self.loaded = True

    def layout(self, width, height):
        self.load()
        return [part for tile in self._script.tiles for part in (tile, [ord("\n")])]

    def encode(self, span, stopped):
        pixels_of(span.image)
        self.begun += 1
        began = time.monotonic()
        while time.monotonic() - began < self._script.encode_seconds:
            if stopped():
                self.abandoned += 1
                return None
            time.sleep(0.002)
        self.encoded += 1
        return SimpleNamespace(span=span, size=4096 * span.tile.cells)


class ScriptedSampler:
    def __init__(self, model, request, prompt):
        self._model, self._expected, self._written = model, prompt, 0
        self._asked = request.messages[-1].content if request.messages else request.raw_prompt
        reply = model.script.reply
        if request.tools:
            reply = _reply_with_tools(request) or reply
        if "say:" in self._asked:
            reply = self._asked.partition("say:")[2]
        self._reply = (reply(request) if callable(reply) else reply).encode()

    def sample(self, row):
        # This catches cache faults: the sequence must hold exactly this request's tokens.
        assert self._model.seen_at(row) == self._expected
        if self._written == 2:
            if self._asked == "fail":
                raise ValueError("the sampler failed")
            if self._asked == "crash":
                os.write(2, b"ggml.c:1: GGML_ASSERT(scripted) failed\n")
                os.abort()
        self._model.broken |= self._asked == "break" and self._written == 1
        endless = self._asked.startswith("forever") or self._model.script.forever
        if endless and not self._model.script.token_seconds:
            time.sleep(0.001)  # Unpaced, it fills the context before a test sees it being written.
        token = self._model.vocabulary.end
        if endless or self._written < len(self._reply):
            token = self._reply[self._written % len(self._reply)]
        self._written += 1
        self._expected.append(token)
        return token

    def logprob(self, token, top):
        piece = self._model.vocabulary.piece
        return Logprob(piece(token), -0.5, tuple(Logprob(piece(n), -1.0 - n) for n in range(top)))

    def close(self):
        self._model.samplers -= 1
