"""Converts in a helper process, since llama.cpp's quantiser cannot be stopped and can abort."""

import functools
import shutil
from contextlib import suppress
from pathlib import Path

from inglenook.models.hub.fetch import DownloadProgress
from inglenook_engine.errors import CrashError, InglenookError
from inglenook_engine.helper.call import run_in_helper
from inglenook_engine.weights.convert import convert, projector_of


def clear(work: Path) -> None:
    """Delete what a conversion that was cut short has left among the weights in `work`."""
    shutil.rmtree(_scratch(work), ignore_errors=True)


def sees(work: Path) -> bool:
    """Whether the model whose small files are in `work` has weights for images too."""
    return b'"vision_config"' in (work / "config.json").read_bytes()


async def converted(work: Path, quantisation: str, repo: str, progress: DownloadProgress) -> Path:
    """The GGUF made from the weights in `work`, with any projector at `projector_of` it.

    Cancelling ends the process at once.
    """
    out = _scratch(work) / "model"

    def show_progress(fraction: float) -> None:
        progress.done = int(fraction * progress.total)

    progress.activity, progress.done = "converting", 0
    job = functools.partial(convert, work, out, quantisation, name=repo)
    try:
        await run_in_helper(f"The conversion of {repo}", job, show_progress)
        made = work / "converted"
        with suppress(FileNotFoundError):
            projector_of(out).replace(projector_of(made))
        return out.replace(made)
    except CrashError as crash:
        raise InglenookError(f"{crash} Try again, or choose a GGUF version.") from crash
    finally:
        progress.done = progress.total
        clear(work)


def _scratch(work: Path) -> Path:
    return work / "converting"
