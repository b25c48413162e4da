"""Decodes an image from outside into a clean one: upright, opaque, in sRGB, with no metadata.

A damaged file can crash a decoder, so call `decode` in a helper process, as `prepare` does.
"""

import io
import warnings
from contextlib import suppress
from typing import NamedTuple, cast

from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    ImageCms,
    ImageFile,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from inglenook.images.records import ImageData, ImageInfo, image_id
from inglenook.images.signatures import format_of
from inglenook.images.sizes import Largest, Size, for_storing, for_thumbnail
from inglenook_engine.errors import InglenookError

MOST_PIXELS = 200_000_000
MOST_MEMORY = 1_000_000_000
"""The bytes that a decoder may need. Everything after decoding works on a smaller copy."""

_READERS: dict[str | None, type[ImageFile.ImageFile]] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "WebP": WebPImagePlugin.WebPImageFile,
    "GIF": GifImagePlugin.GifImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "TIFF": TiffImagePlugin.TiffImageFile,
}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By the value of EXIF's orientation tag. From 5 on, width and height change places."""
_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_STRIP_PIXELS = 4_000_000
_MOST_PNG_BYTES = 4_000_000

Image.MAX_IMAGE_PIXELS = MOST_PIXELS


class Decoded(NamedTuple):
    content: bytes
    """A PNG or JPEG file."""
    width: int
    height: int
    frames: int = 1
    """How many pages, or frames of an animation, the original has."""
    was_clean: bool = False
    """Whether the original is a PNG or JPEG file that had nothing to remove or turn."""

    def for_chat(self, page: int = 0) -> tuple[ImageInfo, ImageData]:
        name = image_id(self.content)
        thumbnail = scaled(self.content, for_thumbnail(self.width, self.height), photo=True)
        return ImageInfo(name, self.width, self.height, page), ImageData(
            name, self.content, thumbnail
        )


def decode(content: bytes, name: str, largest: Largest = for_storing, frame: int = 0) -> Decoded:
    """Raise an InglenookError that starts with `name` if the image cannot be used."""
    kind = format_of(content)
    if kind not in _READERS:
        cause = f"is in the {kind} format, which cannot be read" if kind else "is not an image"
        raise InglenookError(f"{name} {cause}. Save or export it as JPEG or PNG.")
    try:
        # Pillow warns of faults in metadata, which is dropped anyway.
        with warnings.catch_warnings(action="ignore"), _READERS[kind](io.BytesIO(content)) as file:
            _check_size(file, name)
            frames = getattr(file, "n_frames", 1)
            file.seek(frame)
            _check_size(file, name)
            whole = file.size
            image = _cleaned(file, largest)
            photo = kind == "JPEG" or (kind == "WebP" and b"VP8L" not in content[:4096])
            bare = all(str(key).startswith("jfif") for key in file.info) and file.mode == "RGB"
            clean = bare and kind in ("PNG", "JPEG") and image.size == whole
            return Decoded(encode(image, photo), *image.size, frames, clean)
    except InglenookError:
        raise
    except (Image.DecompressionBombError, MemoryError):
        raise _too_large(name, "is too large to decode") from None
    except Exception:  # A decoder may raise anything at a file that breaks its format.
        raise damaged(name) from None


def scaled(content: bytes, size: Size, photo: bool = False) -> bytes:
    """A smaller copy of an image that `decode` wrote. The same input gives the same bytes."""
    with _READERS[format_of(content)](io.BytesIO(content)) as file:
        file.draft(None, (size[0] * 2, size[1] * 2))
        image = file.convert("RGB").resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
        return encode(image, photo or file.format == "JPEG")


def pixels(content: bytes) -> tuple[bytes, Size]:
    """The RGBX pixels and the size of an image that `decode` wrote."""
    with _READERS[format_of(content)](io.BytesIO(content)) as file:
        return file.convert("RGB").tobytes("raw", "RGBX"), file.size


def encode(image: Image.Image, photo: bool) -> bytes:
    """PNG keeps a screenshot's text sharp. What it cannot compress is a photo after all."""
    image.info.clear()
    file = io.BytesIO()
    if not photo:
        image.save(file, "PNG", compress_level=2)
    if photo or file.tell() > _MOST_PNG_BYTES:
        image.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def damaged(name: str) -> InglenookError:
    return InglenookError(f"{name} is damaged, and cannot be read. Save or download it again.")


def _too_large(name: str, cause: str) -> InglenookError:
    return InglenookError(f"{name} {cause}. Scale it down, or crop it.")


def _check_size(file: Image.Image, name: str) -> None:
    """Refuse an image from its header, before any memory is taken for its pixels."""
    pixels, size = file.width * file.height, f"{file.width:,} × {file.height:,} pixels"
    if pixels > MOST_PIXELS:
        raise _too_large(name, f"is {size}, which is over the limit of 200 megapixels")
    # A row of pixels has a pointer of its own, which counts if the image is a thin column.
    if pixels * _bytes_per_pixel(file) + file.height * 16 > MOST_MEMORY:
        raise _too_large(name, f"is {size}, and would pass the limit of 1 GB of memory to decode")


def _bytes_per_pixel(file: Image.Image) -> int:
    own = 1 if file.mode in ("1", "L", "P") else 4
    match file.format:
        case "WEBP":  # libwebp keeps two canvases, and Pillow copies one twice.
            return 16
        case "TIFF":  # One strip may hold the whole image, at 16 bits for each channel.
            return own + 2 * len(file.getbands())
        case "JPEG" if file.info.get("progressive"):  # Every coefficient is kept until the end.
            return 2 * len(file.getbands()) + 1
    return own


def _cleaned(file: Image.Image, largest: Largest) -> Image.Image:
    orientation = 1
    if file.format != "TIFF":  # Pillow turns a TIFF as it loads.
        with suppress(Exception):  # Damaged EXIF data is no reason to refuse the pixels.
            orientation = int(Image.Image.getexif(file).get(ExifTags.Base.Orientation, 1))
    shape = _with_square_pixels(file)
    size = largest(*shape[::-1])[::-1] if orientation in range(5, 9) else largest(*shape)
    file.draft(None, size)
    file.load()
    # Averaging blocks is coarser than resampling, so it does only half of the work, unless that
    # would leave a large copy.
    factor = min(file.width // size[0], file.height // size[1])
    if size[0] * size[1] < _STRIP_PIXELS:
        factor //= 2
    image, profile = _reduced(file, max(factor, 1)), file.info.get("icc_profile")
    file.close()  # This frees the full-size pixels.
    image = image.resize(size, Image.Resampling.LANCZOS)
    image = _in_srgb(image, profile)
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _with_square_pixels(file: Image.Image) -> Size:
    """The size at which it is not squashed. A fax often has half as many dots down as across."""
    across, down = map(float, file.info.get("dpi", (1, 1))) if file.format == "TIFF" else (1, 1)
    if 0 < down < across <= 4 * down:
        return file.width, round(file.height * across / down)
    return file.size


def _reduced(image: Image.Image, factor: int) -> Image.Image:
    """An opaque copy, smaller by `factor`. It is made in strips, to need no full-size copy."""
    rows = max(1, _STRIP_PIXELS // image.width // factor) * factor
    brightest = _brightest(image)
    mode = "CMYK" if image.mode == "CMYK" else "RGB"
    reduced = Image.new(mode, (-(-image.width // factor), -(-image.height // factor)))
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        if brightest:
            strip = strip.convert("F").point(lambda value: value * (255 / brightest) + 0.5)
        elif strip.has_transparency_data:
            white = Image.new("RGBA", strip.size, "white")
            strip = Image.alpha_composite(white, strip.convert("RGBA"))
        reduced.paste(strip.convert(mode).reduce(factor), (0, top // factor))
    return reduced


def _brightest(image: Image.Image) -> float:
    """The value of white in a grey image of more than 8 bits, which Pillow would clip. Else 0."""
    if image.mode.startswith("I;16"):
        # Cameras and scanners often leave the top bits unused, and the file does not say so.
        highest = (image if image.mode == "I;16" else image.convert("I")).getextrema()[1]
        return next(white for white in _WHITES if cast("int", highest) <= white)
    if image.mode in ("I", "F"):  # These have no fixed range.
        return max(cast("float", image.getextrema()[1]), 1)
    return 0


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        with suppress(ImageCms.PyCMSError):  # Without a sound profile, the colours are still near.
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    return image.convert("RGB")
