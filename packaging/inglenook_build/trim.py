"""Takes out of the bundle what it does not use, and what must come from the system."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath

from PyInstaller.depend.bindepend import get_imports

Entry = tuple[str, str, str]
"""As PyInstaller has it: the path in the bundle, the source, and the kind."""

UNUSED_QT = re.compile(
    r"PySide6/(Qt/)?("
    r"translations/|opengl32sw"
    r"|plugins/(egldeviceintegrations|generic|networkinformation|tls|xcbglintegrations)/"
    r"|plugins/wayland-graphics-integration"
    r"|plugins/imageformats/(lib)?q(pdf|tga|tiff|wbmp|webp)"
    r"|plugins/platforminputcontexts/(lib)?qtvirtualkeyboard"
    r"|plugins/platforms/(lib)?q(direct2d|eglfs|linuxfb|minimal|vkkhrdisplay|vnc)"
    r"|plugins/wayland-shell-integration/lib(?!xdg-shell)"
    r")"
)
SECOND_COPY = re.compile(r"llama_cpp/lib/(libllama\.so)\.\d+")
"""libmtmd asks for the numbered name and Python for the bare one. The wheel has a copy for each."""
QT_LIBRARY = re.compile(r"PySide6/(Qt/lib/lib[^/]+|Qt6\w+\.dll)$")
# Graphics drivers and the desktop load into our process, and need the system's own libstdc++,
# Vulkan loader, zlib and so on. So we bring only what a desktop may lack or name differently.
OURS_TO_BRING = re.compile(
    r"lib(python|gomp|bz2|xcb-(cursor|icccm|image|keysyms|render-util|util)\.)"
    r"|lib(cudart|cublas)|(python3[.\d]*/)?lib-dynload/"
    r"|monty$"  # The sandbox's worker, which its wheel installs outside site-packages.
)
MSVC_RUNTIME = re.compile(r"(msvcp140|vcruntime140)(_\w+)?\.dll", re.IGNORECASE)


def trim(binaries: list[Entry], datas: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    binaries = [entry for entry in binaries if not is_unwanted(entry)]
    binaries = without_idle_qt(binaries, lambda path: [name for name, _ in get_imports(path)])
    if sys.platform == "win32":
        binaries = with_one_runtime(binaries, Path(os.environ["SYSTEMROOT"], "System32"))
    datas = [entry for entry in datas if not UNUSED_QT.match(place(entry))]
    if sys.platform == "linux":
        # PyInstaller links to libraries from the top folder.
        kept = {place(entry) for entry in (*binaries, *datas)}
        datas = [entry for entry in datas if entry[2] != "SYMLINK" or entry[1] in kept]
    return [link_if_copy(entry) for entry in binaries], datas


def place(entry: Entry) -> str:
    return PurePath(entry[0]).as_posix()


def is_from_a_wheel(source: str) -> bool:
    return "site-packages" in PurePath(source).parts


def is_unwanted(entry: Entry) -> bool:
    if is_from_a_wheel(entry[1]):
        return bool(UNUSED_QT.match(place(entry)))
    if sys.platform == "linux":
        return not OURS_TO_BRING.match(place(entry))
    return place(entry).lower() in {"vulkan-1.dll", "nvcuda.dll"}


def link_if_copy(entry: Entry) -> Entry:
    copy = SECOND_COPY.fullmatch(place(entry))
    return (entry[0], copy[1], "SYMLINK") if copy else entry


def without_idle_qt(binaries: list[Entry], needs: Callable[[str], Iterable[str]]) -> list[Entry]:
    """Drop the Qt libraries that only a dropped plugin needed."""
    idle = {PurePath(e[0]).name.lower(): e for e in binaries if QT_LIBRARY.match(place(e))}
    waiting = [e for e in binaries if place(e).startswith("PySide6/") and e not in idle.values()]
    while waiting:
        for name in needs(waiting.pop()[1]):
            if used := idle.pop(name.lower(), None):
                waiting.append(used)
    return [entry for entry in binaries if entry not in idle.values()]


def with_one_runtime(binaries: list[Entry], system32: Path) -> list[Entry]:
    """Bundle one current MSVC runtime: the first to load serves all, and an old one crashes
    ggml."""
    runtime = [entry for entry in binaries if MSVC_RUNTIME.fullmatch(PurePath(entry[0]).name)]
    names = sorted({PurePath(entry[0]).name.lower() for entry in runtime})
    newest = [(name, str(system32 / name), "BINARY") for name in names]
    return [entry for entry in binaries if entry not in runtime] + newest
