"""Wraps the bundle as an Inno Setup installer for one user."""

import os
import shutil
from pathlib import Path

from inglenook import __version__

from . import icons
from .places import PACKAGING
from .steps import SetupError, run

TIMESTAMPS = "http://timestamp.digicert.com"


def wrap(bundle: Path, out: Path, *, quick: bool) -> list[Path]:
    name = f"inglenook-{__version__}-windows-x64-setup"
    sign(*bundle.glob("*.exe"))
    run(
        compiler(),
        "/Qp",
        f"/DVersion={__version__}",
        f"/DBundle={bundle}",
        f"/DIcon={icons.for_this_system(bundle.parent)}",
        f"/DPacking={'zip/1' if quick else 'lzma2/max'}",
        f"/O{out}",
        f"/F{name}",
        PACKAGING / "windows" / "inglenook.iss",
    )
    sign(installer := out / f"{name}.exe")
    return [installer]


def compiler() -> str:
    bases = (os.environ["PROGRAMFILES(X86)"], Path(os.environ["LOCALAPPDATA"], "Programs"))
    usual = os.pathsep.join(str(Path(base, "Inno Setup 6")) for base in bases)
    if found := shutil.which("iscc") or shutil.which("iscc", path=usual):
        return found
    raise SetupError("Inno Setup is missing. Run: winget install JRSoftware.InnoSetup")


def signtool() -> str | Path:
    """Find signtool, which is on PATH only in a developer prompt."""
    kits = Path(os.environ["PROGRAMFILES(X86)"], "Windows Kits", "10", "bin")
    if found := shutil.which("signtool") or max(kits.glob("*/x64/signtool.exe"), default=None):
        return found
    raise SetupError("signtool is missing. Install the Windows SDK, or build without signing.")


def sign(*programs: Path) -> None:
    if thumbprint := os.environ.get("INGLENOOK_SIGN_IDENTITY"):
        digests = ("/fd", "SHA256", "/td", "SHA256")
        run(signtool(), "sign", "/sha1", thumbprint, *digests, "/tr", TIMESTAMPS, *programs)
