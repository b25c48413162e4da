"""The real models that the tests use, pulled once and kept in the user's cache."""

import asyncio
import hashlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from inglenook_engine import weights
from inglenook_engine.weights.convert import projector_of

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SEEING = "HuggingFaceTB/SmolVLM-256M-Instruct"
# Found now, before any test moves the home folder.
CACHE = user_cache_path("inglenook-tests", appauthor=False)


def converter_version():
    folder = Path(weights.__file__).parent
    sources = [folder / "convert.py", *sorted(folder.glob("conversion/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def pull(repository, quantisation, out):
    """As `inglenook models pull` does it."""
    from inglenook.models.hub import specs
    from inglenook.models.hub.fetch import DownloadProgress
    from inglenook.models.hub.pull import Pull

    # The pull has a thread of its own, since the caller's may be running a loop.
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch, ThreadPoolExecutor(1) as thread:
        spec = specs.parse(f"{repository}:{quantisation}")
        job = Pull(spec, Path(scratch), Path(scratch), DownloadProgress())
        pulling = job.run(("mmproj",), lambda *_: None)
        model = thread.submit(asyncio.run, pulling).result()
        if projector_of(model).exists():
            projector_of(model).replace(projector_of(out))
        model.replace(out)


def cached_model(repository, quantisation):
    """The model's file, pulled again only when the converter has changed."""
    name = f"{repository.rpartition('/')[2]}-{quantisation}.gguf"
    path = CACHE / converter_version() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not path.exists():
            pull(repository, quantisation, path)
            for stale in set(CACHE.glob(f"*/*{name}")) - {path, projector_of(path)}:
                stale.unlink()
    return path


@pytest.fixture(scope="session")
def real_model():
    return cached_model(SMALL, "Q8_0")


@pytest.fixture(scope="session")
def real_model_f32():
    return cached_model(SMALL, "F32")


@pytest.fixture(scope="session")
def real_embedder():
    return cached_model("sentence-transformers/all-MiniLM-L6-v2", "F32")


@pytest.fixture(scope="session")
def real_seeing_model():
    """The model's file, and its projector's."""
    model = cached_model(SEEING, "Q8_0")
    return model, projector_of(model)
