"""Where model files are: in the folders of other apps, and in the user's own."""

import configparser
import contextlib
import json
import os
import re
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct
from platformdirs import user_config_path, user_data_path

from inglenook.models import naming
from inglenook_engine.weights.header import parts_of

OURS = "Inglenook"
OWN_FILES = "Your files"
OLLAMA = "Ollama"
DEEPEST = 8
_NAMELESS = re.compile(r"(?i)(ggml-)?model")
_Files: TypeAlias = Iterator["FoundFile"]


class FoundFile(Struct, frozen=True):
    path: Path
    """The model's first file. Links are not resolved, since the other parts lie beside the link."""
    name: str
    source: str
    repo: str = ""
    aliases: tuple[str, ...] = ()
    projectors: tuple[Path, ...] = ()
    """Files that may be its projector."""


def found_at(path: Path, source: str = OWN_FILES, repo: str = "") -> FoundFile:
    first = parts_of(path)[0]
    name = naming.stem(first.name)
    if _NAMELESS.fullmatch(naming.title(name)):
        name = (repo.rpartition("/")[2] or first.parent.name) + _NAMELESS.sub("", name)
    return FoundFile(first, naming.readable(name) or "model", source, repo)


def in_path(path: Path) -> _Files:
    """A file that the user added, whatever its extension, or the models in a folder."""
    if os.path.isfile(path):  # noqa: PTH113 (Path's version raises where access is denied)
        yield found_at(path)
    yield from map(found_at, _models_under(path))


def other_apps_allowed() -> bool:
    return os.environ.get("INGLENOOK_OTHER_APPS") != "0"


def in_other_apps() -> _Files:
    if other_apps_allowed():
        for app in (_lm_studio, _ollama, _jan, _gpt4all, _hugging_face):
            yield from app()


def lm_studio_homes() -> list[Path]:
    user = Path.home()
    moved = os.environ.get("LMSTUDIO_HOME") or _text(user / ".lmstudio-home-pointer").strip()
    return [*_folders(moved), user / ".cache/lm-studio", user / ".lmstudio"]


def _lm_studio() -> _Files:
    for home in lm_studio_homes():
        chosen = _json(home / "settings.json").get("downloadsFolder")
        for root in (*_folders(chosen), home / "models"):
            for path in _models_under(root):
                repo = "/".join(path.parent.relative_to(root).parts[:2])
                yield found_at(path, "LM Studio", repo)


class _Layer(Struct, rename="camel"):
    media_type: str = ""
    digest: str = ""


class _Manifest(Struct):
    layers: list[_Layer] | None = None
    manifests: list[_Layer] | None = None
    """Set instead of `layers` where a tag has a manifest for each of Ollama's runners."""


def _ollama() -> _Files:
    system = "/usr/share/ollama/.ollama/models" if sys.platform == "linux" else None
    chosen = os.environ.get("OLLAMA_MODELS") or system
    for root in _folders(chosen, _ollama_app_folder(), "~/.ollama/models"):
        tags: set[tuple[str, str]] = set()
        # As in Ollama, a tag in the newer folder hides the same tag in the older.
        for folder in (root / "manifests-v2", root / "manifests"):
            for manifest in _files_under(folder):
                if len(parts := manifest.relative_to(folder).parts) != 4:
                    continue
                host, owner, model, tag = parts
                name = f"{owner}/{model}:{tag}".removeprefix("library/")
                repo = f"{owner}/{model}" if host in ("hf.co", "huggingface.co") else ""
                key = host.replace("registry.ollama.ai", "ollama.com"), name
                if key not in tags and (blob := next(_ollama_blobs(root, manifest, "model"), None)):
                    tags.add(key)
                    projectors = tuple(_ollama_blobs(root, manifest, "projector"))
                    short = name.removesuffix(":latest")
                    yield FoundFile(blob, short, OLLAMA, repo, (name,), projectors)


def _ollama_blobs(root: Path, path: Path, kind: str, nested: bool = False) -> Iterator[Path]:
    try:
        manifest = msgspec.convert(_json(path), _Manifest)
    except ValueError:
        return
    for entry in manifest.layers or manifest.manifests or ():
        if digest := re.fullmatch(r"sha256:([0-9a-f]{64})", entry.digest):
            blob = root / "blobs" / f"sha256-{digest[1]}"
            if entry.media_type == f"application/vnd.ollama.image.{kind}":
                yield blob
            elif not manifest.layers and not nested:
                yield from _ollama_blobs(root, blob, kind, nested=True)


def _ollama_app_folder() -> object:
    database = user_data_path("Ollama", appauthor=False).absolute() / "db.sqlite"
    # Even a read-only connection would otherwise lock the file and write beside it.
    address = f"{database.as_uri()}?mode=ro&immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
            return next(connection.execute("SELECT models FROM settings"), [None])[0]
    except sqlite3.Error:
        return None


def jan_data_folders() -> Iterator[Path]:
    for home in (
        user_data_path("Jan", appauthor=False, roaming=True),
        user_config_path("Jan", appauthor=False, roaming=True),
    ):
        yield from (*_folders(_json(home / "settings.json").get("data_folder")), home / "data")


def _jan() -> _Files:
    for data in jan_data_folders():
        for path in _files_under(data / "llamacpp/models"):
            if path.name == "model.yml" and (place := _jan_path(path, "model_path")):
                named = found_at(path.with_name("model.gguf"), "Jan")
                projector = _jan_path(path, "mmproj_path")
                yield msgspec.structs.replace(
                    named,
                    path=parts_of(data / place)[0],
                    projectors=(data / projector,) if projector else (),
                )
        for root in (data / "llamacpp/models", data / "models"):
            yield from (found_at(path, "Jan") for path in _models_under(root))


def _jan_path(description: Path, key: str) -> str:
    import yaml

    try:
        place = yaml.safe_load(_text(description))[key]
    except (yaml.YAMLError, TypeError, KeyError):
        return ""
    return place if isinstance(place, str) and Path(place).name else ""


def _gpt4all() -> _Files:
    config = user_config_path("nomic.ai", appauthor=False, roaming=True)
    if sys.platform == "darwin":
        config = Path.home() / ".config/nomic.ai"
    settings = configparser.RawConfigParser(strict=False)
    try:
        settings.read_string(_text(config / "GPT4All.ini"))
    except configparser.Error:
        settings.clear()
    chosen = settings.get("General", "modelPath", fallback="").strip('"')
    usual = user_data_path("nomic.ai", appauthor=False) / "GPT4All"
    for root in (*_folders(chosen, "~/.cache/gpt4all"), usual):
        for path in _models_under(root):
            if not path.name.startswith("incomplete-"):
                yield found_at(path, "GPT4All")


def _hugging_face() -> _Files:
    env = os.environ.get
    home = env("HF_HOME") or f"{env('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    for root in _folders(env("HF_HUB_CACHE") or f"{home}/hub", env("LLAMA_CACHE")):
        for path in _models_under(root):
            cached = re.match(r"models--(.+?)--([^/]+)/", path.relative_to(root).as_posix())
            yield found_at(path, "Hugging Face cache", f"{cached[1]}/{cached[2]}" if cached else "")


def _models_under(folder: Path) -> Iterator[Path]:
    return _files_under(folder, ".gguf")


def _files_under(folder: Path, ending: str = "") -> Iterator[Path]:
    """Follows links, since people link their models in from other disks. Skips what is hidden."""
    seen: set[object] = set()

    def walk(place: str | Path, depth: int) -> Iterator[Path]:
        try:
            status = os.stat(place)  # noqa: PTH116 (a Path for each folder doubles the time)
            key = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(place)
            if key in seen:
                return
            seen.add(key)
            with os.scandir(place) as listed:
                entries = sorted((_is_folder(e), e.name, e.path) for e in listed)
        except (OSError, ValueError):
            return
        for is_folder, name, path in entries:
            if name.startswith("."):
                continue
            if not is_folder and name.lower().endswith(ending):
                yield Path(path)
            elif is_folder and depth < DEEPEST:
                yield from walk(path, depth + 1)

    return walk(folder, 0)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads to itself, say.
        return False


def _folders(*places: object) -> list[Path]:
    named = (place for place in places if isinstance(place, str) and place and "\0" not in place)
    return [Path(os.path.expanduser(place)).absolute() for place in named]  # noqa: PTH111


def _text(path: Path) -> str:
    """Another app's file may be absent or locked, which only means that it tells us nothing."""
    try:
        return path.read_text("utf-8-sig", errors="replace")
    except (OSError, ValueError):
        return ""


def _json(path: Path) -> dict[str, Any]:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), dict[str, Any])
    except (OSError, ValueError):
        return {}
