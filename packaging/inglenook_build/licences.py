"""One text with the licence of everything in the bundle."""

import platform
import re
import sys
import sysconfig
import tarfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from . import contents, engine
from .places import PACKAGING, ROOT
from .steps import SetupError, output
from .trim import is_from_a_wheel

NAME = "licences.txt"
LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
# These libraries' wheels carry no licence text, so notices.txt supplies it.
IN_NOTICES = {"pyside6-essentials", "shiboken6"}
# The licences that notices.txt names.
STANDARD = (
    "LGPL-3.0",
    "GPL-3.0",
    "Apache-2.0",
    "MIT",
    "OFL-1.1",
    "ICU",
    "FTL",
    "IJG",
    "Libpng",
    "BSD-2-Clause",
)


def text(binaries: Iterable[str]) -> str:
    """`binaries` are the sources of the bundle's native libraries."""
    python = Path(sys.base_prefix if sys.platform == "win32" else sysconfig.get_path("stdlib"))
    parts = [
        ("Inglenook", read(ROOT / "LICENSE")),
        ("Notices", read(PACKAGING / "notices.txt")),
        ("llama.cpp and ggml", llama_cpp()),
        (f"Python {platform.python_version()}", read(python / "LICENSE.txt")),
        ("PyInstaller's launcher", of_library(metadata.distribution("pyinstaller"))),
        *(
            (f"{library.name} {library.version}", of_library(library))
            for name, library in sorted(contents.libraries().items())
            if name not in IN_NOTICES
        ),
        *of_system_libraries(binaries),
        *((f"The text of {name}", standard(name)) for name in STANDARD),
    ]
    return "\n\n".join(f"{'=' * 80}\n{title}\n{'=' * 80}\n\n{body}" for title, body in parts)


def read(path: Path) -> str:
    return path.read_text("utf-8", "replace")


def standard(name: str) -> str:
    path = Path(str(metadata.distribution("spdx").locate_file(f"spdx/data/{name}.txt")))
    return read(path) if path.exists() else ""


def of_library(library: metadata.Distribution) -> str:
    files = [
        file
        for file in library.files or ()
        if file.parts[0].endswith(".dist-info") and LICENCE_FILE.search(str(file))
    ]
    if files:
        return "\n\n".join(read(Path(file.locate())) for file in files)
    about = library.metadata.json
    name = str(about.get("license_expression") or about.get("license") or "")
    if not (body := standard(name)):
        raise SetupError(f"{library.name} carries no licence. Describe it in notices.txt.")
    return f"By {about.get('author') or about.get('author_email') or 'its authors'}.\n\n{body}"


def llama_cpp() -> str:
    """llama.cpp's own licence, since the wheel has only that of the Python binding."""
    with tarfile.open(engine.source_archive(Path(sys.executable))) as source:
        for member in source:
            if member.name.endswith("/vendor/llama.cpp/LICENSE"):
                file = source.extractfile(member)
                assert file
                return file.read().decode()
    raise SetupError("The engine's source has no vendor/llama.cpp/LICENSE.")


def of_system_libraries(binaries: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The licences of the libraries that were copied from Debian's packages."""
    patterns = [f"*/{Path(path).name}" for path in binaries if is_from_the_system(path)]
    owners = {output("dpkg-query", "--search", each).partition(":")[0] for each in patterns}
    for package in sorted(owners - {""}):
        yield package, read(Path("/usr/share/doc", package, "copyright"))


def is_from_the_system(path: str) -> bool:
    return (
        not is_from_a_wheel(path) and path.startswith(("/lib", "/usr/lib")) and "python" not in path
    )
