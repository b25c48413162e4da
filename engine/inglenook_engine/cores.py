"""How many threads a model should use by default."""

import functools
import math
from pathlib import Path


@functools.cache
def usable_cores() -> int:
    """How many physical cores this process may use. More threads than that slow a model down."""
    import psutil

    logical = psutil.cpu_count() or 1
    physical = psutil.cpu_count(logical=False) or logical
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else logical
    return max(1, min(physical, allowed, _container_limit() or physical))


def _container_limit() -> int | None:
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    except (OSError, ValueError):
        return None
