"""Converts in a helper process, since llama.cpp's quantiser cannot be stopped and can abort."""

import functools
import shutil
from collections.abc import Callable
from pathlib import Path

from inglenook.models.hub.fetch import Meter
from inglenook_engine.errors import CrashError, InglenookError
from inglenook_engine.transports.process import stream_from_helper
from inglenook_engine.weights.convert import convert


def clear(work: Path) -> None:
    """Delete what a conversion that was cut short has left among the weights in `work`."""
    shutil.rmtree(_scratch(work), ignore_errors=True)


async def converted(work: Path, quantisation: str, repo: str, meter: Meter) -> Path:
    """The GGUF made from the weights in `work`. Cancelling ends the process at once."""
    out, problems = _scratch(work) / "model", list[str]()

    def take(news: float | str) -> None:
        if isinstance(news, str):
            problems.append(news)
        else:
            meter.done = int(news * meter.total)

    meter.activity, meter.done = "converting", 0
    job = functools.partial(_convert, work, out, quantisation, repo)
    try:
        await stream_from_helper(job, take, f"The conversion of {repo}")
        if problems:
            raise InglenookError(problems[0])
        return out.replace(work / "converted")
    except CrashError as crash:
        raise InglenookError(f"{crash} Try again, or choose a GGUF version.") from crash
    finally:
        meter.done = meter.total
        clear(work)


def _scratch(work: Path) -> Path:
    return work / "converting"


def _convert(
    work: Path, out: Path, quantisation: str, repo: str, write: Callable[[float | str], object]
) -> None:
    try:
        convert(work, out, quantisation, write, repo)
    except InglenookError as error:
        write(str(error))
