"""Files that serve a model and cannot run alone, such as its projector, and where they lie."""

from pathlib import Path
from typing import Literal, get_args

from inglenook.models import naming

CompanionKind = Literal["mtp", "mmproj"]
"""The kinds that are downloaded with a model. Each is llama.cpp's word for such files."""
COMPANION_KINDS: tuple[CompanionKind, ...] = get_args(CompanionKind)


def place(model: Path, kind: str) -> Path:
    """Where a download's companion lies. No two models share one, so it can go with its model."""
    return model.with_name(f"{kind}-{naming.stem(model.name)}.gguf")
