"""Makes a `LibraryModel` of a file, from its header and its projector's."""

from pathlib import Path

from msgspec.structs import replace

from inglenook.models import naming, projectors
from inglenook.models.headers import (
    HeaderResult,
    Headers,
    kind_of,
    only_ollama_loads,
)
from inglenook.models.library_model import LibraryModel
from inglenook.models.sources import OLLAMA, OURS, FoundFile
from inglenook.settings import SettingsFile

_FEW = 2
"""Up to this many headers are parsed on a thread, which is quicker than starting a helper."""


class ModelDescriber:
    """All methods but `from_header` read files, so call them on a thread."""

    def __init__(self, headers: Headers, settings: SettingsFile) -> None:
        self._headers, self._settings = headers, settings

    def describe_quickly(
        self, files: dict[Path, FoundFile]
    ) -> tuple[list[LibraryModel], list[Path]]:
        """The models that need little or no parsing, and the paths of the rest."""
        readings = {path: self._headers.read_if_quick(path) for path in files}
        unread = [path for path, reading in readings.items() if not reading]
        if len(unread) <= _FEW:
            readings |= {path: self._headers.read(path) for path in unread}
            unread = []
        return [
            self.from_header(files[path], read) for path, read in readings.items() if read
        ], unread

    def describe(self, file: FoundFile) -> LibraryModel:
        return self.from_header(file, self._headers.read(file.path))

    def from_header(self, file: FoundFile, reading: HeaderResult) -> LibraryModel:
        model = _model(file, reading)
        if not (model.can_chat and (header := reading.header)):
            return model
        limit = model.load_options(self._settings.value).image_tokens
        path, vision = projectors.first_that_suits(
            header, file.projectors, self._headers.readings, limit
        )
        usual = projectors.usually_sees(header)
        return replace(model, projector=path, vision=vision, usually_sees=usual)

    def with_projectors(self, files: list[FoundFile]) -> list[FoundFile]:
        overrides = self._settings.value.models.items()
        chosen = {name: own.load.projector for name, own in overrides if own.load.projector}
        files = projectors.with_projectors(files, chosen)
        for path in {path for file in files for path in file.projectors}:
            self._headers.read(path)
        return files


def _model(file: FoundFile, reading: HeaderResult) -> LibraryModel:
    header, problem = reading.header, reading.problem
    if header and file.source == OLLAMA and (cause := only_ollama_loads(header)):
        problem = (
            f"Only Ollama can load its copy of {file.name}: {cause}. "
            "Download the same model from Hugging Face."
        )
    return LibraryModel(
        name=file.name,
        title=naming.title(file.name, header.metadata.get("general.name") if header else None),
        quantisation=naming.quantisation_in(file.name) or (header.quantisation if header else ""),
        path=file.path,
        size=reading.size,
        context=header.count("context_length") if header else 0,
        source=file.source,
        kind=kind_of(header) if header else "chat",
        problem=problem,
        ours=file.source == OURS,
        repo=file.repo,
        can_think=reading.can_think,
        efforts=reading.efforts,
        uses_tools=reading.native_tools,
    )
