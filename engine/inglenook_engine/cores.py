"""The CPU's cores: how many there are, how many are fast, and how many other programs leave."""

import ctypes
import functools
import math
import struct
import sys
import time
from pathlib import Path

_FAST_CAPACITY = 0.75
"""On Linux, the share of the fastest core's capacity from which a core counts as fast."""


@functools.cache
def physical_cores() -> int:
    """How many physical cores this process may use. More threads than that slow a model down."""
    import psutil

    physical = psutil.cpu_count(logical=False) or psutil.cpu_count() or 1
    return max(1, min(physical, len(_allowed_cpus()), _container_limit() or physical))


@functools.cache
def usable_cores() -> int:
    """How many of those are performance cores. Threads wait for each other at every operation, so
    one on an efficiency core can hold the rest back.
    """
    if sys.platform == "win32":
        fast = windows_performance_cores(_windows_core_records())
    elif sys.platform == "darwin":
        fast = _mac_performance_cores()
    else:
        fast = linux_performance_cores(Path("/sys/devices"), _allowed_cpus())
    return min(fast or physical_cores(), physical_cores())


class FreeCores:
    """Each call gives how many CPUs other programs have left unused since the call before."""

    def __init__(self) -> None:
        self._cpus = _allowed_cpus()
        self._last = self._read()

    def __call__(self) -> float:
        (then, used_then), self._last = self._last, self._read()
        now, used_now = self._last
        return len(self._cpus) - max(0, used_now - used_then) / max(now - then, 1e-3)

    def _read(self) -> tuple[float, float]:
        """The time, and the CPU seconds that other processes have used so far."""
        import psutil

        allowed = (each for cpu, each in enumerate(psutil.cpu_times(True)) if cpu in self._cpus)
        used = sum(each.user + each.system + getattr(each, "nice", 0) for each in allowed)
        return time.monotonic(), used - time.process_time()


def linux_performance_cores(devices: Path, allowed: set[int]) -> int:
    """How many fast physical cores hold the `allowed` CPUs, or 0 if the kernel does not say."""
    folders = {cpu: devices / f"system/cpu/cpu{cpu}" for cpu in allowed}
    if listed := _read(devices / "cpu_core/cpus"):  # Intel's hybrid CPUs, as in "0-7,12".
        spans = [part.split("-") for part in listed.split(",")]
        fast = allowed & {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}
    else:
        capacity = {cpu: int(_read(each / "cpu_capacity") or 0) for cpu, each in folders.items()}
        fast = {cpu for cpu in allowed if capacity[cpu] >= _FAST_CAPACITY * max(capacity.values())}
    return len({_read(folders[cpu] / "topology/thread_siblings_list") for cpu in fast} - {""})


def windows_performance_cores(records: bytes) -> int:
    """How many SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX records have the top efficiency class."""
    classes, offset = [], 0
    while offset < len(records):
        _, size, _, efficiency_class = struct.unpack_from("<IIBB", records, offset)
        classes.append(efficiency_class)
        offset += size
    return classes.count(max(classes, default=0))


def _windows_core_records() -> bytes:
    query = getattr(ctypes, "windll").kernel32.GetLogicalProcessorInformationEx  # noqa: B009
    one_for_each_core, size = 0, ctypes.c_uint32()
    query(one_for_each_core, None, ctypes.byref(size))
    records = ctypes.create_string_buffer(size.value)
    return records.raw if query(one_for_each_core, records, ctypes.byref(size)) else b""


def _mac_performance_cores() -> int:
    """0 on a Mac that has only one kind of core."""
    count, size = ctypes.c_int32(), ctypes.c_size_t(4)
    name, nothing = b"hw.perflevel0.physicalcpu", ctypes.c_size_t(0)
    ctypes.CDLL(None).sysctlbyname(name, ctypes.byref(count), ctypes.byref(size), None, nothing)
    return count.value


def _allowed_cpus() -> set[int]:
    import psutil

    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        return set(process.cpu_affinity())
    return set(range(psutil.cpu_count() or 1))


def _container_limit() -> int | None:
    match _read(Path("/sys/fs/cgroup/cpu.max")).split():
        case [quota, period] if quota != "max":
            return math.ceil(int(quota) / int(period))
    return None


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
