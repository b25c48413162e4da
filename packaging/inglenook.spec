"""PyInstaller's recipe for all three systems. `python run.py package` runs it."""

import os
import sys
from pathlib import Path

sys.path.insert(0, SPECPATH)

from inglenook import __version__
from inglenook_build import contents, icons, licences, trim

here = Path(SPECPATH)
made = Path(workpath) / "made"
made.mkdir(exist_ok=True)

analysis = Analysis(
    [str(here / "entry.py")],
    hookspath=[str(here / "hooks")],
    excludes=contents.excluded_modules(),
    # xz packs loose modules far better than PyInstaller's archive, which compresses each alone.
    # Elsewhere, thousands of files would slow a virus scanner or the check of a signature.
    noarchive=sys.platform == "linux",
)
binaries, datas = trim.trim(analysis.binaries, analysis.datas)
notice = made / licences.NAME
notice.write_text(licences.text([source for _, source, _ in binaries]), "utf-8")
datas.append((f"inglenook_resources/{notice.name}", str(notice), "DATA"))

icon = icons.for_this_system(made)
archive = PYZ(analysis.pure)


def program(name, console):
    return EXE(
        archive,
        analysis.scripts,
        # Paths and text are UTF-8 whatever the locale says.
        [("X utf8", None, "OPTION")],
        name=name,
        console=console,
        icon=icon and str(icon),
        exclude_binaries=True,
        upx=False,
        codesign_identity=os.environ.get("INGLENOOK_SIGN_IDENTITY") or None,
        entitlements_file=str(here / "macos" / "entitlements.plist"),
    )


programs = [program("inglenook", console=sys.platform != "darwin")]
if sys.platform == "win32":
    programs.append(program("inglenookw", console=False))
folder = COLLECT(*programs, binaries, datas, name="inglenook", upx=False)

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Inglenook.app",
        icon=str(icon),
        version=__version__,
        bundle_identifier="org.inglenook.Inglenook",
        info_plist={
            "LSApplicationCategoryType": "public.app-category.productivity",
            "LSMinimumSystemVersion": "14.0",
            "NSHighResolutionCapable": True,
            "NSPrincipalClass": "NSApplication",
            "NSRequiresAquaSystemAppearance": False,
        },
    )
