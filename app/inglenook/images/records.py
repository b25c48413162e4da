"""An image as a chat refers to it, and as it is stored."""

import hashlib
from typing import Annotated

from msgspec import Meta, Struct

_Id = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
_Side = Annotated[int, Meta(ge=1, lt=2**16)]


class ImageInfo(Struct, frozen=True, omit_defaults=True):
    id: _Id
    """The hash of its content. See `image_id`."""
    width: _Side
    height: _Side
    page: Annotated[int, Meta(ge=0, lt=2**40)] = 0
    """If it is a scanned page: the page's number, from 1."""

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


class ImageData(Struct, frozen=True, weakref=True):
    id: str
    content: bytes
    """A PNG or JPEG file: upright, opaque, and with no metadata."""
    thumbnail: bytes

    def __repr__(self) -> str:
        return f"ImageData({self.id})"


def image_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
