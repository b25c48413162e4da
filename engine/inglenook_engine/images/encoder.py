"""Encodes tiles on another thread, so that other replies and Stop never wait for one."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from inglenook_engine.images.spans import TileSpan
from inglenook_engine.images.vision import EncodedTile, Vision

MOST_BYTES = 256 * 2**20
"""For the tiles that are kept, which spare an encode when the text before an image has changed."""


class _Encoding(threading.Thread):
    """A thread for one tile. It does not outlive that, since OpenMP keeps a team of threads for
    each caller, and makes the model's team sleep sooner while a second exists.
    """

    def __init__(self, vision: Vision, span: TileSpan, wake: Callable[[], object] | None) -> None:
        super().__init__(name="inglenook-image", daemon=True)
        self._vision, self.span, self._wake = vision, span, wake
        self.stop_at = math.inf
        self.done = False
        self.tile: EncodedTile | None = None
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self.tile = self._vision.encode(self.span, lambda: time.monotonic() >= self.stop_at)
        except Exception as error:
            self.error = error
        self.done = True
        if self._wake:
            self._wake()


class TileEncoder:
    """Encodes one tile at a time. Only the worker's thread may call it."""

    def __init__(self, vision: Vision | None, wake: Callable[[], object] | None) -> None:
        """`wake` is called from another thread when an encode ends. With None, `tile` waits."""
        self._vision, self._wake = vision, wake
        self._encoding: _Encoding | None = None
        self._tiles = OrderedDict[bytes, EncodedTile]()

    def is_encoding(self, span: TileSpan) -> bool:
        return self._encoding is not None and self._encoding.span.key == span.key

    def kept(self, span: TileSpan) -> EncodedTile | None:
        if tile := self._tiles.get(span.key):
            self._tiles.move_to_end(span.key)
        return tile

    def tile(self, span: TileSpan) -> EncodedTile | None:
        """The tile if it is ready. Otherwise start to encode it, unless another is under way."""
        assert self._vision
        if (ended := self._collect()) and ended.error and ended.span.key == span.key:
            raise ended.error
        if tile := self.kept(span):
            return tile
        if self._encoding:
            if self.is_encoding(span):
                self._encoding.stop_at = math.inf
            return None
        self._encoding = _Encoding(self._vision, span, self._wake)
        self._encoding.start()
        if self._wake:
            return None
        self._encoding.join()
        return self.tile(span)

    def stop(self, after_seconds: float = 0) -> None:
        """Abandon the tile that is being encoded, unless `tile` asks for it again in time."""
        if self._encoding:
            self._encoding.stop_at = time.monotonic() + after_seconds

    def forget(self) -> None:
        self._collect()
        self._tiles.clear()

    def close(self) -> None:
        if self._encoding:
            self._encoding.stop_at = 0
            self._encoding.join()

    def _collect(self) -> _Encoding | None:
        if not (ended := self._encoding) or not ended.done:
            return None
        ended.join()
        self._encoding = None
        if ended.tile:
            room = MOST_BYTES - ended.tile.size
            while self._tiles and sum(tile.size for tile in self._tiles.values()) > room:
                self._tiles.popitem(last=False)
            self._tiles[ended.span.key] = ended.tile
        return ended
