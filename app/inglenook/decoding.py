"""Turns the bytes of a text file into text, however it was saved."""

import io

import chardet

from inglenook_engine.errors import InglenookError


def decode_text(content: bytes, name: str) -> str:
    found = chardet.detect(content, max_bytes=len(content) + 1, prefer_superset=True)
    if not (encoding := found["encoding"]):
        raise InglenookError(f"{name} is binary data, not text. Give a text file.")
    return io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
