"""Pairs each model with its projector, the file that lets it see images.

Headers show whether a projector fits a model, but not whether it was trained with it. So the two
must also belong together by a manifest, a repository, their names or a folder of their own.
"""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

from msgspec.structs import replace

from inglenook.models import companions, naming
from inglenook.models.headers import HeaderResult
from inglenook.models.sources import FoundFile
from inglenook_engine.weights.header import Header
from inglenook_engine.weights.projector import Projector

_PROJECTOR_WORD = re.compile(r"(?i)mmproj|projector")
_FILLER = re.compile(r"(?i)mmproj|projector|vision|model|ggml|gguf|[\W_]")
_SEEING_ARCHITECTURES = ("qwen2vl", "qwen3vl", "qwen35", "gemma3", "gemma4", "mistral3", "llama4")


def with_projectors(files: Sequence[FoundFile], chosen: Mapping[str, str]) -> list[FoundFile]:
    """The files, each with the projectors that may be its own, the likeliest first.

    `chosen` has the ones that the user named, by model. This lists folders, and reads no header.
    """
    listed = cache(_gguf_files)
    known = [file for file in files if _is_projector(file.path)]

    def likely(file: FoundFile) -> Iterator[Path]:
        yield from file.projectors
        yield companions.place(file.path, "mmproj")
        beside = listed(file.path.parent)
        near = [path for path in beside if _is_projector(path)]
        own_name = _bare(file.path.name)
        yield from (p for p in (*near, *(f.path for f in known)) if _bare(p.name) == own_name != "")
        if file.repo:
            yield from near
            yield from (each.path for each in known if each.repo.casefold() == file.repo.casefold())
        elif near:
            alone = len({_bare(path.name) for path in beside if path not in near}) == 1
            for path in near:
                name = _bare(path.name)
                if own_name.startswith(name) if name else alone:
                    yield path

    def candidates(file: FoundFile) -> tuple[Path, ...]:
        if file.name in chosen:
            return (Path(chosen[file.name]),)
        return tuple(filter(os.path.isfile, dict.fromkeys(likely(file))))

    return [f if _is_projector(f.path) else replace(f, projectors=candidates(f)) for f in files]


def first_that_suits(
    model: Header,
    paths: Sequence[Path],
    readings: Mapping[Path, HeaderResult],
    image_tokens: int | None,
) -> tuple[Path, Projector] | tuple[None, None]:
    for path in paths:
        reading = readings.get(path)
        if reading and reading.header and not reading.problem:
            projector = Projector.of(reading.header, image_tokens)
            if projector and projector.suits(model):
                return path, projector
    return None, None


def usually_sees(model: Header) -> bool:
    """Whether most models of this architecture are published with a projector."""
    return model.architecture.startswith(_SEEING_ARCHITECTURES)


def _is_projector(path: Path) -> bool:
    return bool(_PROJECTOR_WORD.search(path.name))


@lru_cache(maxsize=4096)
def _bare(name: str) -> str:
    """What a file's name says of its model. That is nothing for `mmproj-model-f16.gguf`."""
    stem = naming.stem(name)
    title = naming.title(f"model-{stem}")  # The prefix keeps a title that says nothing empty.
    return _FILLER.sub("", title).casefold()


def _gguf_files(folder: Path) -> list[Path]:
    """Smallest first, since a projector's lower precision costs little."""
    with contextlib.suppress(OSError):
        found = (p for p in folder.iterdir() if p.suffix.lower() == ".gguf" and p.is_file())
        visible = (path for path in found if not path.name.startswith("."))
        return sorted(visible, key=lambda path: (path.stat().st_size, path.name))
    return []
