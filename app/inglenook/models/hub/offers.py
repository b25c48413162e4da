"""The quantisations that a repository offers, and the one to take when the user names none."""

import re
from collections import Counter
from pathlib import Path

from msgspec import Struct

from inglenook.models import naming
from inglenook.models.companions import COMPANION_KINDS, CompanionKind
from inglenook.models.hub import listing
from inglenook.models.hub.client import NotOnHubError, RemoteFile
from inglenook.models.hub.download_paths import local_name
from inglenook.models.hub.specs import Spec
from inglenook_engine.errors import InglenookError
from inglenook_engine.weights.convert import DEFAULT_QUANTISATION, QUANTISATIONS
from inglenook_engine.weights.header import parts_of

PREFERRED = (
    *("Q4_K_M", "Q4_K", "UD-Q4_K_M", "UD-Q4_K_XL", "MXFP4", "MXFP4_MOE"),
    *("Q4_0", "Q4_K_S", "IQ4_XS", "IQ4_NL", "Q5_K_M", "Q8_0"),
)
_SHOWN_CONVERSIONS = ("Q4_0", "Q4_K_M", "Q6_K", "Q8_0", "F16")


class Offer(Struct, frozen=True):
    quantisation: str
    size: int
    """The size of the finished model. For a conversion it is an estimate."""
    files: tuple[RemoteFile, ...]
    converted: bool = False
    companions: dict[CompanionKind, RemoteFile] = {}
    """Files that may be downloaded with it. They do not count in the sizes."""

    @property
    def download_size(self) -> int:
        return sum(file.size for file in self.files)


def offers(spec: Spec, files: list[RemoteFile]) -> list[Offer]:
    """List the quantisations that can be downloaded or converted, smallest first."""
    found = _ready_made(spec, files) or [_conversion(spec, files, n) for n in _SHOWN_CONVERSIONS]
    return sorted(found, key=lambda offer: offer.size)


def choose(spec: Spec, files: list[RemoteFile]) -> Offer:
    ready = _ready_made(spec, files)
    if not ready and not spec.file:
        return _conversion(spec, files, spec.quantisation or DEFAULT_QUANTISATION)
    if spec.file:
        matches = [offer for offer in ready if spec.file in (file.path for file in offer.files)]
    elif wanted := spec.quantisation:
        matches = [offer for offer in ready if offer.quantisation.upper() == wanted]
        word = re.compile(rf"(?i)(^|[-./]){re.escape(wanted)}[.-]")
        matches += [offer for offer in ready if word.search(offer.files[0].path)]
        matches += [o for o in ready if wanted in naming.labels(o.files[0].path)]
    else:
        matches = [usual(ready)]
    if not matches:
        have = ", ".join(offer.quantisation for offer in ready[:40]) or "no GGUF model"
        raise NotOnHubError(f"{spec.repo} has no {spec.file or spec.quantisation}. It has {have}.")
    names = [Path(file.path).name for file in matches[0].files]
    for part in parts_of(Path(names[0])):
        if part.name not in names:
            raise InglenookError(f"{spec.repo} lacks {part.name}. Choose another quantisation.")
    return matches[0]


def usual(choices: list[Offer]) -> Offer:
    """The default offer: the nearest to four bits, the usual balance of size and quality."""
    order = (DEFAULT_QUANTISATION,) if choices[0].converted else PREFERRED
    for name in order:
        for offer in sorted(choices, key=lambda offer: offer.files[0].path):
            if name == naming.quantisation_in(offer.quantisation):
                return offer
    return sorted(choices, key=lambda offer: offer.size)[(len(choices) - 1) // 2]


def _ready_made(spec: Spec, files: list[RemoteFile]) -> list[Offer]:
    models: dict[str, list[RemoteFile]] = {}
    for file in listing.model_files(files, spec.file):
        models.setdefault(naming.stem(file.path), []).append(file)
    uses = Counter(map(naming.quantisation_in, models))
    found = []
    for path, parts in models.items():
        label = naming.quantisation_in(path)
        if not label or uses[label] > 1:
            label = naming.stem(local_name(parts[0].path))
        # Some repositories hold one model both whole and in parts.
        chosen = [part for part in parts if part.path[:-5] == path] or parts
        size = sum(part.size for part in chosen)
        # A file as large as the model is another copy of it, whatever its name says about MTP.
        small = [file for file in files if file.size < size / 2 or "mmproj" in file.path.lower()]
        companions = {
            kind: companion
            for kind in COMPANION_KINDS
            if (companion := listing.companion(small, chosen[0].path, kind))
        }
        found.append(Offer(label, size, tuple(chosen), companions=companions))
    return found


def _conversion(spec: Spec, files: list[RemoteFile], quantisation: str) -> Offer:
    weights = tuple(f for f in files if re.fullmatch(r"model[\w.-]*\.safetensors", f.path))
    if not weights:
        raise InglenookError(
            f"{spec.repo} has neither GGUF nor safetensors weights. "
            "Search for a GGUF version of the model."
        )
    if quantisation not in QUANTISATIONS:
        raise InglenookError(
            f"{spec.repo} has no GGUF files, and cannot be converted to {quantisation}. "
            f"Choose one of {', '.join(QUANTISATIONS)}."
        )
    size = sum(file.size for file in weights) * QUANTISATIONS[quantisation] / 16
    return Offer(quantisation, int(size), weights, converted=True)
