"""Building llama-cpp-python's wheel, once for each recipe."""

import re
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from .pins import pins
from .places import cache
from .recipes import CMAKE_INCLUDE, ENGINE, BuildRecipe
from .steps import SetupError, run, say
from .system import need_compiler


def cached(recipe: BuildRecipe) -> Path | None:
    return next((cache() / "wheels" / recipe.key()).glob("*.whl"), None)


def best_wheel(recipes: Sequence[BuildRecipe], python: Path) -> Path:
    """The wheel of the first recipe that builds."""
    for recipe in recipes[:-1]:
        try:
            return wheel(recipe, python)
        except CompileError as error:
            say(f"{error} Going on without {recipe.name}; delete .venv to try it again.")
    return wheel(recipes[-1], python)


class CompileError(SetupError):
    """This recipe failed to compile. Unlike with a missing compiler, another recipe may work."""


def wheel(recipe: BuildRecipe, python: Path) -> Path:
    if found := cached(recipe):
        return found
    need_compiler()
    work = work_folder(recipe)
    work.mkdir(parents=True, exist_ok=True)
    if not (work / "source").exists():
        unpack(source_archive(python), work / "source")
    say(f"Compiling the {recipe.name} engine. This takes some minutes, once.")
    compile_wheel(recipe, python, work)
    (built,) = (work / "wheel").glob("*.whl")
    kept = cache() / "wheels" / recipe.key() / built.name
    kept.parent.mkdir(parents=True, exist_ok=True)
    built.replace(kept)
    shutil.rmtree(work, ignore_errors=True)
    return kept


def work_folder(recipe: BuildRecipe) -> Path:
    """Kept until the build succeeds, so that a second try goes on where the first stopped.

    Each recipe has its own source, because the build installs its libraries into it. The names
    are short because Vulkan's build is deep, and MSBuild stops at 260 characters.
    """
    return cache() / "w" / recipe.key()[-6:]


def source_archive(python: Path) -> Path:
    version = pins()[ENGINE]
    archive = cache() / f"llama_cpp_python-{version}.tar.gz"
    if not archive.exists():
        say("Fetching the engine's source")
        wanted = ("--no-deps", "--no-binary", ENGINE, f"{ENGINE}=={version}")
        run(python, "-m", "pip", "download", "--dest", archive.parent, *wanted)
    return archive


def unpack(archive: Path, to: Path) -> None:
    partial = to.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    with tarfile.open(archive) as tar:
        # Python before 3.11.4 has no filters.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(partial)
    (top,) = partial.iterdir()
    top.rename(to)


def compile_wheel(recipe: BuildRecipe, python: Path, work: Path) -> None:
    include = Path(shutil.copy(CMAKE_INCLUDE, work))
    flags = (*recipe.flags, f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={include.as_posix()}")
    command: list[str | Path] = [python, "-m", "pip", "wheel", "--verbose", "--no-deps"]
    command += [f"--config-settings=cmake.args={flag}" for flag in flags]
    command += ["--config-settings", f"build-dir={work / 'b'}"]
    command += ["--wheel-dir", work / "wheel", work / "source"]
    log = work / "build.log"
    with (
        log.open("wb", buffering=0) as kept,
        subprocess.Popen(
            command,
            env=recipe.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as build,
    ):
        shown = -1
        lines: Iterable[bytes] = build.stdout or ()
        for line in lines:
            kept.write(line)
            if (percent := progress(line)) is not None and percent // 5 > shown:
                shown = percent // 5
                print(f"    {percent}%", file=sys.stderr, flush=True)
    if build.returncode:
        raise CompileError(f"The {recipe.name} engine did not build: see {log}.")


def progress(line: bytes) -> int | None:
    """How far the build is, from a status line of Ninja's or Make's."""
    # A total of one digit is that of a tool which is built on the way.
    if found := re.match(rb"\s*\[ *(\d+)(?:/(\d\d+)|%)\] ", line):
        return 100 * int(found[1]) // int(found[2] or 100)
    return None
