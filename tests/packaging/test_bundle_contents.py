import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtGui import QImage

from inglenook_build import contents, freeze, icons, licences, linux, trim
from inglenook_build.steps import SetupError
from tests.support.image_files import plain

SITE = "/env/lib/python3.11/site-packages"


def from_wheel(name):
    return (name, f"{SITE}/{name}", "BINARY")


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        (
            "libllama.so.1.0.0 libllama.so libllama.so.1 libggml.so libggml.so.1 libggml.so.1.0.0 "
            "libggml-cpu-haswell.so libggml-vulkan.so",
            "libggml-cpu-haswell.so libggml-vulkan.so libggml.so.1 libllama.so",
        ),
        (
            "libllama.dylib libllama.1.dylib libggml.dylib libggml.1.0.0.dylib libggml.1.dylib",
            "libggml.1.dylib libllama.dylib",
        ),
        ("libmtmd.so libmtmd.so.1 libmtmd.so.1.0.0", "libmtmd.so"),
        ("llama.dll llama.lib ggml.dll ggml.lib", "ggml.dll llama.dll"),
    ],
)
def test_each_engine_library_goes_in_once_under_the_name_that_is_opened(names, kept):
    assert contents.engine_libraries(names.split()) == kept.split()


def test_what_is_found_by_name_goes_in_and_development_tools_stay_out():
    modules, data = contents.modules_and_data()
    assert {"inglenook.cli.ask", "inglenook.ui", "pygments.lexers.python"} <= set(modules)
    placed = {Path(folder, Path(source).name).as_posix() for source, folder in data}
    assert {"inglenook_resources/icon.svg", "ziamath/fonts/STIXTwoMath-Regular.ttf"} <= placed
    excluded = contents.excluded_modules()
    assert {"pytest", "mypy", "readline"} <= set(excluded)
    assert not {"yaml", "inglenook", "numpy"} & set(excluded)


def test_images_are_read_with_only_the_bundled_parts_of_pillow(tmp_path):
    left_out = [name for name in contents.excluded_modules() if name.startswith("PIL.")]
    assert {"PIL._avif", "PIL.EpsImagePlugin"} <= set(left_out)
    for kind in ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF"):
        (tmp_path / f"image.{kind}").write_bytes(plain(kind=kind))
    code = f"""import pathlib, sys
sys.modules.update(dict.fromkeys({left_out}))
from inglenook.documents.image_files import read_image
for path in sys.argv[1:]: read_image(pathlib.Path(path).read_bytes(), path)"""
    subprocess.run([sys.executable, "-c", code, *tmp_path.glob("image.*")], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="a rule for Linux")
@pytest.mark.parametrize(
    ("name", "unwanted"),
    [
        ("libstdc++.so.6", True),
        ("libvulkan.so.1", True),
        ("libxcb.so.1", True),
        ("libxcb-cursor.so.0", False),
        ("monty", False),
        ("libpython3.11.so.1.0", False),
        ("python3.11/lib-dynload/_ssl.cpython-311-x86_64-linux-gnu.so", False),
    ],
)
def test_libraries_that_drivers_share_are_left_to_the_system(name, unwanted):
    assert trim.is_unwanted((name, f"/usr/lib/{name}", "BINARY")) is unwanted


def test_the_name_that_libmtmd_asks_for_is_a_link_to_the_one_libllama():
    bare, numbered = (from_wheel(f"llama_cpp/lib/libllama.{end}") for end in ("so", "so.1"))
    binaries, _ = trim.trim([bare, numbered], [])
    assert binaries == [bare, ("llama_cpp/lib/libllama.so.1", "libllama.so", "SYMLINK")]


def test_a_qt_library_stays_only_if_something_that_stays_needs_it():
    gui, core, quick = (
        from_wheel(f"PySide6/Qt/lib/libQt6{n}.so.6") for n in ("Gui", "Core", "Qml")
    )
    binding = from_wheel("PySide6/QtGui.abi3.so")
    needs = {binding[1]: ["libQt6Gui.so.6"], gui[1]: ["libQt6Core.so.6"], core[1]: []}
    assert trim.without_idle_qt([binding, gui, core, quick], needs.get) == [binding, gui, core]


def test_windows_gets_one_copy_of_the_newest_runtime():
    qt = from_wheel("PySide6/Qt6Core.dll")
    copies = [from_wheel("PySide6/MSVCP140.dll"), from_wheel("shiboken6/msvcp140.dll")]
    newest = ("msvcp140.dll", str(Path("System32/msvcp140.dll")), "BINARY")
    assert trim.with_one_runtime([qt, *copies], Path("System32")) == [qt, newest]


def test_only_our_own_missing_imports_stop_a_build():
    warnings = (
        "missing module named torch - imported by huggingface_hub.serialization (delayed)\n"
        "missing module named winreg - imported by inglenook.folders (conditional)\n"
        "excluded module named qtpy - imported by qtawesome (top-level), inglenook.ui (delayed)\n"
        "missing module named 'docx.text' - imported by inglenook.documents (delayed)\n"
        "missing module named resvg_py.svg_to_bytes - imported by inglenook.images.svg (delayed)\n"
        "missing module named resvg_py.gone - imported by inglenook.images.svg (delayed)\n"
    )
    assert freeze.missing_imports(warnings) == ["qtpy", "docx.text", "resvg_py.gone"]


def test_every_library_has_a_licence_to_ship_and_none_is_only_under_the_gpl():
    for name, library in contents.libraries().items():
        stated = library.metadata.json.get("license_expression", "")
        assert not all(each.startswith(("GPL", "AGPL")) for each in stated.split(" OR ")), name
        assert name in licences.IN_NOTICES or len(licences.of_library(library)) > 100, name
    assert all(len(licences.standard(name)) > 1000 for name in licences.STANDARD)


def test_the_crates_inside_rust_wheels_are_listed_and_none_is_only_under_the_gpl():
    crates = {crate.name: crate for crate in licences.crates()}
    assert crates["calamine"].licence == "MIT"
    assert "Andrew Gallant" in str(crates["byteorder"])
    assert "monty" in crates
    assert "hf_xet" not in crates  # It is left out of the bundle.
    for crate in crates.values():
        assert not all("GPL" in each for each in crate.licence.split(" OR ")), crate
    assert "llguidance is built from Rust too" in licences.of_crates()


def test_a_deb_over_the_limit_stops_the_build_and_names_its_largest_parts(tmp_path):
    deb, bundle = tmp_path / "a.deb", tmp_path / "bundle"
    (bundle / "big").mkdir(parents=True)
    for file, size in ((deb, 100 * 10**6), (bundle / "big/a.so", 9 * 10**6)):
        file.touch()
        os.truncate(file, size)
    linux.check_size(deb, bundle)
    os.truncate(deb, 101 * 10**6)
    with pytest.raises(SetupError, match=r"101\.0 MB, over the limit of 100 MB.* big 9 MB"):
        linux.check_size(deb, bundle)


def test_qt_reads_the_windows_and_macos_icons_back():
    windows = QImage.fromData(icons.ico(), "ico")
    assert (windows.width(), windows.pixelColor(8, 8).alpha()) == (16, 255)
    macos = icons.icns()
    assert struct.unpack_from(">4sI", macos) == (b"icns", len(macos))
    assert QImage.fromData(macos, "icns").width() == 32
