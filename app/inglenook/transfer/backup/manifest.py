"""The part of a backup that lists the others, and holds the settings."""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

from msgspec import Struct

from inglenook.chats.records import ChatSettings
from inglenook.settings import Settings
from inglenook.tools.config import ServerConfig

MANIFEST = "inglenook-backup.json"
VERSION = 1
CHATS, PROJECTS, IMAGES = "chats/", "projects/", "images/"


class Manifest(Struct, frozen=True):
    version: int
    parts: dict[str, str]
    """The SHA-256 of each other member of the zip, by its name."""
    settings: Settings
    presets: dict[str, ChatSettings]
    default_preset: str | None
    tool_servers: dict[str, ServerConfig]


def is_backup(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (OSError, ValueError, NotImplementedError, BadZipFile):
        return False
