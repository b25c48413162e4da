"""One model of the library, and how to find it by the title that the window shows."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from inglenook.models import naming
from inglenook.models.headers import (
    ModelKind,
)
from inglenook.models.hub import specs
from inglenook.settings import Settings
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import LoadOptions
from inglenook_engine.requests import Effort
from inglenook_engine.weights.projector import Projector


class MissingModelError(InglenookError):
    """No model matches the request. The message is worded for the command line."""


class LibraryModel(Struct, frozen=True):
    name: str
    """Unique in any letter case, and the same from one run to the next."""
    title: str
    quantisation: str
    path: Path
    size: int
    context: int
    """The context length that the model was trained for."""
    source: str
    kind: ModelKind = "chat"
    problem: str | None = None
    ours: bool = False
    repo: str = ""
    can_think: bool = False
    """Whether its chat template lets reasoning be switched on and off."""
    efforts: tuple[Effort, ...] = ()
    """The levels of reasoning effort that its chat template tells apart."""
    uses_tools: bool = False
    """Whether its chat template has a format for tool calls. Other models get a general prompt."""
    projector: Path | None = None
    vision: Projector | None = None
    """What the header of `projector` says."""
    usually_sees: bool = False
    """Whether a projector is likely to be published for it."""

    @property
    def sees_images(self) -> bool:
        return self.vision is not None

    def load_options(self, settings: Settings) -> LoadOptions:
        """The user's overrides, with the model's projector."""
        options = settings.for_model(self.name).load
        return replace(options, projector=str(self.projector)) if self.projector else options

    @property
    def can_chat(self) -> bool:
        return self.kind == "chat" and not self.problem

    @property
    def can_embed(self) -> bool:
        return self.kind == "embedding" and not self.problem

    @property
    def can_run(self) -> bool:
        return self.can_chat or self.can_embed

    def is_from(self, spec: specs.Spec) -> bool:
        """Whether pulling `spec` would only fetch this again."""
        wanted = naming.stem(spec.file.rpartition("/")[2]).upper() or spec.quantisation
        return (
            self.can_run
            and self.repo.casefold() == spec.repo.casefold()
            and wanted in ("", self.quantisation, *naming.labels(self.path.name))
        )


def titled(
    wanted: str, models: Iterable[LibraryModel], kind: ModelKind | None
) -> LibraryModel | None:
    """The one model that the window shows as `wanted`, with or without its quantisation."""
    words = wanted.casefold().split()
    found = [
        model
        for model in models
        if model.can_run and kind in (None, model.kind)
        for shown in (model.title, f"{model.title} {model.quantisation}")
        if shown.casefold().split() == words
    ]
    if (names := sorted({model.name for model in found}))[1:]:
        raise MissingModelError(f"{wanted} is here as {' and '.join(names)}. Name one.")
    return found[0] if found else None
