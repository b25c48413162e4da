"""The models that the server offers: the library's, by name. Never a path, nor a remote model."""

import time
from collections.abc import Callable

from inglenook.images.prepare import ImagePreparer
from inglenook.models.headers import ModelKind
from inglenook.models.library import Library
from inglenook.models.library_model import LibraryModel, MissingModelError, titled
from inglenook.models.loaded import LoadedModels
from inglenook.server.core.errors import ApiError, Json
from inglenook.server.core.recent import RecentRequests
from inglenook.settings import SettingsFile
from inglenook_engine.status import Watched

_FALLBACK_REMEDY = (
    " If your client fixes the name, choose a fallback model in Settings, or with --fallback-model."
)


class ServedModels:
    def __init__(
        self,
        settings: SettingsFile,
        library: Library,
        models: LoadedModels,
        first: str | None = None,
        fallback: Callable[[], str | None] = lambda: None,
        recent: RecentRequests | None = None,
    ) -> None:
        """`fallback` gives the chat model that answers to names which the library lacks."""
        self.models = models
        self.images = ImagePreparer()
        self.recent = recent or Watched(())
        self._fallback = fallback
        self._settings, self._library, self._first = settings, library, first
        self._since = int(time.time())

    async def named(self, wanted: str | None, kind: ModelKind | None = "chat") -> str:
        return (await self.find(wanted, kind)).name

    async def find(self, wanted: str | None, kind: ModelKind | None = "chat") -> LibraryModel:
        """The model that answers to `wanted`. With no name, that is the first one listed."""
        if not (found := self._matching(wanted, kind)):
            await self._library.scan()
            found = self._matching(wanted, kind) or self._titled(wanted, kind)
        fallback = self._fallback() if kind == "chat" and not self._matching(wanted) else None
        if found := found or (self._matching(fallback, kind) if fallback else []):
            return found[0]
        what = f"{kind} model" if kind else "model"
        remedy = _FALLBACK_REMEDY if kind == "chat" else ""
        raise ApiError(
            f"No {what} is called {(fallback or wanted)[:200]!r}. /v1/models lists them.{remedy}"
            if wanted
            else f"There is no {what} yet. Get one with `inglenook models pull`.",
            404,
            "model_not_found",
            "model",
        )

    async def cards(self, wanted: str | None = None) -> list[Json]:
        await self._library.scan()
        models = self._matching(wanted) or self._titled(wanted)
        return [await self._card(model) for model in models]

    def _titled(self, wanted: str | None, kind: ModelKind | None = None) -> list[LibraryModel]:
        try:
            model = wanted and titled(wanted, self._library.models.value, kind)
        except MissingModelError as error:
            raise ApiError(str(error), 404, "model_not_found", "model") from None
        return [model] if model else []

    def _matching(self, wanted: str | None, kind: ModelKind | None = None) -> list[LibraryModel]:
        first = self._first or self._settings.value.last_model
        models = [
            model
            for model in self._library.models.value
            if model.can_run
            and kind in (None, model.kind)
            and (not wanted or model.name.casefold() == wanted.casefold())
        ]
        return sorted(models, key=lambda model: (not model.can_chat, model.name != first))

    async def _card(self, model: LibraryModel) -> Json:
        return {
            "id": model.name,
            "object": "model",
            "created": self._since,
            "owned_by": "inglenook",
            "max_model_len": (await self.models.expected.of(model)).context,
        }
