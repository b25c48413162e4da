"""Rewrites a sequence's saved state for a context that computes attention the other way.

Flash attention keeps a row of values for each token, and plain attention a row for each feature.
The rest of a state is the same. The format is that of llama_kv_cache::state_write.
"""

import struct
from contextlib import suppress

import numpy as np

_START = struct.Struct("=8xII")
"""The number of streams, and of cells."""
EMPTY = _START.size
"""The bytes of an empty sequence, in a model that has one cache."""
_CELLS = (12, 24)
"""The bytes that describe a cell: more in a model whose positions have several dimensions."""
_DATA = struct.Struct("=II8x")
"""Whether values are transposed, and the number of layers."""
_ROWS = struct.Struct("=iQ")
"""A layer's type, and its bytes for each token."""
_COLUMNS = struct.Struct("=iII")
"""A transposed layer's type, its bytes for each value, and its values for each token."""
_F16 = 1


def for_attention(state: bytearray, flash: bool, in_place: bool = False) -> bytearray | None:
    """`state` itself if it suits, else turned. None for any but a plain 16-bit cache."""
    for cell in _CELLS:
        with suppress(struct.error, ValueError, OverflowError):
            return _turned(state, cell, flash, in_place)
    return None


def _turned(state: bytearray, cell: int, flash: bool, in_place: bool) -> bytearray:
    streams, cells = _START.unpack_from(state)
    flag = _START.size + cells * cell
    transposed, layers = _DATA.unpack_from(state, flag)
    at = flag + _DATA.size
    for _ in range(layers):
        at += _ROWS.size + _width(state, at, transposed=False) * 2 * cells
    values = []
    while at < len(state):
        width = _width(state, at, transposed)
        values.append((at, width))
        at += _ROWS.size + width * 2 * cells
    if streams != 1 or transposed > 1 or not layers or at != len(state):
        raise ValueError
    if transposed != flash:
        return state

    turned = state if in_place else state.copy()
    struct.pack_into("=I", turned, flag, not flash)
    for at, width in values:
        head = _ROWS.pack(_F16, width * 2) if flash else _COLUMNS.pack(_F16, 2, width)
        start, rows = at + len(head), width if flash else cells
        turned[at:start] = head
        old, new = (np.frombuffer(one, np.uint16, cells * width, start) for one in (state, turned))
        new.reshape(-1, rows)[:] = old.reshape(rows, -1).T
    return turned


def _width(state: bytearray, at: int, transposed: bool) -> int:
    """The values for each token in the layer that starts there."""
    kind, *_, size = (_COLUMNS if transposed else _ROWS).unpack_from(state, at)
    if kind != _F16:
        raise ValueError
    return int(size if transposed else size // 2)
