"""A bare Debian in a folder, with one ordinary user, for trying the installer in."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .driver import App
from .places import cache
from .steps import run, say

SUITE = "bookworm"
USER = "1000:1000"
HOME = Path("/home/zoë 炉")
USUAL_DATA = HOME / ".local/share/inglenook"
# The mounts belong to a namespace that ends with the command, so none is ever left behind.
ENTER = """
root=$1; shift
mount -t proc proc "$root/proc"
mount -t sysfs -o ro sysfs "$root/sys"
mount --bind /tmp/.X11-unix "$root/tmp/.X11-unix"
exec chroot "$@"
"""


class CleanRoot:
    def __init__(self) -> None:
        self.folder = cache() / "proof" / "root"
        self._base = self.folder.with_name(SUITE)
        self._downloads = self.folder.with_name("downloads")

    def make(self) -> None:
        """A fresh copy of the base system, which is fetched once."""
        if not self._base.exists():
            say(f"Fetching Debian {SUITE}")
            partial = self._base.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            run("debootstrap", "--variant=minbase", SUITE, partial)
            partial.rename(self._base)
        shutil.rmtree(self.folder, ignore_errors=True)
        run("cp", "--archive", "--reflink=auto", self._base, self.folder)
        for name in ("hosts", "resolv.conf"):
            shutil.copy(Path("/etc", name), self.folder / "etc")
        for x11 in (Path("/tmp/.X11-unix"), self.outside("/tmp/.X11-unix")):
            x11.mkdir(exist_ok=True)
            x11.chmod(0o1777)
        self.as_root("useradd", "--uid=1000", "--create-home", "--home-dir", HOME, "zoe")
        self.apt("update")

    def outside(self, path: str | Path) -> Path:
        """Where a path of the root is, seen from this system."""
        return self.folder / Path(path).relative_to("/")

    def inside(self, path: Path) -> Path:
        """Where a file or folder is, seen from the root. One from elsewhere is copied in first."""
        if not path.is_relative_to(self.folder):
            source, path = path, self.outside(HOME / path.name)
            if not path.exists():
                (shutil.copytree if source.is_dir() else shutil.copy)(source, path)
        return "/" / path.relative_to(self.folder)

    def give_home_to_user(self) -> None:
        self.as_root("chown", "--recursive", USER, HOME)

    def apt(self, *arguments: str | Path) -> None:
        archives = self.outside("/var/cache/apt/archives")
        self._downloads.mkdir(exist_ok=True)
        link_packages(self._downloads, archives)
        quietly = ("-qq", "-o=Dpkg::Use-Pty=0", "-o=Dpkg::Options::=--force-unsafe-io")
        self.as_root("apt-get", *quietly, "--no-install-recommends", *arguments)
        link_packages(archives, self._downloads)

    def as_root(self, *command: str | Path) -> None:
        env = {"DEBIAN_FRONTEND": "noninteractive"}
        entered = self._enter([], "0:0", env, command)
        subprocess.run(entered, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)

    def as_user(
        self, command: Sequence[str | Path], env: Mapping[str, str], *, network: bool
    ) -> list[str | Path]:
        """The command that runs `command` as the user, with no locale."""
        # Pass on any OpenMP settings that the caller has made.
        tuning = {name: value for name, value in os.environ.items() if name.startswith("OMP_")}
        spaces = [] if network else ["--net"]
        return self._enter(spaces, USER, {"HOME": str(HOME), **tuning, **env}, command)

    def _enter(
        self, spaces: list[str], user: str, env: Mapping[str, str], command: Sequence[str | Path]
    ) -> list[str | Path]:
        path = "PATH=/usr/local/bin:/usr/bin:/usr/sbin"
        return [
            *("unshare", "--mount", *spaces, "sh", "-ec", ENTER, "enter", str(self.folder)),
            *(f"--userspec={user}", str(self.folder), "env", "-i", path),
            *(f"{name}={value}" for name, value in env.items()),
            *command,
        ]


def link_packages(source: Path, to: Path) -> None:
    for package in source.glob("*.deb"):
        if not (to / package.name).exists():
            os.link(package, to / package.name)


class InstalledApp(App):
    """Inglenook as the root's user runs it. Its data is in the usual folder at first.

    `command` is the root's own words, and ends with the program. Every other path is this system's.
    """

    def __init__(self, root: CleanRoot, *command: str | Path, shots: Path) -> None:
        super().__init__(root.outside(command[-1]), root.outside(USUAL_DATA), shots)
        self.root = root
        self._command = command

    def path_to(self, file: Path) -> str:
        return str(self.root.inside(file))

    def start(
        self, *arguments: str | Path, env: Mapping[str, str], **streams: Any
    ) -> "subprocess.Popen[bytes]":
        words = [self.path_to(each) if isinstance(each, Path) else each for each in arguments]
        if self.data != self.root.outside(USUAL_DATA):
            env = {"INGLENOOK_HOME": self.path_to(self.data), **env}
        self.root.give_home_to_user()
        command = self.root.as_user((*self._command, *words), env, network=self.needs_loopback)
        return subprocess.Popen(command, **streams)
