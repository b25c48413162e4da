"""Turns the bytes of a text file into text, however it was saved."""

import io
import re

import chardet

from inglenook_engine.errors import InglenookError

_WESTERN_LEAD = 0.004
"""Added to the confidence in Windows-1252, the commonest legacy encoding. In a short file it
otherwise loses near ties, and "España" is read as "Espańa"."""


def without_colour(content: bytes) -> bytes:
    """Strip ANSI colour and cursor codes, which logs often have and a model cannot use."""
    return re.sub(rb"\x1b\[[0-9;?]*[A-Za-z]", b"", content)


def decode_text(content: bytes, name: str) -> str:
    return decode(content, name)[0]


def decode(content: bytes, name: str) -> tuple[str, str]:
    """The text, and the name of its encoding if that is a guess, as any but Unicode's is."""
    # chardet takes any file that starts with letters such as "BM" for a picture or a program. A
    # line break in front hides them, and a binary file is still known by its control characters.
    sample = b"\n" + content if content[:2].isalnum() else content
    ranked = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(sample) + 1,
        prefer_superset=True,
    )
    found = max(
        ranked,
        key=lambda each: each["confidence"] + _WESTERN_LEAD * (each["encoding"] == "Windows-1252"),
    )
    if not (encoding := found["encoding"]):
        raise InglenookError(f"{name} is binary data, not text. Give a text file.")
    text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    certain = encoding.lower().startswith("utf") or (content.isascii() and text.isascii())
    return text, "" if certain else encoding
