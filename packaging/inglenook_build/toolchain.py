"""The tools that the portable engine needs besides a compiler."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from . import engine, hardware, recipes, system
from .places import cache
from .steps import SetupError, run, say

# With spirv-tools 2026.2, one of the shaders fails.
CONDA_SDK = ("shaderc=2026.3", "spirv-tools=2026.4", "libvulkan-headers=1.4.341")
VULKAN_LOADER = system.DistroPackage("libvulkan-dev", "vulkan-loader-devel", "vulkan-icd-loader")
SPIRV_HEADERS = system.DistroPackage("spirv-headers", "spirv-headers-devel", "spirv-headers")


def portable_wheel(recipe: recipes.BuildRecipe, python: Path) -> Path:
    if found := engine.cached(recipe):
        return found
    tools = {} if sys.platform == "darwin" else {"VULKAN_SDK": str(vulkan_sdk())}
    if "-DGGML_CUDA=ON" in recipe.flags:
        if not (nvcc := hardware.cuda_compiler()):
            raise SetupError("--cuda needs nvcc. Install the CUDA Toolkit, or leave --cuda out.")
        tools["CUDACXX"] = nvcc
    return engine.wheel(replace(recipe, tools=tools), python)


def vulkan_sdk() -> Path:
    if sys.platform == "linux" and not system.can_load("libvulkan.so"):
        system.install("Vulkan's loader", [VULKAN_LOADER])
    if sys.platform == "linux" and not Path("/usr/include/spirv").exists():
        system.install("SPIRV-Headers", [SPIRV_HEADERS])
    if sdk := hardware.vulkan_sdk():
        return sdk
    sdk = cache() / "vulkan-sdk"
    if not any(sdk.glob("**/vulkan_core.h")):
        if not shutil.which("micromamba"):
            raise SetupError(
                "The portable engine needs a recent Vulkan SDK. Install one and set VULKAN_SDK, "
                "or install micromamba, which fetches one."
            )
        say("Fetching a Vulkan SDK")
        run("micromamba", "create", "-y", "-q", "-p", sdk, "-c", "conda-forge", *CONDA_SDK)
    return sdk / "Library" if sys.platform == "win32" else sdk
