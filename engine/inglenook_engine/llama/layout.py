"""Rewrites a sequence's saved state for a context that computes attention the other way.

Flash attention keeps a row of values for each token, and plain attention a row for each feature.
The rest of a state is the same. The format is that of llama_kv_cache::state_write.
"""

import struct

import numpy as np

_START = struct.Struct("=8xII")
"""The number of streams, and of cells."""
_CELL = 12
_DATA = struct.Struct("=II8x")
"""Whether values are transposed, and the number of layers."""
_ROWS = struct.Struct("=iQ")
"""A layer's type, and its bytes for each token."""
_COLUMNS = struct.Struct("=iII")
"""A transposed layer's type, its bytes for each value, and its values for each token."""
_F16 = 1


def for_attention(state: bytearray, flash: bool) -> bytearray | None:
    """`state` itself if it suits, else a copy. None for any but a plain 16-bit cache."""
    try:
        streams, cells = _START.unpack_from(state)
        at = flag = _START.size + cells * _CELL
        transposed, layers = _DATA.unpack_from(state, at)
        if streams != 1 or transposed > 1:
            return None
        if transposed != flash:
            return state
        at += _DATA.size
        for _ in range(layers):
            at += _ROWS.size + _ROWS.unpack_from(state, at)[1] * cells
        turned = state.copy()
        struct.pack_into("=I", turned, flag, not flash)
        while at < len(state):
            at = _turn_layer(state, turned, at, cells, flash)
    except (struct.error, ValueError, OverflowError):
        return None
    return turned if at == len(state) else None


def _turn_layer(state: bytearray, turned: bytearray, at: int, cells: int, flash: bool) -> int:
    """Gives the offset of the next."""
    if flash:
        kind, _, width = _COLUMNS.unpack_from(state, at)
        _ROWS.pack_into(turned, at, kind, width * 2)
    else:
        kind, size = _ROWS.unpack_from(state, at)
        _COLUMNS.pack_into(turned, at, kind, 2, width := size // 2)
    if kind != _F16:
        raise ValueError(kind)
    at += _ROWS.size
    old, new = (np.frombuffer(each, np.uint16, cells * width, at) for each in (state, turned))
    rows = width if flash else cells
    new.reshape(-1, rows)[:] = old.reshape(rows, -1).T
    return at + old.nbytes
