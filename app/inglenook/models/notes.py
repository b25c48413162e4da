"""Passes on each of a model's warnings once. A growth of its context can add one at any time."""

from collections.abc import Callable, Iterable

from inglenook.models.drafters import DRAFTER_CRASHED
from inglenook.models.loaded import LoadedModel


def drafting_notes(model: LoadedModel) -> tuple[str, ...]:
    """Which draft model or MTP layers a loaded model uses, and why it does not use others."""
    if not (info := model.state.info):
        return ()
    used = [f"Speculative decoding with {info.drafter}."] if info.drafter else []
    return (*used, *info.drafter_notes, *([DRAFTER_CRASHED] if model.drafter_crashed else []))


class NoteTeller:
    """A listener for `LoadedModels.status`. `tell` is given a model's name and a note."""

    def __init__(
        self, tell: Callable[[str, str], object], at_load: bool = True, drafting: bool = False
    ) -> None:
        """With `at_load` off, the notes that a model has when it loads are passed over."""
        self._tell, self._at_load, self._drafting = tell, at_load, drafting
        self._seen: dict[str, tuple[str, ...]] = {}

    def __call__(self, models: Iterable[LoadedModel]) -> None:
        before = self._seen
        self._seen = {
            each.name: (*each.state.info.notes, *(drafting_notes(each) if self._drafting else ()))
            for each in models
            if each.state.info
        }
        for name, notes in self._seen.items():
            told = before.get(name, () if self._at_load else notes)
            for note in notes:
                if note not in told:
                    self._tell(name, note)
