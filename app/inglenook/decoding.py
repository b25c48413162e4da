"""Turns the bytes of a text file into text, however it was saved."""

import io
import re

import chardet

from inglenook_engine.errors import InglenookError


def without_colour(content: bytes) -> bytes:
    """Strip ANSI colour codes, which logs often have and which mean nothing to a model."""
    return re.sub(rb"\x1b\[[0-9;]*[mK]", b"", content)


def decode_text(content: bytes, name: str) -> str:
    found = chardet.detect(content, max_bytes=len(content) + 1, prefer_superset=True)
    if not (encoding := found["encoding"]):
        raise InglenookError(f"{name} is binary data, not text. Give a text file.")
    return io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
