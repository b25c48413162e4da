"""Tokens and keys, kept in the system's keyring and never in a file of ours.

A keyring may stop to ask for its password, so call these on a thread.
"""

import contextlib
import os
from pathlib import Path
from urllib.parse import quote

from inglenook.folders import Folders
from inglenook_engine.errors import InglenookError

_SERVICE = "Inglenook"
_until_exit: dict[str, str] = {}


def get(name: str, variable: str) -> str | None:
    """The key that the user gave the app, else the one in the environment `variable`."""
    key = _until_exit.get(name)
    if not key and _mark(name).exists():
        import keyring
        from keyring.errors import KeyringError

        with contextlib.suppress(KeyringError):
            key = keyring.get_password(_SERVICE, name)
    return _checked(key or os.environ.get(variable, "")) or None


def keep(name: str, key: str) -> bool:
    """Store a key, or forget it if empty. False if there is no keyring, so it lasts until exit."""
    import keyring
    from keyring.errors import KeyringError

    key = _checked(key)
    _until_exit.pop(name, None)
    try:
        if key:
            keyring.set_password(_SERVICE, name, key)
            _mark(name).touch()
        else:
            _mark(name).unlink(missing_ok=True)
            keyring.delete_password(_SERVICE, name)
    except KeyringError:
        _until_exit[name] = key
        return False
    return True


def _mark(name: str) -> Path:
    """The path of an empty file that marks a stored key. Without it, the keyring is not
    unlocked."""
    return Folders.create().data / f"{quote(name, safe='')}.in-keyring"


def _checked(key: str) -> str:
    key = key.strip()
    if not all("!" <= letter <= "~" for letter in key):
        raise InglenookError("That token has a space or a letter that no token has. Copy it again.")
    return key
