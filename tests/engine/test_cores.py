"""Performance cores, from stand-ins for what each system reports."""

import struct
from types import SimpleNamespace

import psutil
import pytest

from inglenook_engine import cores


def sysfs(root, siblings, capacities=(), intel=None):
    files = {"cpu_core/cpus": intel} if intel else {}
    for cpu, listed in enumerate(siblings):
        files[f"system/cpu/cpu{cpu}/topology/thread_siblings_list"] = listed
    for cpu, capacity in enumerate(capacities):
        files[f"system/cpu/cpu{cpu}/cpu_capacity"] = capacity
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def test_a_hybrid_intel_cpu_counts_its_performance_cores_once(tmp_path):
    paired = [f"{cpu // 2 * 2}-{cpu // 2 * 2 + 1}" for cpu in range(8)]
    i7_1260p = sysfs(tmp_path, [*paired, *range(8, 16)], intel="0-7")
    assert cores.linux_performance_cores(i7_1260p, set(range(16))) == 4
    assert cores.linux_performance_cores(i7_1260p, {0, 1, 2, 9}) == 2


@pytest.mark.parametrize(
    ("capacities", "fast"), [([414] * 4 + [1024, 1024, 1000, 1000], 4), ([1024] * 8, 8), ([], 8)]
)
def test_other_cpus_go_by_the_kernels_capacities(tmp_path, capacities, fast):
    assert cores.linux_performance_cores(sysfs(tmp_path, range(8), capacities), {*range(8)}) == fast


@pytest.mark.parametrize(("classes", "fast"), [([1] * 6 + [0] * 8, 6), ([0] * 8, 8), ([], 0)])
def test_windows_counts_its_top_efficiency_class(classes, fast):
    records = b"".join(struct.pack("<IIBB38x", 0, 48, 1, each) for each in classes)
    assert cores.windows_performance_cores(records) == fast


def test_free_cores_leave_out_this_process_and_cpus_that_it_may_not_use(monkeypatch):
    def after(seconds, used, own):
        times = [SimpleNamespace(user=each, system=0) for each in used]
        monkeypatch.setattr(psutil, "cpu_times", lambda _: times)
        clock = SimpleNamespace(monotonic=lambda: seconds, process_time=lambda: own)
        monkeypatch.setattr(cores, "time", clock)

    monkeypatch.setattr(cores, "_allowed_cpus", lambda: {0, 1, 2, 3})
    after(0, [0] * 5, 0)
    free = cores.FreeCores()
    after(2, [2, 2, 2, 0, 2], 4)
    assert free() == 3
