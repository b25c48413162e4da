"""The real models that the checks use. The app pulls them, which tries its TLS and converter."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from .driver import App
from .places import cache
from .steps import say

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SEEING = "HuggingFaceTB/SmolVLM-256M-Instruct"


def small_model(app: App, *, again: bool = False) -> Path:
    model = cache() / _file_name(SMALL)
    if again or not model.exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache()) as scratch:
            shutil.move(_pull(app, SMALL, Path(scratch)), model)
    return model


def seeing_model(app: App) -> Path:
    """Its projector is in the same folder."""
    home = cache() / "seeing"
    model = home / "models" / SEEING / _file_name(SEEING)
    return model if model.exists() else _pull(app, SEEING, home)


def _pull(app: App, repo: str, home: Path) -> Path:
    say(f"Pulling {repo}")
    App(app.program, home).run("models", "pull", repo, INGLENOOK_OTHER_APPS="0")
    return home / "models" / repo / _file_name(repo)


def _file_name(repo: str) -> str:
    return f"{repo.rpartition('/')[2]}-Q8_0.gguf"
