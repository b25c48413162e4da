"""Checks a request's images, and reads their sizes and pixels."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from inglenook_engine.errors import RequestError
from inglenook_engine.requests import Image, Request, Turn

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

MOST_IMAGES = 1000
MOST_PIXELS = 64_000_000
_NARROWEST = 100
"""A picture is padded to at most this many times as long as wide, or scaling would leave no row."""
_MEDIA_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg"}


def check_images(request: Request, sees_images: bool) -> None:
    with_images = [turn for turn in request.messages if turn.images]
    if with_images and not sees_images:
        raise RequestError("This model cannot see images. Choose one that can, or remove them.")
    if sum(len(turn.images) for turn in with_images) > MOST_IMAGES:
        raise RequestError(f"The request has more than the limit of {MOST_IMAGES:,} images.")
    for turn in with_images:
        if turn.role not in ("user", "tool"):
            raise RequestError("Only a user's message or a tool's result can hold an image.")
        if not all(0 <= image.at <= len(turn.content) for image in turn.images):
            raise RequestError("An image is placed outside the text of its message.")


def parts_of(turn: Turn) -> Iterator[str | Image]:
    """The turn's text and images, in order. No text is empty."""
    done = 0
    for image in sorted(turn.images, key=lambda image: image.at):
        if text := turn.content[done : image.at]:
            yield text
        yield image
        done = image.at
    if text := turn.content[done:]:
        yield text


def media_type(image: Image) -> str:
    for start, name in _MEDIA_TYPES.items():
        if image.content.startswith(start):
            return name
    raise RequestError("An image is not a PNG or JPEG file. Convert it to one.")


def size_of(image: Image) -> tuple[int, int]:
    """The width and height of what `pixels_of` gives. Only the file's header is read."""
    with _opened(image) as file:
        return _padded_size(file)


def pixels_of(image: Image) -> bytes:
    """Rows of red, green and blue, with transparency put on white."""
    from PIL.Image import new

    with _opened(image) as file:
        page, picture = new("RGB", _padded_size(file), "white"), file.convert("RGBA")
        page.paste(picture, mask=picture)
        return page.tobytes()


def _padded_size(file: "ImageFile") -> tuple[int, int]:
    least = max(file.size) // _NARROWEST
    width, height = max(file.width, least), max(file.height, least)
    if width * height > MOST_PIXELS:
        raise RequestError(
            f"An image of {file.width:,} by {file.height:,} pixels is past the limit of "
            f"{MOST_PIXELS // 10**6} megapixels. Scale it down."
        )
    return width, height


@contextmanager
def _opened(image: Image) -> Iterator["ImageFile"]:
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    reader = PngImageFile if media_type(image) == "image/png" else JpegImageFile
    try:
        with reader(io.BytesIO(image.content)) as file:
            yield file
    except RequestError:
        raise
    except Exception as error:  # Pillow's readers raise many kinds for a damaged file.
        raise RequestError(f"An image is damaged ({error}). Attach it again.") from None
