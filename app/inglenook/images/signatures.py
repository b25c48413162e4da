"""Recognises an image by its first bytes, without importing Pillow."""

import re

START_BYTES = 32
"""How much of a file `format_of` needs."""
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp", ".tif", ".tiff")

_SIGNATURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "WebP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a..(..[\x80-\xff]|...[^\t-~])",  # Text may start with the letters alone.
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(avi[fs]|mif1....(....){0,3}avif)",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
}


def format_of(start: bytes) -> str | None:
    """The format's name, even if it is one that cannot be decoded. None for no image."""
    found = (name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL))
    return next(found, None)


def media_type(content: bytes) -> str:
    """For an image that `decode` wrote."""
    return "image/png" if format_of(content) == "PNG" else "image/jpeg"


def suffix(content: bytes) -> str:
    """For an image that `decode` wrote."""
    return ".png" if format_of(content) == "PNG" else ".jpg"
