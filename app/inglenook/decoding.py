"""Turns the bytes of a text file into text, however it was saved."""

import io

import chardet

from inglenook_engine.errors import InglenookError


def decode_text(content: bytes, name: str) -> str:
    if not (encoding := chardet.detect(content)["encoding"]):
        raise InglenookError(f"{name} is binary data, not text. Give a text file.")
    return io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
