"""Installs the project with pip into a new environment, as a user without an installer would."""

import json
import shutil
import sys
from pathlib import Path

from . import engine, recipes
from .driver import App, expect
from .models import small_model
from .places import CONSTRAINTS, ROOT, program
from .steps import SetupError, output, run


def from_a_wheel(venv: Path) -> None:
    """With the pinned versions of the libraries."""
    python = _new_environment(venv)
    run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", venv, ROOT)
    (wheel,) = venv.glob("inglenook-*.whl")
    _install(python, "--constraint", CONSTRAINTS, wheel)


def from_git(venv: Path) -> None:
    """The last commit, with the newest libraries that pyproject.toml allows."""
    commit = output("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    expect(commit, f"{ROOT} to be a git repository")
    _install(_new_environment(venv), f"git+{ROOT.as_uri()}@{commit}")


def _new_environment(venv: Path) -> Path:
    shutil.rmtree(venv, ignore_errors=True)
    run(sys.executable, "-m", "venv", venv)
    return program(venv, "python")


def _install(python: Path, *project: str | Path) -> None:
    """The engine is the installers' own, which saves compiling it again."""
    built = (engine.cached(recipes.portable(cuda=cuda)) for cuda in (False, True))
    if not (wheel := next(filter(None, built), None)):
        raise SetupError("The portable engine is not in the cache. Run: python run.py package")
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", wheel, *project)
    # Unless CMAKE_ARGS asks for them, an engine that pip compiles has neither of these back ends.
    for name in ("rpc", "vulkan"):
        (module,) = python.parents[1].glob(f"lib/*/site-packages/llama_cpp/lib/libggml-{name}.so")
        module.unlink()


def explains_that_it_has_no_rpc(app: App) -> None:
    """With no RPC back end, the server in the settings is never contacted."""
    (app.data / "settings.json").write_text(json.dumps({"rpc_servers": ["127.0.0.1:50052"]}))
    backends = app.json("doctor")["backends"]
    expect(backends == ["CPU"], f"only the CPU's back end, not {backends}")
    said = app.refusal("ask", "Hello", "--model", small_model(app))
    expect("-DGGML_RPC=ON" in said, f"the remedy in {said!r}")
