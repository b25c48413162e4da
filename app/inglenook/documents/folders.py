"""Chooses which files of an attached folder are read, and says why each other one is left out."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from inglenook.decoding import decode_text
from inglenook.documents.records import LeftOutReason

_SECRETS = (
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.keytab"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.kdbx", "*.ovpn", "wallet.dat"),
    *(".env", ".env.*", "*.env", ".envrc", "?netrc", ".npmrc", ".pypirc", ".pgpass", "*htpasswd"),
    *("*.tfstate", "*.tfstate.*", "*.tfvars", "kubeconfig", "*.kubeconfig", "wp-config.php"),
    *("client_secret*.json", "service?account*.json", "token.json", ".git-credentials"),
)
_SECRET_DATA = re.compile(
    r"(.*[._-])?(secrets?|credentials?|passwords|api_?keys?)([._-].*)?"
    r"\.(json|ya?ml|toml|ini|cfg|conf|properties|xml|txt|csv)|secrets?|credentials"
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\[rn])+[\w+/:-]{8}")
_GENERATED_FOLDERS = {"node_modules", "__pycache__", "venv", "build", "dist", "target"}
_GENERATED_FILES = ("package-lock.json", ".lock", ".pyc", ".min.js")
_LITTER = {".git", ".gitignore", ".ds_store", "__macosx", "thumbs.db", "desktop.ini"}


class _Rule(NamedTuple):
    """One line of an ignore file. A later rule overrules an earlier one."""

    base: int
    """How many of a path's parts name the folder that the rule applies to."""
    pattern: GitIgnoreSpecPattern
    only_folders: bool


def walk(top: Path) -> Iterator[tuple[Path, LeftOutReason | None]]:
    """Each file to read, and each file or whole folder to leave out, by its path from `top`."""
    top = top.resolve()
    waiting = [(top, _rules_above(top))]
    while waiting:
        folder, rules = waiting.pop()
        try:
            paths = sorted(folder.iterdir())
        except OSError:
            if folder == top:
                raise
            yield folder.relative_to(top), None  # Its reader will say why it cannot be read.
            continue
        rules = [*rules, *_rules_in(folder / ".gitignore", folder)]
        inner = []
        for path in paths:
            if path.name.lower() in _LITTER or path.name.startswith(("~$", "._")):
                continue
            if reason := _reason(path, rules):
                yield path.relative_to(top), reason
            elif path.is_dir():
                inner.append((path, rules))
            elif path.stat().st_size:
                yield path.relative_to(top), None
        waiting += reversed(inner)


def _reason(path: Path, rules: list[_Rule]) -> LeftOutReason | None:
    name, is_folder = path.name.lower(), path.is_dir()
    if path.is_symlink():  # It may lead to files that the user did not choose.
        return "a link"
    if _is_ignored(path, is_folder, rules):
        return "ignored by Git"
    if _SECRET_DATA.fullmatch(name) or any(fnmatchcase(name, each) for each in _SECRETS):
        return "may be a secret"
    if name.startswith("."):
        return "hidden"
    if name in _GENERATED_FOLDERS if is_folder else name.endswith(_GENERATED_FILES):
        return "generated"
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:  # Its reader will report the error.
            if _PRIVATE_KEY.search(file.read(65536)):
                return "may be a secret"
    return None


def _is_ignored(path: Path, is_folder: bool, rules: list[_Rule]) -> bool:
    for rule in reversed(rules):
        found = rule.pattern.match_file(_folded("/".join(path.parts[rule.base :])))
        # A named group marks a match of a folder above the path. Git judges each by itself.
        if found and not found.match.lastgroup and (is_folder or not rule.only_folders):
            return bool(rule.pattern.include)
    return False


def _rules_above(top: Path) -> list[_Rule]:
    """The user's own ignore file, the repository's, and those between its root and `top`."""
    chain = [top, *top.parents]
    root = next((folder for folder in chain if (folder / ".git").exists()), chain[-1])
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [(root, config / "git/ignore"), (root, root / ".git/info/exclude")]
    files += ((folder, folder / ".gitignore") for folder in chain[chain.index(root) : 0 : -1])
    return [rule for folder, file in files for rule in _rules_in(file, folder)]


def _rules_in(file: Path, folder: Path) -> Iterator[_Rule]:
    if file.is_file():
        for line in _folded(decode_text(file.read_bytes(), str(file))).split("\n"):
            only_folders = line.rstrip().endswith("/")
            with suppress(ValueError, re.error):  # Git passes over a malformed line too.
                pattern = GitIgnoreSpecPattern(line.rstrip()[:-1] if only_folders else line)
                yield _Rule(len(folder.parts), pattern, only_folders)


def _folded(text: str) -> str:
    """Git ignores letter case where the file system usually does."""
    return text if sys.platform == "linux" else text.lower()
