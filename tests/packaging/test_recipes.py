import sys

import pytest

from inglenook_build import hardware, recipes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stands in for Linux's tools")

INTEGRATED, DISCRETE, SOFTWARE = 1, 2, 4


@pytest.mark.parametrize(
    ("nvcc", "nvidia", "headers", "vulkan_devices", "expected"),
    [
        (False, False, None, [], ["CPU"]),
        (True, False, None, [], ["CPU"]),
        (False, True, None, [DISCRETE], ["CPU"]),
        (True, True, None, [DISCRETE], ["CUDA", "CPU"]),
        (True, True, 341, [DISCRETE], ["CUDA", "Vulkan", "CPU"]),
        (False, False, 341, [SOFTWARE], ["CPU"]),
        (False, False, 341, [SOFTWARE, INTEGRATED], ["Vulkan", "CPU"]),
        (False, False, 239, [DISCRETE], ["CPU"]),
    ],
)
def test_a_gpu_build_needs_both_a_device_and_a_toolchain(
    programs, monkeypatch, nvcc, nvidia, headers, vulkan_devices, expected
):
    monkeypatch.setattr(hardware, "cuda_compiler", lambda: "nvcc" if nvcc else None)
    monkeypatch.setattr(hardware, "vulkan_device_types", lambda: vulkan_devices)
    programs("nvidia-smi", "echo 'GPU 0: RTX'" if nvidia else "echo 'No devices found.'; exit 6")
    if headers:
        include = programs("glslc").parents[1] / "include" / "vulkan"
        include.mkdir(parents=True)
        (include / "vulkan_core.h").write_text(f"#define VK_HEADER_VERSION {headers}\n")

    chosen = recipes.for_this_machine()

    assert [recipe.name for recipe in chosen] == expected
    assert all({"-DGGML_RPC=ON", "-DGGML_NATIVE=ON"} <= set(recipe.flags) for recipe in chosen)


def test_the_users_own_flags_make_a_build_of_their_own(monkeypatch):
    monkeypatch.setenv("CMAKE_ARGS", "-DGGML_HIP=ON '-DX=a b'")
    own, cpu = recipes.for_this_machine()
    assert own.flags[-2:] == ("-DGGML_HIP=ON", "-DX=a b")
    assert own.key() != cpu.key()


def test_another_cpu_needs_its_own_native_wheel_but_shares_the_portable_one(monkeypatch):
    native, portable = recipes.for_this_machine()[-1], recipes.portable()
    before = native.key(), portable.key()
    monkeypatch.setattr(hardware, "cpu", lambda: "flags: sse2")
    assert native.key() != before[0]
    assert portable.key() == before[1]


def test_the_environment_cannot_change_a_builds_instructions(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    monkeypatch.setenv("CXXFLAGS", "-march=native")
    assert not {"SOURCE_DATE_EPOCH", "CXXFLAGS"} & recipes.portable().environment().keys()
