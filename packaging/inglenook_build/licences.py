"""One text with the licence of everything in the bundle."""

import platform
import re
import sys
import sysconfig
import tarfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from textwrap import fill

from . import contents, engine
from .crates import Crate, crates_in, lacks_its_list
from .pins import canonical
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
    # A crate that offers the GPL also offers another licence, under which it is used.
    offered = {name for crate in crates() for name in crate.licence_names() if "GPL" not in name}
    named = {*STANDARD, *offered}
    parts = [
        ("Inglenook", read(ROOT / "LICENSE")),
        ("Notices", read(PACKAGING / "notices.txt")),
        ("llama.cpp and ggml", llama_cpp()),
        (f"Python {platform.python_version()}", read(python / "LICENSE.txt")),
        ("PyInstaller's launcher", of_library(metadata.distribution("pyinstaller"))),
        *(
            (f"{library.name} {library.version}", of_library(library))
            for library in bundled_libraries()
            if canonical(library.name) not in IN_NOTICES
        ),
        ("Rust crates", of_crates()),
        *of_system_libraries(binaries),
        *((f"The text of {name}", standard(name) or link_to(name)) for name in sorted(named)),
    ]
    return "\n\n".join(f"{'=' * 80}\n{title}\n{'=' * 80}\n\n{body}" for title, body in parts)


def read(path: Path) -> str:
    return path.read_text("utf-8", "replace")


def standard(name: str) -> str:
    path = Path(str(metadata.distribution("spdx").locate_file(f"spdx/data/{name}.txt")))
    return read(path) if path.exists() else ""


def link_to(name: str) -> str:
    return f"This file lacks the text. It is at https://spdx.org/licenses/{name}.html"


def bundled_libraries() -> list[metadata.Distribution]:
    unused = set(map(canonical, contents.UNUSED))
    return [library for name, library in sorted(contents.libraries().items()) if name not in unused]


def crates() -> list[Crate]:
    return sorted({crate for library in bundled_libraries() for crate in crates_in(library)})


def of_crates() -> str:
    listed = [each.name for each in bundled_libraries() if any(crates_in(each))]
    unlisted = [each.name for each in bundled_libraries() if lacks_its_list(each)]
    paragraphs = [
        f"These crates are compiled into {', '.join(listed)}, by those libraries' own bills of "
        "materials. The bills give each crate's licence, authors and source, but not its copyright "
        "notice, which is with its source. The licences are at the end of this file.",
        *(
            f"{name} is built from Rust too, and its wheel does not list its crates."
            for name in unlisted
        ),
    ]
    return "\n\n".join(
        [
            *(fill(each, 96, break_on_hyphens=False) for each in paragraphs),
            "\n".join(map(str, crates())),
        ]
    )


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
