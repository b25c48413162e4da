"""The real models that the tests use, pulled once and kept in the user's cache."""

import hashlib
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from inglenook_engine import weights

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Found now, before any test moves the home folder.
CACHE = user_cache_path("inglenook-tests", appauthor=False)


def converter_version():
    folder = Path(weights.__file__).parent
    sources = [folder / "convert.py", *sorted(folder.glob("conversion/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def pull(repository, quantisation, out):
    from huggingface_hub import snapshot_download

    from inglenook_engine.weights.convert import SMALL_FILES, convert

    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        wanted = [*SMALL_FILES, "model.safetensors"]
        snapshot_download(repository, allow_patterns=wanted, local_dir=folder)
        convert(Path(folder), out, quantisation, name=repository)


def cached_model(repository, quantisation):
    """The model's file, pulled again only when the converter has changed."""
    name = f"{repository.rpartition('/')[2]}-{quantisation}.gguf"
    path = CACHE / converter_version() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not path.exists():
            pull(repository, quantisation, path)
            for stale in set(CACHE.glob(f"*/{name}")) - {path}:
                stale.unlink()
    return path


@pytest.fixture(scope="session")
def real_model():
    return cached_model(SMALL, "Q8_0")


@pytest.fixture(scope="session")
def real_model_f32():
    return cached_model(SMALL, "F32")
