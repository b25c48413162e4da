"""The engine's libraries, each once, where the Python package looks for them."""

from importlib import metadata
from pathlib import Path

from inglenook_build import contents

folder = Path(str(metadata.distribution("llama-cpp-python").locate_file("llama_cpp/lib")))
names = contents.engine_libraries(path.name for path in folder.iterdir())
binaries = [(str(folder / name), "llama_cpp/lib") for name in names]
