"""Naming and writing an exported file, whatever it holds."""

import re
import unicodedata
from pathlib import Path

from inglenook.atomic_write import write_atomically
from inglenook.clean_text import printable
from inglenook_engine.errors import InglenookError

_LONGEST_STEM = 120
"""The limit on a file name without its suffix, in bytes, as most file systems count."""
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)", re.I)


def file_stem(title: str) -> str:
    """A file's name, less its suffix, that every system takes and that names no other folder."""
    plain = re.sub(r'[<>:"/\\|?*]', " ", printable(unicodedata.normalize("NFC", title)))
    short = " ".join(plain.split()).encode()[:_LONGEST_STEM].decode(errors="ignore")
    stem = short.strip(" .-~") or "Chat"
    return f"Chat {stem}" if _WINDOWS_DEVICE.match(stem) else stem


def write_bytes(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> InglenookError:
    return InglenookError(f"Cannot export to {path}: {error.strerror}. Choose another folder.")
