"""Turns the bytes of a text file into text, however it was saved."""

import io
import re

import chardet

from inglenook_engine.errors import InglenookError


def without_colour(content: bytes) -> bytes:
    """Strip ANSI colour codes, which logs often have and which mean nothing to a model."""
    return re.sub(rb"\x1b\[[0-9;]*[mK]", b"", content)


def decode_text(content: bytes, name: str) -> str:
    return decode(content, name)[0]


def decode(content: bytes, name: str) -> tuple[str, str]:
    """The text, and the name of its encoding if that is a guess, as any but Unicode's is."""
    found = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(content) + 1,
        prefer_superset=True,
    )
    if not (encoding := found["encoding"]):
        raise InglenookError(f"{name} is binary data, not text. Give a text file.")
    text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    certain = encoding.lower().startswith("utf") or (content.isascii() and text.isascii())
    return text, "" if certain else encoding
