"""Files of llama.cpp, from the source distribution that set-up keeps in the build cache."""

import json
import tarfile
from pathlib import PurePosixPath

import pytest
from filelock import FileLock

from inglenook_build.pins import pins
from inglenook_build.places import cache
from inglenook_build.recipes import ENGINE
from tests.support.real_models import CACHE


def source_files(pattern):
    """The text of each file that matches, by its stem. Unpacking takes seconds, so it is kept."""
    archive = cache() / f"llama_cpp_python-{pins()[ENGINE]}.tar.gz"
    if not archive.exists():
        pytest.skip("The engine was not built here, so its source is not in the build cache.")
    CACHE.mkdir(parents=True, exist_ok=True)
    kept = CACHE / f"{archive.name}.json"
    with FileLock(f"{kept}.lock"):
        found = json.loads(kept.read_bytes()) if kept.exists() else {}
        if pattern not in found:
            with tarfile.open(archive) as tar:
                found[pattern] = {
                    path.stem: tar.extractfile(member).read().decode()
                    for member in tar
                    if (path := PurePosixPath(member.name)).match(pattern)
                }
            partial = kept.with_suffix(".partial")
            partial.write_text(json.dumps(found))
            partial.replace(kept)
    return found[pattern]
