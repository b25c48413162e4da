"""Tells a repository's models from the files that only serve them, by llama.cpp's naming rules."""

import re
from pathlib import PurePosixPath

from inglenook.models import naming
from inglenook.models.companions import CompanionKind
from inglenook.models.hub.client import RemoteFile

_SERVING = re.compile(
    r"(?i)mmproj|(^|/)(mtp|eagle3|dflash|dspark)[-_/]|(^|/)imatrix[^/]*$|\.imatrix|imatrix\.gguf$"
)
_DOUBTFUL = re.compile(r"(imatrix|mtp-|eagle3-|dflash-|dspark-)[^/]*$")
_KEYWORDS: dict[CompanionKind, str] = {"mtp": "mtp-", "mmproj": "mmproj"}


def model_files(files: list[RemoteFile], named: str = "") -> list[RemoteFile]:
    """The files that may be models, in the order of their paths.

    llama.cpp passes over any name with a word such as `mtp-` inside it, but whole models have such
    names too. So they count here if there are no others, or if one is the file `named`.
    """
    ordered = sorted(files, key=lambda file: file.path)
    found = [f for f in ordered if f.path.lower().endswith(".gguf") and not _SERVING.search(f.path)]
    sure = [
        file
        for file in found
        if not _DOUBTFUL.search(file.path) or naming.stem(file.path) == naming.stem(named)
    ]
    return sure or found


def companion(files: list[RemoteFile], model: str, kind: CompanionKind) -> RemoteFile | None:
    """The companion in the folder nearest above `model`, with the nearest quantisation."""
    quantisation = naming.quantisation_in(model)

    def distance(file: RemoteFile) -> tuple[int, bool, int, bool, str]:
        other = naming.quantisation_in(file.path)
        gap = abs(naming.bits(other) - naming.bits(quantisation))
        # Most CPUs are slower with BF16 than with F16.
        return -file.path.count("/"), other != quantisation, gap, other == "BF16", file.path

    found = (
        file
        for file in files
        if _KEYWORDS[kind] in PurePosixPath(file.path).name.lower()
        and file.path == f"{naming.stem(file.path)}.gguf"
        and file.path != model
        and PurePosixPath(model).is_relative_to(PurePosixPath(file.path).parent)
    )
    return min(found, key=distance, default=None)
