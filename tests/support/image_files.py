"""Small image files, as cameras and screenshot tools write them."""

import io
import struct
import zlib

from PIL import ExifTags, Image

HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(64)


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def plain(colour="red", size=(64, 48), kind="PNG"):
    return saved(Image.new("RGB", size, colour), kind)


def opened(content):
    image = Image.open(io.BytesIO(content))
    image.load()
    return image


def phone_photo(kind="JPEG", size=(80, 40)):
    """Stored on its side, with a location. Upright, it is red above and blue below."""
    image = Image.new("RGB", size, "blue")
    image.paste("red", (0, 0, size[0] // 2, size[1]))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"Home address"
    return saved(image, kind, exif=exif, comment="Home address")


def png_claiming(width, height):
    """A tiny file whose header states another size."""
    content = plain()
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
