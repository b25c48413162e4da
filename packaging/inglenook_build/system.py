"""The system's own packages: a compiler, and the libraries that Qt needs."""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .steps import SetupError, output, run, say


class DistroPackage(NamedTuple):
    """One package's name under each of the installers in INSTALL."""

    apt: str
    dnf: str
    pacman: str


INSTALL = (
    ("apt-get", "install", "-y", "--no-install-recommends"),
    ("dnf", "install", "-y"),
    ("pacman", "-S", "--needed", "--noconfirm"),
)
COMPILER = DistroPackage("build-essential", "gcc-c++", "base-devel")
QT_LIBRARIES = {
    "libEGL.so.1": DistroPackage("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": DistroPackage("libgl1", "libglvnd-glx", "libglvnd"),
    "libdbus-1.so.3": DistroPackage("libdbus-1-3", "dbus-libs", "dbus"),
    "libfontconfig.so.1": DistroPackage("libfontconfig1", "fontconfig", "fontconfig"),
    "libglib-2.0.so.0": DistroPackage("libglib2.0-0", "glib2", "glib2"),
    "libgssapi_krb5.so.2": DistroPackage("libgssapi-krb5-2", "krb5-libs", "krb5"),
    "libX11-xcb.so.1": DistroPackage("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb-cursor.so.0": DistroPackage("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": DistroPackage("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-keysyms.so.1": DistroPackage("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-randr.so.0": DistroPackage("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-shape.so.0": DistroPackage("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": DistroPackage("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-xfixes.so.0": DistroPackage("libxcb-xfixes0", "libxcb", "libxcb"),
    "libxkbcommon-x11.so.0": DistroPackage(
        "libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"
    ),
    "libwayland-cursor.so.0": DistroPackage("libwayland-cursor0", "libwayland-cursor", "wayland"),
}


def need_compiler() -> None:
    if sys.platform == "win32":
        visual_studio = Path(os.environ["PROGRAMFILES(X86)"], "Microsoft Visual Studio")
        tools = ("-requires", "Microsoft.VisualStudio.Component.VC.Tools.*", "-requiresAny")
        vswhere = visual_studio / "Installer" / "vswhere.exe"
        if not output(vswhere, "-products", "*", *tools, "-property", "installationPath").strip():
            raise SetupError(
                "A C++ compiler is missing. Run: winget install "
                'Microsoft.VisualStudio.2022.BuildTools --override "--passive --add '
                'Microsoft.VisualStudio.Workload.VCTools --includeRecommended"'
            )
    elif sys.platform == "darwin":
        if not output("xcode-select", "-p"):
            raise SetupError("A C++ compiler is missing. Run: xcode-select --install")
    elif not any(map(shutil.which, (os.environ.get("CXX", "c++"), "g++", "clang++"))):
        install("A C++ compiler", [COMPILER])


def need_qt_libraries() -> None:
    missing = [name for name in QT_LIBRARIES if sys.platform == "linux" and not can_load(name)]
    if not missing:
        return
    if installer() is None:
        say(f"If the window does not open, install these libraries: {', '.join(missing)}.")
    else:
        what = f"Part of what the window needs ({', '.join(missing)})"
        install(what, [QT_LIBRARIES[name] for name in missing])


def need_shared_python() -> None:
    """Ensure libpython is installed: PyInstaller bundles it, and Debian's Python lacks it."""
    name = "libpython{}.{}".format(*sys.version_info)
    if sys.platform == "linux" and sys.base_prefix == "/usr" and not can_load(f"{name}.so.1.0"):
        install("Python's shared library", [DistroPackage(name, "python3-libs", "python")])


def installer() -> int | None:
    """The index in INSTALL of this system's package manager, or None."""
    return next((i for i, words in enumerate(INSTALL) if shutil.which(words[0])), None)


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def install(what: str, packages: Iterable[DistroPackage]) -> None:
    """Install where that needs no password; otherwise raise with the command to run."""
    column = installer()
    if column is None:
        raise SetupError(f"{what} is missing. Install it with this system's package installer.")
    command = [*INSTALL[column], *sorted({package[column] for package in packages})]
    prefix = as_root()
    if prefix is None:
        raise SetupError(f"{what} is missing. Run: sudo {shlex.join(command)}")
    say(f"{what} is missing. Installing it.")
    if command[0] == "apt-get":
        # One unreachable source makes this fail, and need not stop the install.
        subprocess.call([*prefix, "apt-get", "update", "-qq"], stdin=subprocess.DEVNULL, stdout=2)
    run(*prefix, *command)


def as_root() -> list[str] | None:
    """What to put before a command to run it as root, unless that would ask for a password."""
    if output("id", "-u").strip() == "0":
        return []
    return ["sudo", "-n"] if output("sudo", "-n", "id", "-u").strip() == "0" else None
