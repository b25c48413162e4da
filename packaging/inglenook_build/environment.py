"""A virtual environment with the project, its pinned libraries and an engine."""

import hashlib
import importlib.util
import os
import shutil
import sys
from pathlib import Path

from . import engine, hardware, recipes, system, toolchain
from .pins import pyproject
from .places import CONSTRAINTS, ROOT, program
from .steps import output, run, say

VENV_MODULE = system.DistroPackage(
    "python{}.{}-venv".format(*sys.version_info), "python3", "python"
)


def set_up(venv: Path, *, dev: bool = False, portable: recipes.BuildRecipe | None = None) -> None:
    """Bring the environment up to date. Its engine is `portable`, or else this machine's own."""
    stamp = venv / "set-up"
    state = fingerprint() + (portable.key() if portable else "")
    enough = [f"{state} dev"] if dev else [f"{state} dev", state]
    if stamp.exists() and stamp.read_text("utf-8") in [
        each + venv_identity(venv) for each in enough
    ]:
        return
    stamp.unlink(missing_ok=True)
    install(venv, portable, dev=dev)
    stamp.write_text(enough[-1] + venv_identity(venv), "utf-8")


def venv_identity(venv: Path) -> str:
    """Identify the environment's path and base Python. It must be remade if either changes."""
    python = program(venv, "python")
    return ascii((str(venv), python.exists() and str(python.resolve())))


def fingerprint() -> str:
    """A fingerprint of the inputs to set-up that are quick to read. A change reruns set-up."""
    project = pyproject()
    facts = (
        str(ROOT),
        project["project"],
        project["tool"]["hatch"],
        (ROOT / project["tool"]["hatch"]["version"]["path"]).read_bytes(),
        CONSTRAINTS.read_bytes(),
        recipes.BuildRecipe("CPU", (recipes.NATIVE, *recipes.ALWAYS)).key(),
        # So that a toolchain or driver installed later is put to use.
        hardware.cuda_compiler(),
        [shutil.which(name) for name in ("nvidia-smi", "glslc")],
        [os.environ.get(name) for name in ("VULKAN_SDK", "CMAKE_ARGS")],
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def install(venv: Path, portable: recipes.BuildRecipe | None, *, dev: bool) -> None:
    python = create(venv)
    if portable:
        wheel = toolchain.portable_wheel(portable, python)
    else:
        wheel = engine.best_wheel(recipes.for_this_machine(), python)
    pip = (python, "-m", "pip", "install", "--disable-pip-version-check")
    if not has_wheel(venv, wheel):
        say("Installing the engine")
        # Every build has the same version, so pip would otherwise keep the one that is there.
        run(*pip, "--quiet", "--force-reinstall", "--no-deps", wheel)
    say("Installing Inglenook and its libraries")
    run(*pip, "--constraint", CONSTRAINTS, "--editable", ".[dev]" if dev else ".", cwd=ROOT)


def create(venv: Path) -> Path:
    """Make the environment, unless a working one is there. Returns its Python."""
    python = program(venv, "python")
    made_at = venv / "made-at"
    broken = made_at.exists() and made_at.read_text("utf-8") != venv_identity(venv)
    if broken or not output(python, "--version"):
        if not importlib.util.find_spec("ensurepip"):
            system.install("Python's venv module", [VENV_MODULE])
        say(f"Making {venv}")
        run(sys.executable, "-m", "venv", "--clear", venv)
    elif not program(venv, "pip3").exists():
        run(python, "-m", "ensurepip")
    made_at.write_text(venv_identity(venv), "utf-8")
    return python


def has_wheel(venv: Path, wheel: Path) -> bool:
    """Whether this very file is installed, by the hash that pip recorded."""
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    record = "site-packages/llama_cpp_python-*.dist-info/direct_url.json"
    found = [*venv.glob(f"lib/*/{record}"), *venv.glob(f"Lib/{record}")]
    return any(digest in path.read_text("utf-8") for path in found)
