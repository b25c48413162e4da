"""Wraps the .app as a .dmg. PyInstaller has signed the .app already."""

import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

from inglenook import __version__

from .steps import run


def wrap(bundle: Path, out: Path, *, quick: bool) -> list[Path]:
    image = out / f"inglenook-{__version__}-macos-{platform.machine()}.dmg"
    with TemporaryDirectory() as scratch:
        # ditto keeps the links and attributes that the signature covers.
        run("ditto", bundle, Path(scratch, bundle.name))
        Path(scratch, "Applications").symlink_to("/Applications")
        content = ("-volname", "Inglenook", "-srcfolder", scratch)
        run("hdiutil", "create", "-ov", "-format", "UDZO" if quick else "ULMO", *content, image)
    if identity := os.environ.get("INGLENOOK_SIGN_IDENTITY"):
        run("codesign", "--sign", identity, "--timestamp", image)
    if profile := os.environ.get("INGLENOOK_NOTARY_PROFILE"):
        run("xcrun", "notarytool", "submit", image, "--keychain-profile", profile, "--wait")
        run("xcrun", "stapler", "staple", image)
    return [image]
