"""Initialises llama.cpp once in each process, captures its log, and binds ggml's functions."""

import ctypes
import functools
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import llama_cpp

LIBRARIES = Path(llama_cpp.__file__).parent / "lib"
VERSION: str = llama_cpp.__version__

# ggml's own numbering. The Python package's table of levels is wrong.
_LEVELS = {2: logging.INFO, 3: logging.WARNING, 4: logging.ERROR}
_CONTINUATION = 5
_BUFFER = re.compile(r"(\S+) +(model|KV|RS|compute|output) buffer size = +([0-9.]+) MiB")

_log = logging.getLogger("inglenook.llama")
_starting = threading.Lock()


class _ThreadLog(threading.local):
    """The log's state for one thread. llama.cpp logs on the thread that called it."""

    level = 0
    line = ""
    error = ""
    lines: list[tuple[int, str]] | None = None


_thread_log = _ThreadLog()


def _on_log(level: int, text: bytes, _: object) -> None:
    if level != _CONTINUATION:
        _thread_log.level = _LEVELS.get(level, logging.DEBUG)
    *lines, _thread_log.line = (_thread_log.line + text.decode(errors="replace")).split("\n")
    for line in filter(None, lines):
        _log.log(_thread_log.level, "%s", line)
        if _thread_log.level == logging.ERROR:
            _thread_log.error = line
        if _thread_log.lines is not None:
            _thread_log.lines.append((_thread_log.level, line))


log_callback = llama_cpp.llama_log_callback(_on_log)


def start() -> None:
    """Call this before anything else in llama_cpp."""
    with _starting:
        _start()


@functools.cache
def _start() -> None:
    # Otherwise an abort starts a debugger, and the process lingers.
    os.environ.setdefault("GGML_NO_BACKTRACE", "1")
    llama_cpp.llama_log_set(log_callback, ctypes.c_void_p())
    count = ggml("backend_reg_count", ctypes.c_size_t)
    if not count():
        ggml("backend_load_all_from_path", None, ctypes.c_char_p)(str(LIBRARIES).encode())
    if not count():
        # Stop here, or `llama_backend_init` would load back ends from the current folder.
        raise OSError(f"no back end in {LIBRARIES} can run on this computer")
    llama_cpp.llama_backend_init()


def last_error() -> str:
    """Why the last call on this thread failed. llama.cpp says so only in its log."""
    return _thread_log.error


@contextmanager
def capture_log() -> Iterator[list[tuple[int, str]]]:
    """Collect the level and text of each line that llama.cpp logs on this thread."""
    _thread_log.lines = []
    try:
        yield _thread_log.lines
    finally:
        _thread_log.lines = None


def first_error(lines: list[tuple[int, str]]) -> str:
    """The cause that these lines of the log give for a failure, less the names of functions."""
    error = next((line for level, line in lines if level == logging.ERROR), "")
    return re.sub(r"^(\w+: |error loading model[\w ]*: )+", "", error)[:300]


def buffer_bytes(lines: list[tuple[int, str]]) -> int:
    """The total size of the buffers that these lines of the log report."""
    buffers = filter(None, (_BUFFER.search(line) for _, line in lines))
    return int(sum(float(buffer[3]) for buffer in buffers) * 2**20)


def is_recurrent(weights: llama_cpp.llama_model_p) -> bool:
    return any(
        (llama_cpp.llama_model_is_recurrent(weights), llama_cpp.llama_model_is_hybrid(weights))
    )


def add_token(batch: Any, sequence: int, position: int, token: int) -> int:
    """Append a token to a batch, and return its row."""
    row: int = llama_cpp.llama_batch_ext_add_token(batch, sequence, token)
    llama_cpp.llama_batch_ext_set_pos(batch, row, ctypes.byref(ctypes.c_int32(position)))
    return row


def ggml(name: str, result: Any, *arguments: Any) -> Any:
    """Bind the function `ggml_<name>`, given its types. The Python package binds none of them."""
    library = next(each for each in _ggml_libraries() if hasattr(each, f"ggml_{name}"))
    return ctypes.CFUNCTYPE(result, *arguments)((f"ggml_{name}", library))


def backend_function(registry: int, name: str, result: Any, *arguments: Any) -> Any:
    """Bind a back end's own `ggml_<name>`. A portable build loads back ends late, so only their
    registries know these functions."""
    find = ggml("backend_reg_get_proc_address", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
    return ctypes.CFUNCTYPE(result, *arguments)(find(registry, f"ggml_{name}".encode()))


@functools.cache
def _ggml_libraries() -> list[ctypes.CDLL]:
    if sys.platform == "win32":
        return [ctypes.CDLL(str(LIBRARIES / name)) for name in ("ggml.dll", "ggml-base.dll")]
    # A wheel holds several copies of libggml, each with its own list of back ends. Looking through
    # libllama finds the copy that it uses.
    return [ctypes.CDLL(llama_cpp.llama_cpp._lib._name)]
