"""llama.cpp's mtmd library, behind the engine's Vision protocol."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from llama_cpp import mtmd_cpp as mtmd
from msgspec.structs import replace
from numpy.typing import NDArray

from inglenook_engine.cores import usable_cores
from inglenook_engine.errors import RequestError
from inglenook_engine.images.pictures import pixels_of, size_of
from inglenook_engine.images.spans import Tile, TileSpan
from inglenook_engine.images.vision import Layout
from inglenook_engine.llama import runtime
from inglenook_engine.llama.allocation import Allocation
from inglenook_engine.log import log
from inglenook_engine.options import Device
from inglenook_engine.requests import Image
from inglenook_engine.weights.projector import Projector

_NODES_BETWEEN_STOPS = 16
"""An encode can stop only where its graph is cut, and each cut makes the CPU wait for a GPU."""
_MOST_LAYOUTS = 4096


class TileEmbeddings(NamedTuple):
    """An encoded tile."""

    rows: NDArray[np.float32]
    at_zero: NDArray[np.int32]
    """Each row's four coordinates for llama.cpp, if the tile were at position zero."""
    shifts: NDArray[np.int32]
    """One for each coordinate that moves with the tile's position, and zero for the others."""

    @property
    def size(self) -> int:
        return self.rows.nbytes

    def add_to(self, batch: Any, sequence: int, position: int, rows: range) -> None:
        """Append these rows to a batch. `position` is that of the tile's start."""
        coordinates = self.at_zero + position * self.shifts
        for row in rows:
            values = self.rows[row].ctypes.data_as(ctypes.POINTER(ctypes.c_float))
            embedding = llama_cpp.llama_embd(values, 1, self.rows.shape[1])
            index = llama_cpp.llama_batch_ext_add_embd(batch, sequence, embedding)
            place = coordinates[row].ctypes.data_as(ctypes.POINTER(ctypes.c_int32))
            llama_cpp.llama_batch_ext_set_pos(batch, index, place)


class LlamaVision:
    def __init__(self, allocation: Allocation, projector: Projector) -> None:
        self._allocation, self._projector = allocation, projector
        self._path = Path(allocation.options.projector or "")
        self._file = self._identity()
        self.key = repr((self._file, projector.token_limit))
        self.threads = usable_cores()
        self._context: Any = None
        self._on_gpu = False
        self.gpu_failure: str | None = None
        """Why the GPU could not run it, if so. From then on it runs on the CPU."""
        self._layouts: dict[tuple[int, int], Layout] = {}
        self._prepared: tuple[Image, list[Any]] | None = None
        """The last image that was encoded, and its tiles as mtmd scaled and cut them."""
        self._with_prepared = ExitStack()
        # Take `_encoding` first. Layouts need only `_loading`, so they do not wait for an encode.
        self._encoding, self._loading = threading.RLock(), threading.RLock()
        self._unloading = False
        self._stopped: Callable[[], bool] = lambda: False
        self._nodes, self._cut_short = 0, False
        self._callback = llama_cpp.ggml_backend_sched_eval_callback(self._on_node)
        mtmd.mtmd_log_set(runtime.log_callback, ctypes.c_void_p())

    @property
    def loaded(self) -> bool:
        return bool(self._context)

    def load(self) -> None:
        with self._loading:
            if self._context:
                return
            if self._identity() != self._file:
                raise RequestError(f"{self._path} has changed or is gone. Load the model again.")
            gpu = None if self.gpu_failure else self._allocation.projector_gpu()
            with runtime.capture_log() as lines:
                self._context, self._on_gpu = self._open(gpu), bool(gpu)
            if not self._context and gpu:
                self._leave_gpu(runtime.first_error(lines))
                self.load()
            if not self._context:
                raise RequestError(
                    f"{self._path} cannot be loaded: {runtime.first_error(lines)}. "
                    "Download the model's projector again."
                )

    def as_if_unloaded(self, devices: Iterable[Device]) -> list[Device]:
        """The devices, with the memory that it has taken counted as free. Plans include it."""
        cpu, *gpus = devices
        home = self._allocation.plan.projector_on if self._on_gpu else cpu.name
        # After a fallback it is still planned on a GPU, so what it holds on the CPU stays taken.
        moved = self.gpu_failure and self._allocation.plan.projector_on
        taken = self._projector.memory if self.loaded and not moved else 0
        return [
            replace(each, free=min(each.total, each.free + taken)) if each.name == home else each
            for each in (cpu, *gpus)
        ]

    def counted_on_cpu(self, memory: dict[str, int]) -> dict[str, int]:
        """A plan's bytes by device, which start with the CPU's, once it has left the GPU."""
        if not (gpu := self._allocation.plan.projector_on):
            return memory
        cpu, size = next(iter(memory)), self._projector.memory
        return memory | {cpu: memory[cpu] + size, gpu: memory[gpu] - size}

    @contextmanager
    def unloaded(self) -> Iterator[None]:
        """Free the projector, which points into the model's weights, and keep it so meanwhile."""
        self._unloading = True
        with self._encoding, self._loading:
            self._unloading = False
            self._free()
            yield

    def close(self) -> None:
        with self.unloaded():
            self._layouts.clear()

    def layout(self, width: int, height: int) -> Layout:
        if known := self._layouts.get((width, height)):
            return known
        with self._loading, ExitStack() as owned:
            layout = [*map(self._describe, self._chunks(width, height, None, owned))]
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            self._layouts[width, height] = layout
        return layout

    def encode(self, span: TileSpan, stopped: Callable[[], bool]) -> TileEmbeddings | None:
        with self._encoding:
            tiles = self._tiles_of(span.image)
            self._stopped, self._nodes, self._cut_short = stopped, 0, False
            with runtime.capture_log() as lines:
                failed = mtmd.mtmd_encode_chunk(self._context, tiles[span.number])
            if failed and self._on_gpu:
                self._leave_gpu(runtime.first_error(lines))
                return None
            if failed:
                raise RequestError(
                    f"An image could not be encoded ({runtime.first_error(lines)}). "
                    "If memory is short, close other programs."
                )
            encoded = None if self._cut_short else self._embeddings(tiles[span.number])
            if span.number == len(tiles) - 1:
                self._drop_prepared()
            return encoded

    def _on_node(self, _tensor: object, before: bool, _data: object) -> bool:
        """Before a node, say whether to cut the graph after it. After a cut, whether to go on."""
        if before:
            self._nodes += 1
            return self._cut_short or self._nodes % _NODES_BETWEEN_STOPS == 0
        self._cut_short |= self._unloading or self._stopped()
        return not self._cut_short

    def _open(self, gpu: int | None) -> Any:
        parameters = mtmd.mtmd_context_params_default()
        parameters.use_gpu, parameters.device = bool(gpu), ctypes.c_void_p(gpu)
        parameters.n_threads, parameters.print_timings = self.threads, False
        parameters.image_max_tokens = self._projector.token_limit or -1
        # mtmd refuses a maximum that is below its minimum, and some models' minimum is 256.
        if 0 < parameters.image_max_tokens < 256 and not self._projector.tile_side:
            parameters.image_min_tokens = 1
        parameters.cb_eval = self._callback
        weights = self._allocation.weights
        return mtmd.mtmd_init_from_file(os.fsencode(self._path), weights, parameters)

    def _leave_gpu(self, cause: str) -> None:
        log.warning("projector moved to the CPU", cause=cause)
        with self._loading:
            self.gpu_failure = cause or "it gave no reason"
            self._free()

    def _free(self) -> None:
        self._drop_prepared()
        if self._context:
            mtmd.mtmd_free(self._context)
            self._context = None

    def _identity(self) -> tuple[int, int, Path] | None:
        try:
            about = self._path.stat()
        except OSError:
            return None
        return about.st_size, about.st_mtime_ns, self._path.resolve()

    def _tiles_of(self, image: Image) -> list[Any]:
        if not self._prepared or self._prepared[0].content != image.content:
            self._drop_prepared()
            chunks = self._chunks(*size_of(image), pixels_of(image), self._with_prepared)
            self._prepared = image, [chunk for chunk in chunks if not _is_text(chunk)]
        return self._prepared[1]

    def _drop_prepared(self) -> None:
        self._prepared = None
        self._with_prepared.close()

    def _chunks(self, width: int, height: int, pixels: bytes | None, owned: ExitStack) -> list[Any]:
        """Cut one image into mtmd's chunks. With no pixels, they can only be measured.

        mtmd is never given a prompt's text, so it cannot take any for a marker.
        """
        self.load()
        data = ctypes.cast(ctypes.c_char_p(pixels), ctypes.POINTER(ctypes.c_uint8))
        bitmap: Any = mtmd.mtmd_bitmap_init(width, height, data)
        chunks: Any = mtmd.mtmd_input_chunks_init()
        owned.callback(mtmd.mtmd_input_chunks_free, chunks)
        parts: Any = ctypes.pointer(ctypes.pointer(mtmd.mtmd_input_part(bitmap=bitmap)))
        with runtime.capture_log() as lines:
            failed = mtmd.mtmd_tokenize_from_parts(self._context, chunks, parts, 1, False)
        mtmd.mtmd_bitmap_free(bitmap)
        if failed:
            raise RequestError(
                f"The model cannot take an image of {width:,} by {height:,} pixels "
                f"({runtime.first_error(lines)}). Crop or scale it."
            )
        count = mtmd.mtmd_input_chunks_size(chunks)
        return [mtmd.mtmd_input_chunks_get(chunks, index) for index in range(count)]

    def _describe(self, chunk: Any) -> Tile | list[int]:
        if _is_text(chunk):
            count = ctypes.c_size_t()
            tokens: Any = mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.pointer(count))
            if min(markers := list(tokens[: count.value]), default=0) < 0:
                raise RequestError(f"{self._path} needs tokens that this model lacks. Use its own.")
            return markers
        tile = Tile(
            mtmd.mtmd_input_chunk_get_n_tokens(chunk),
            mtmd.mtmd_input_chunk_get_n_pos(chunk),
            mtmd.mtmd_decode_use_non_causal(self._context, chunk),
        )
        if tile.whole and tile.cells > (most := self._allocation.capabilities.max_batch):
            raise RequestError(
                f"This model reads an image's {tile.cells:,} tokens in one batch, and a batch "
                f"holds {most:,}. Use a smaller image, or raise the context."
            )
        return tile

    def _embeddings(self, chunk: Any) -> TileEmbeddings:
        cells = mtmd.mtmd_input_chunk_get_n_tokens(chunk)
        shape = cells, llama_cpp.llama_model_n_embd_inp(self._allocation.weights)
        output: Any = mtmd.mtmd_get_output_embd(self._context)
        rows = np.ctypeslib.as_array(output, shape).copy()
        at_zero = self._coordinates(chunk, cells, 0)
        return TileEmbeddings(rows, at_zero, self._coordinates(chunk, cells, 1) - at_zero)

    def _coordinates(self, chunk: Any, cells: int, position: int) -> NDArray[np.int32]:
        if not mtmd.mtmd_decode_use_mrope(self._context):
            return np.arange(position, position + cells, dtype=np.int32).repeat(4).reshape(-1, 4)
        places = (mtmd.mtmd_decoder_pos * cells)()
        image: Any = mtmd.mtmd_input_chunk_get_tokens_image(chunk)
        mtmd.mtmd_helper_image_get_decoder_pos(image, position, places)
        return np.array([(at.t, at.y, at.x, at.z) for at in places], np.int32)


def _is_text(chunk: Any) -> bool:
    return bool(mtmd.mtmd_input_chunk_get_type(chunk) == mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT)
