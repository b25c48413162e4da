"""Wraps the bundle as a .deb and as an archive that needs no root."""

import platform
import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from inglenook import __version__

from . import icons, licences
from .places import PACKAGING
from .steps import SetupError, output, run, say

TEMPLATES = PACKAGING / "linux"
# The app runs without these, so what only they need is no dependency.
OPTIONAL = ("libggml-vulkan", "libggml-cuda", "libqgtk3")
DEB_LIMIT_MB = 100


def wrap(bundle: Path, out: Path, *, quick: bool) -> list[Path]:
    with ThreadPoolExecutor() as pool:
        jobs = [] if quick else [pool.submit(archive, bundle, out)]
        if shutil.which("dpkg-deb"):
            jobs.insert(0, pool.submit(deb, bundle, out, quick=quick))
        else:
            say("This system has no dpkg-deb, so no .deb is made.")
        return [job.result() for job in jobs]


def archive(bundle: Path, out: Path) -> Path:
    path = out / f"inglenook-{__version__}-linux-{platform.machine()}.tar.xz"
    owner = ("--owner=0", "--group=0", "--mode=u+rwX,go=rX")
    run("tar", "-I", "xz -3 -T0", "-cf", path, *owner, "-C", bundle.parent, bundle.name)
    return path


def deb(bundle: Path, out: Path, *, quick: bool) -> Path:
    architecture = output("dpkg", "--print-architecture").strip()
    path = out / f"inglenook_{__version__}_{architecture}.deb"
    with TemporaryDirectory(dir=bundle.parent) as scratch:
        root = Path(scratch)
        lay_out(bundle, root)
        files = [file for file in root.rglob("*") if file.is_file() and not file.is_symlink()]
        (root / "DEBIAN").mkdir()
        control = fill(
            "control",
            architecture=architecture,
            size=str(sum(file.stat().st_size for file in files) // 1024),
            depends=dependencies(root),
        )
        write(root / "DEBIAN/control", control)
        run("chmod", "-R", "u+rwX,go=rX", root)
        compression = ("-Zgzip", "-z1") if quick else ("-Zxz",)
        run("dpkg-deb", "--root-owner-group", *compression, "--build", root, path)
    # Light compression and CUDA's libraries each make it larger, on purpose.
    if not quick and not any(bundle.rglob("libggml-cuda*")):
        check_size(path, bundle / "_internal")
    return path


def check_size(deb: Path, contents: Path) -> None:
    if (size := deb.stat().st_size / 1e6) > DEB_LIMIT_MB:
        sizes: Counter[str] = Counter()
        for file in filter(Path.is_file, contents.rglob("*")):
            sizes[file.relative_to(contents).parts[0]] += file.lstat().st_size
        largest = ", ".join(f"{name} {total / 1e6:.0f} MB" for name, total in sizes.most_common(8))
        raise SetupError(
            f"{deb} is {size:.1f} MB, over the limit of {DEB_LIMIT_MB} MB. Its largest parts, "
            f"uncompressed, are {largest}. See contents.py and trim.py for what can be left out."
        )


def lay_out(bundle: Path, root: Path) -> None:
    shutil.copytree(bundle, root / "usr/lib/inglenook", symlinks=True)
    (root / "usr/bin").mkdir()
    (root / "usr/bin/inglenook").symlink_to("../lib/inglenook/inglenook")
    share = root / "usr/share"
    write(share / "applications/inglenook.desktop", fill("inglenook.desktop"))
    metainfo = "org.inglenook.Inglenook.metainfo.xml"
    write(share / "metainfo" / metainfo, fill(metainfo, date=date.today().isoformat()))
    write(share / "icons/hicolor/scalable/apps/inglenook.svg", icons.SVG.read_bytes())
    for side in (48, 128, 256):
        write(share / f"icons/hicolor/{side}x{side}/apps/inglenook.png", icons.png(side))
    notice = bundle / "_internal/inglenook_resources" / licences.NAME
    write(share / "doc/inglenook/copyright", notice.read_bytes())


def dependencies(root: Path) -> str:
    """The packages, with their least versions, that hold what the bundle links to and lacks."""
    binaries = [path for path in sorted(root.rglob("*")) if is_elf(path)]
    needed = [path for path in binaries if not path.name.startswith(OPTIONAL)]
    private = f"-l{root / 'usr/lib/inglenook/_internal'}"
    with TemporaryDirectory() as scratch:
        # dpkg-shlibdeps runs only in a folder that looks like a source package.
        write(Path(scratch, "debian/control"), b"")
        found = subprocess.check_output(
            ["dpkg-shlibdeps", "-O", "--ignore-missing-info", "--warnings=0", private, *needed],
            cwd=scratch,
            text=True,
        )
    return found.strip().removeprefix("shlibs:Depends=")


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def fill(name: str, **values: str) -> bytes:
    template = Template((TEMPLATES / name).read_text("utf-8"))
    return template.substitute(version=__version__, **values).encode()


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
