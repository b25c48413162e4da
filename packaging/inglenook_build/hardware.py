"""Which CPU this is, and which GPU back ends have both a device and a toolchain."""

import ctypes
import os
import platform
import re
import shutil
import sys
from pathlib import Path

from .steps import output

# Debian 12 has these headers, and the build fails on them only after ten minutes.
TOO_OLD_VULKAN_HEADERS = 239
# VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU and _DISCRETE_GPU. A software one is slower than the CPU.
REAL_VULKAN_DEVICES = {1, 2}


def cpu() -> str:
    """Text that differs between two CPUs that could not share a native build."""
    if sys.platform == "linux":
        lines = Path("/proc/cpuinfo").read_text("utf-8").splitlines()
        wanted = ("model name", "flags", "Features", "CPU part", "isa")
        return "\n".join(sorted({line for line in lines if line.startswith(wanted)}))
    if sys.platform == "darwin":
        return output("sysctl", "-n", "machdep.cpu.brand_string")
    return platform.processor()


def cuda_compiler() -> str | None:
    return shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")


def has_nvidia_gpu() -> bool:
    return output("nvidia-smi", "-L").startswith("GPU ")


def vulkan_sdk() -> Path | None:
    """The folder that holds a shader compiler and headers that are new enough."""
    if named := os.environ.get("VULKAN_SDK"):
        sdk = Path(named)
    elif compiler := shutil.which("glslc"):
        sdk = Path(compiler).resolve().parents[1]
    else:
        return None
    header = sdk / "include" / "vulkan" / "vulkan_core.h"
    if not header.exists():
        return None
    found = re.search(rb"#define VK_HEADER_VERSION (\d+)", header.read_bytes())
    return sdk if found and int(found[1]) > TOO_OLD_VULKAN_HEADERS else None


def vulkan_device_types() -> list[int]:
    try:
        vulkan = ctypes.CDLL("vulkan-1.dll" if sys.platform == "win32" else "libvulkan.so.1")
    except OSError:
        return []
    create_info = (ctypes.c_uint64 * 8)(1)  # VkInstanceCreateInfo, with only its type set
    instance = ctypes.c_void_p()
    if vulkan.vkCreateInstance(create_info, None, ctypes.byref(instance)):
        return []
    devices = (ctypes.c_void_p * 16)()
    count = ctypes.c_uint32(len(devices))
    failed = vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), devices) < 0
    types = []
    for device in [] if failed else devices[: count.value]:
        properties = (ctypes.c_uint32 * 256)()  # VkPhysicalDeviceProperties is 824 bytes
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(device), properties)
        types.append(properties[4])
    vulkan.vkDestroyInstance(instance, None)
    return types


def has_vulkan_gpu() -> bool:
    return not REAL_VULKAN_DEVICES.isdisjoint(vulkan_device_types())
