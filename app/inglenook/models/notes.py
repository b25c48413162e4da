"""Passes on each of a model's warnings once. A growth of its context can add one at any time."""

from collections.abc import Callable, Iterable

from inglenook.models.loaded import LoadedModel


class NoteTeller:
    """A listener for `LoadedModels.status`. `tell` is given a model's name and a note."""

    def __init__(self, tell: Callable[[str, str], object], at_load: bool = True) -> None:
        """With `at_load` off, the notes that a model has when it loads are passed over."""
        self._tell, self._at_load = tell, at_load
        self._seen: dict[str, tuple[str, ...]] = {}

    def __call__(self, models: Iterable[LoadedModel]) -> None:
        before = self._seen
        self._seen = {each.name: each.state.info.notes for each in models if each.state.info}
        for name, notes in self._seen.items():
            told = before.get(name, () if self._at_load else notes)
            for note in notes:
                if note not in told:
                    self._tell(name, note)
