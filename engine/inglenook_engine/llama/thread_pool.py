"""The CPU threads that all the contexts of one worker thread share.

With no pool, a build without OpenMP starts and joins its threads for each graph, and a model whose
experts are on the CPU has a graph for each layer of each token.
"""

import ctypes
import functools
import threading
import weakref
from collections import defaultdict
from ctypes import POINTER, c_bool, c_int, c_uint32, c_void_p
from typing import Any

import llama_cpp

from inglenook_engine.cores import usable_cores
from inglenook_engine.llama.runtime import backend_function, ggml

_CPU_DEVICE = 0
_POLL = 50
"""llama.cpp's default for how long threads spin for the next graph before they sleep."""


class _Parameters(ctypes.Structure):
    _fields_ = (
        ("cpumask", c_bool * 512),
        ("n_threads", c_int),
        ("prio", c_int),
        ("poll", c_uint32),
        ("strict_cpu", c_bool),
        ("paused", c_bool),
    )


class _ThreadPool:
    """Threads that a pool does not use would spin beside the others, so a new count gets a new
    pool. A context touches its old pool once more when it next computes, so that one is kept.
    """

    def __init__(self) -> None:
        self.wanted = (usable_cores(), _POLL)
        self._made: tuple[int, int] | None = None
        self._pool = 0
        self._pools: set[int] = set()
        self._held = defaultdict[int, set[int]](set)
        """By a context's address, the pools that it may still touch."""
        # At exit, the worker may still be computing.
        weakref.finalize(self, _free, self._pools).atexit = False

    def process(self, context: Any, batch: Any) -> int:
        count, poll = self.wanted
        if self._made != self.wanted:
            new = _cpu_function("threadpool_new", c_void_p, POINTER(_Parameters))
            self._pool, self._made = new(_Parameters(n_threads=count, poll=poll)), self.wanted
            self._pools.add(self._pool)
        held = self._held[context]
        held.add(self._pool)
        _attach()(context, self._pool, None)
        llama_cpp.llama_set_n_threads(context, count, count)
        result: int = llama_cpp.llama_process(context, llama_cpp.LLAMA_PROCESS_TYPE_DECODE, batch)
        if not result and len(self._pools) > 1:
            self._held[context] = {self._pool}
            unused = self._pools.difference(*self._held.values())
            self._pools -= unused
            _free(unused)
        return result


_local = threading.local()


def set_threads(count: int, spin: bool = True) -> None:
    """Set the calling thread's count. Without `spin`, idle threads sleep at once, as suits a model
    that is wholly on a GPU.
    """
    _own().wanted = (count, _POLL if spin else 0)


def process(context: Any, batch: Any) -> int:
    """Decode a batch with the calling thread's pool, and return what `llama_process` does."""
    return _own().process(context, batch)


def _own() -> _ThreadPool:
    if not hasattr(_local, "pool"):
        _local.pool = _ThreadPool()  # It is freed when its thread ends.
    pool: _ThreadPool = _local.pool
    return pool


def _free(pools: set[int]) -> None:
    for pool in pools:
        _cpu_function("threadpool_free", None, c_void_p)(pool)


@functools.cache
def _attach() -> Any:
    kind = ctypes.PYFUNCTYPE(None, c_void_p, c_void_p, c_void_p)
    return kind(("llama_attach_threadpool", llama_cpp.llama_cpp._lib))


@functools.cache
def _cpu_function(name: str, result: Any, *arguments: Any) -> Any:
    device = ggml("backend_dev_by_type", c_void_p, c_int)(_CPU_DEVICE)
    registry = ggml("backend_dev_backend_reg", c_void_p, c_void_p)(device)
    return backend_function(registry, name, result, *arguments)
