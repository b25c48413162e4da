"""Where the app keeps its files."""

import os
from pathlib import Path
from typing import Self

from msgspec import Struct
from platformdirs import PlatformDirs

from inglenook.faults import report_fault
from inglenook_engine.errors import InglenookError


class Folders(Struct, frozen=True):
    data: Path
    """Chats, settings and downloaded models."""
    cache: Path
    """Holds only files that can be rebuilt, so it is safe to delete."""
    logs: Path

    @property
    def settings_file(self) -> Path:
        return self.data / "settings.json"

    @classmethod
    def create(cls) -> Self:
        """The platform's usual folders, or those under INGLENOOK_HOME, private to the user."""
        if moved := os.environ.get("INGLENOOK_HOME"):
            home = Path(moved).expanduser().absolute()
            folders = cls(home, home / "cache", home / "logs")
        else:
            usual = PlatformDirs("inglenook", appauthor=False)
            folders = cls(usual.user_data_path, usual.user_cache_path, usual.user_log_path)
        for folder in (folders.data, folders.cache, folders.logs):
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                cause = f"The folder {folder} cannot be made: {error.strerror}."
                if folder == folders.data:
                    raise InglenookError(
                        f"{cause} Set INGLENOOK_HOME to a folder that you can write to."
                    ) from None
                report_fault(cause)
        return folders
