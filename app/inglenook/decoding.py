"""Turns the bytes of a text file into text, however it was saved."""

import io
import re

import chardet

from inglenook_engine.errors import InglenookError

_MOST_NUL_RUNS = 8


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
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(sample) + 1,
        prefer_superset=True,
    )
    if not (encoding := found["encoding"]):
        # A crash or a rotation leaves a run of NULs in a log. Other binary data has many runs.
        rest, runs = re.subn(rb"\0+", b"", content, count=_MOST_NUL_RUNS)
        if runs and b"\n" in rest and not re.search(rb"[\0-\x08\x0e-\x1f]", rest):
            return decode(rest, name)
        raise InglenookError(f"{name} is binary data, not text. Give a text file.")
    text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    certain = encoding.lower().startswith("utf") or (content.isascii() and text.isascii())
    return text, "" if certain else encoding
