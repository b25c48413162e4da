"""Making a GGUF file smaller with llama.cpp's quantiser."""

import ctypes
from pathlib import Path

import llama_cpp

from inglenook_engine.errors import InglenookError
from inglenook_engine.llama import runtime

_WORKING_BYTES = 256 * 2**20  # the default is 8 GiB


def quantise(source: Path, out: Path, file_type: int, name: str) -> None:
    """`file_type` is a key of FILE_TYPES, and `name` is what an error calls the model."""
    runtime.start()
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = file_type
    params.max_buf_size = _WORKING_BYTES
    if llama_cpp.llama_model_quantize(bytes(source), bytes(out), ctypes.pointer(params)):
        raise InglenookError(
            f"{name} could not be quantised: {runtime.last_error()}. "
            "Check the free space, or choose Q8_0."
        )
