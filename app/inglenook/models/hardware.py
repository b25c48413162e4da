"""What this computer can run a model on, and why a GPU is idle."""

import platform
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from inglenook_engine.options import Build, Device

_MAKERS = {0x10DE: "NVIDIA", 0x1002: "AMD", 0x8086: "Intel"}
_GPU_BACKENDS = {"cuda", "hip", "metal", "musa", "sycl", "vulkan"}
_TOOLKITS = {
    "NVIDIA": ("the CUDA toolkit", "CUDA"),
    "Apple": ("Xcode's command line tools", "METAL"),
}


class Hardware(Struct, frozen=True):
    devices: tuple[Device, ...]
    """The devices that llama.cpp can use, with the CPU first."""
    idle_gpu: str | None = None
    """Why a GPU that is present cannot be used, and the remedy."""
    build: Build | None = None
    may_have_gpu: bool = True
    """False if the system lists its graphics cards, and has none."""


def survey_hardware(rpc_servers: Sequence[str]) -> Hardware:
    """This starts the graphics drivers, so the window runs it in a helper process."""
    from inglenook_engine.llama.devices import describe_build, find_devices

    build, here, cards = describe_build(), tuple(find_devices()), graphics_cards()
    reason = None if here[1:] else why_idle(build, cards)
    devices = tuple(find_devices(rpc_servers, strict=False))
    return Hardware(devices, reason, build, may_have_gpu=bool(cards) or sys.platform != "linux")


def graphics_cards(bus: Path = Path("/sys/bus/pci/devices")) -> list[str]:
    """The makers of the GPUs that the system knows of, with or without a driver."""
    found = set()
    for device in bus.glob("*"):
        with suppress(OSError, ValueError, KeyError):
            if int((device / "class").read_text(), 16) >> 16 == 3:
                found.add(_MAKERS[int((device / "vendor").read_text(), 16)])
    if shutil.which("nvidia-smi"):
        found.add("NVIDIA")
    if sys.platform == "darwin" and platform.machine() == "arm64":
        found.add("Apple")
    return [maker for maker in ("Apple", *_MAKERS.values()) if maker in found]


def why_idle(build: Build, cards: Sequence[str]) -> str | None:
    """Why llama.cpp found no GPU, unless that is simply because there is none."""
    shipped = _GPU_BACKENDS.intersection(build.shipped)
    if "vulkan" in shipped and "Vulkan" not in build.backends:
        return (
            "No GPU can be used, because the system's Vulkan loader or driver is missing. Install "
            "your graphics driver (on Debian and Ubuntu, also libvulkan1), then restart Inglenook."
        )
    if not cards:
        return None
    if not shipped:
        toolkit, backend = _TOOLKITS.get(cards[0], ("the Vulkan SDK", "VULKAN"))
        return (
            f"Your {cards[0]} GPU is idle, because the engine was built without GPU support. "
            f"Install {toolkit} and run `python run.py` again, or use the installer. With pip, "
            f"install llama-cpp-python again with CMAKE_ARGS=-DGGML_{backend}=ON."
        )
    return (
        f"Your {cards[0]} GPU is idle, because its driver offers no device to this engine's back "
        f"ends ({', '.join(sorted(shipped))}). Install or update it, then restart Inglenook."
    )
