"""The sandbox's worker. It is a program, so pip puts it among the scripts, outside any package."""

from importlib import metadata

files = metadata.distribution("pydantic-monty-runtime").files
(worker,) = (file.locate() for file in files if file.name in ("monty", "monty.exe"))
binaries = [(str(worker.resolve()), ".")]
