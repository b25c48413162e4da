"""Which modules, data files and engine libraries go into the bundle."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path, PurePath

from .closure import closure
from .pins import canonical, pyproject
from .places import ROOT

# Of these, only what is imported goes in, by their hooks. Any other library goes in whole, so
# that a new one works frozen even if it finds its modules and files by name.
BY_IMPORT = {
    "anyio",
    "cffi",
    "cryptography",
    "diskcache",
    "fsspec",
    "gguf",
    "hf-xet",
    "huggingface-hub",
    "jsonschema",
    "llama-cpp-python",
    "numpy",
    "pillow",
    "psutil",
    "pyside6-essentials",
    "pywin32",
    "qtawesome",
    "qtpy",
    "rich",
    "shiboken6",
}
UNUSED = (
    "hf_xet",
    "qtpy",
    "PySide6.QtOpenGL",
    "PySide6.QtOpenGLWidgets",
    "PySide6.QtTest",
    "tkinter",
    *(f"PIL.{name}" for name in ("_avif", "_imagingft", "_imagingtk", "ImageQt", "ImageTk")),
    "curses",
    "lib2to3",
    "pydoc_data",
    # These link to libraries under the GPL.
    "readline",
    "_gdbm",
    "_dbm",
)
IMAGE_PLUGINS = {"Bmp", "Gif", "Jpeg", "Mpo", "Png", "Tiff", "WebP"}
"""Pillow's plugins for the formats that the app reads. The others are left out."""
NOT_AT_RUN_TIME = re.compile(
    r"(^|/)(tests?|testing|__pycache__|__pyinstaller|sboms|\.\.)/"
    r"|(/__main__\.py|/py\.typed|/RECORD|/direct_url\.json|\.(pyi|pyx|pxd|pxi|pth|c|h|cpp))$"
)
MODULE = re.compile(r"([\w/]+?)(/__init__)?(\.py|\.(abi3|cp[\w-]+)\.(so|pyd)|\.pyd)")


@cache
def libraries() -> dict[str, metadata.Distribution]:
    """All that the app depends on, directly or not."""
    return closure(pyproject()["project"]["dependencies"])


def excluded_modules() -> list[str]:
    """Modules to leave out, including development tools that an optional import would bring in."""
    return sorted(
        [
            module
            for module, owners in metadata.packages_distributions().items()
            if module.isidentifier()
            and not {"inglenook", *libraries()}.intersection(map(canonical, owners))
        ]
        + list(UNUSED)
        + list(_unused_image_plugins())
    )


def _unused_image_plugins() -> Iterator[str]:
    for file in libraries()["pillow"].files or ():
        found = re.fullmatch(r"(\w+)ImagePlugin\.py", file.name)
        if found and found[1] not in IMAGE_PLUGINS:
            yield f"PIL.{file.stem}"


def modules_and_data() -> tuple[list[str], list[tuple[str, str]]]:
    modules, data = ["qtawesome"], []
    for name, source in sorted(files()):
        if NOT_AT_RUN_TIME.search(name):
            continue
        if module := MODULE.fullmatch(name):
            modules.append(module[1].replace("/", "."))
        elif not name.endswith(".py"):
            data.append((str(source), str(PurePath(name).parent)))
    return modules, data


def files() -> Iterator[tuple[str, Path]]:
    """Each file's path in the bundle, and where it is now."""
    for package in pyproject()["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        for path in filter(Path.is_file, (ROOT / package).rglob("*")):
            yield path.relative_to((ROOT / package).parent).as_posix(), path
    for name, library in libraries().items():
        for file in library.files or ():
            if name not in BY_IMPORT or file.parts[0].endswith(".dist-info"):
                yield file.as_posix(), Path(file.locate())


def engine_libraries(names: Iterable[str]) -> list[str]:
    """One name for each library. A wheel has no links, so it holds up to three copies."""
    copies: dict[str, list[str]] = {}
    for name in sorted(names, key=len):
        if re.search(r"\.(so[.\d]*|dylib|dll)$", name):
            copies.setdefault(name.partition(".")[0], []).append(name)
    # Python opens these two by their bare names. Libraries find each other by their major version.
    return sorted(
        found[0] if stem in ("libllama", "libmtmd") or len(found) == 1 else found[1]
        for stem, found in copies.items()
    )
