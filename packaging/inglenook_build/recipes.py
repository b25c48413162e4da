"""The ways to build the engine: for this machine, or for any."""

import hashlib
import os
import platform
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

from . import hardware
from .pins import pins
from .places import PACKAGING

ENGINE = "llama-cpp-python"
CMAKE_INCLUDE = PACKAGING / "engine.cmake"
ALWAYS = ("-DGGML_RPC=ON", "-DLLAVA_BUILD=ON", "-DLLAMA_SUBPROCESS=OFF", "-DLLAMA_OPENSSL=OFF")
NATIVE = "-DGGML_NATIVE=ON"


@dataclass(frozen=True)
class BuildRecipe:
    name: str
    flags: tuple[str, ...]
    tools: Mapping[str, str] = field(default_factory=dict)
    """Variables that tell CMake where a toolchain is. They are no part of the key."""

    def key(self) -> str:
        """Names the wheel in the cache, by all that decides where it can run."""
        version = pins()[ENGINE]
        facts = (
            self.flags,
            CMAKE_INCLUDE.read_text("utf-8"),
            sys.platform,
            platform.machine(),
            platform.libc_ver(),
            hardware.cpu() if NATIVE in self.flags else "",
        )
        digest = hashlib.sha256(repr(facts).encode()).hexdigest()
        return f"{version}-{self.name.lower()}-{digest[:10]}"

    def environment(self) -> dict[str, str]:
        # With SOURCE_DATE_EPOCH set, ggml quietly turns every vector instruction off. The others
        # could change the result without changing the key, or slip in -march=native.
        dropped = {"SOURCE_DATE_EPOCH", "CMAKE_ARGS", "CFLAGS", "CXXFLAGS", "CPPFLAGS"}
        return {k: v for k, v in os.environ.items() if k not in dropped} | dict(self.tools)


def for_this_machine() -> list[BuildRecipe]:
    """The builds worth trying here, the fastest first. The last needs no GPU."""
    base = (NATIVE, *ALWAYS)
    if sys.platform == "darwin":
        # The Python package forces Metal on, and its shaders are compiled at run time.
        found, last = [], BuildRecipe("Metal", base)
    else:
        found, last = gpu_recipes(base), BuildRecipe("CPU", base)
    if own := os.environ.get("CMAKE_ARGS"):
        found = [BuildRecipe("custom", (*base, *shlex.split(own.replace(os.sep, "/"))))]
    return [*found, last]


def gpu_recipes(base: tuple[str, ...]) -> list[BuildRecipe]:
    found = []
    if (nvcc := hardware.cuda_compiler()) and hardware.has_nvidia_gpu():
        found.append(BuildRecipe("CUDA", (*base, "-DGGML_CUDA=ON"), {"CUDACXX": nvcc}))
    if (sdk := hardware.vulkan_sdk()) and hardware.has_vulkan_gpu():
        found.append(BuildRecipe("Vulkan", (*base, "-DGGML_VULKAN=ON"), {"VULKAN_SDK": str(sdk)}))
    return found


def portable(*, cuda: bool = False) -> BuildRecipe:
    """Every CPU variant and GPU back end as a module of its own, chosen at run time."""
    flags = [
        "-DGGML_NATIVE=OFF",
        "-DGGML_BACKEND_DL=ON",
        "-DGGML_CPU_ALL_VARIANTS=ON",
        "-DCMAKE_INSTALL_BINDIR=llama_cpp/lib",
        "-DGGML_RPC_RDMA=OFF",
        *ALWAYS,
    ]
    if sys.platform == "darwin":
        flags += ["-DGGML_OPENMP=OFF", "-DCMAKE_OSX_DEPLOYMENT_TARGET=14.0"]
    else:
        flags.append("-DGGML_VULKAN=ON")
    if sys.platform == "win32":
        # Without OpenMP there is no vcomp140.dll to ship.
        flags.append("-DGGML_OPENMP=OFF")
    if cuda:
        flags.append("-DGGML_CUDA=ON")
    return BuildRecipe("portable", tuple(flags))
