"""The devices that llama.cpp can compute on, here and over RPC."""

import ctypes
import re
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import llama_cpp
import psutil

from inglenook_engine.errors import UnavailableError
from inglenook_engine.llama import runtime
from inglenook_engine.llama.runtime import ggml
from inglenook_engine.options import Build, Device

_CPU, _GPU, _INTEGRATED = range(3)


class _Properties(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("description", c_char_p),
        ("free", c_size_t),
        ("total", c_size_t),
        ("type", c_int),
        ("id", c_char_p),
        ("abilities", c_bool * 5),
    )


def find_devices(rpc_servers: Sequence[str] = (), strict: bool = True) -> dict[Device, int]:
    """Each device with llama.cpp's pointer to it, the CPU first.

    An RPC server that cannot be used is an error if `strict`, and otherwise left out.
    """
    runtime.start()
    pointers = [
        pointer
        for name, registry in _registries().items()
        if name != "RPC"
        for pointer in _devices_of(registry)
    ]
    for address in rpc_servers if strict or "RPC" in _registries() else ():
        registry = rpc("add_server", c_void_p, c_char_p)(address.encode())
        if registry:
            pointers += _devices_of(registry)
        elif strict:
            raise UnavailableError(
                f"The RPC server {address} does not answer. Start it, or remove it in Settings."
            )

    found: dict[Device, int] = {}
    cards: set[bytes] = set()
    for pointer in pointers:
        about = _Properties()
        ggml("backend_dev_get_props", None, c_void_p, POINTER(_Properties))(pointer, about)
        names = about.name.decode(), about.description.decode(errors="replace").strip()
        if about.type == _CPU:
            # llama.cpp reports all of the CPU's memory as free.
            memory = psutil.virtual_memory()
            found = {Device(*names, "cpu", memory.available, memory.total): pointer, **found}
        elif about.type in (_GPU, _INTEGRATED) and about.id not in cards:
            # One card can show under both CUDA and Vulkan.
            cards |= {about.id} - {None}
            kind: Any = "gpu" if about.type == _GPU else "integrated"
            # Metal calls Apple's chips discrete GPUs, though they use the system's memory.
            unified = names[0].startswith("MTL") and names[1].startswith("Apple")
            found[Device(*names, kind, about.free, about.total, unified)] = pointer
    return found


def rpc(name: str, result: Any, *arguments: Any) -> Any:
    """Bind the function `ggml_backend_rpc_<name>`, given its result and argument types."""
    runtime.start()
    registry = _registries().get("RPC")
    if not registry:
        raise UnavailableError(
            "This build of the engine has no RPC. Remove the RPC servers in Settings, or install "
            "llama-cpp-python again with CMAKE_ARGS=-DGGML_RPC=ON."
        )
    return runtime.backend_function(registry, f"backend_rpc_{name}", result, *arguments)


def describe_build() -> Build:
    runtime.start()
    files = " ".join(path.name for path in runtime.LIBRARIES.iterdir())
    mapped: list[Any] = getattr(psutil.Process(), "memory_maps", list)()
    variant = re.search(r"ggml-cpu-(\w+)", " ".join(part.path for part in mapped))
    return Build(
        version=runtime.VERSION,
        backends=tuple(_registries()),
        shipped=tuple(sorted(set(re.findall(r"ggml-(?!base)([a-z]+)", files)))),
        cpu_variant=variant[1] if variant else "native",
        features=llama_cpp.llama_print_system_info().decode().strip(" |"),
    )


def _registries() -> dict[str, int]:
    get = ggml("backend_reg_get", c_void_p, c_size_t)
    name = ggml("backend_reg_name", c_char_p, c_void_p)
    count = ggml("backend_reg_count", c_size_t)()
    return {name(registry).decode(): registry for registry in map(get, range(count))}


def _devices_of(registry: int) -> list[int]:
    get = ggml("backend_reg_dev_get", c_void_p, c_void_p, c_size_t)
    count = ggml("backend_reg_dev_count", c_size_t, c_void_p)(registry)
    return [get(registry, index) for index in range(count)]
