"""The models that the server offers: the library's, by name. Never a path, nor a remote model."""

import time

from inglenook.models.headers import ModelKind
from inglenook.models.library import Library, LibraryModel, MissingModelError, titled
from inglenook.models.loaded import LoadedModels
from inglenook.server.completion_responses import Json
from inglenook.server.errors import ApiError
from inglenook.settings import SettingsFile


class ServedModels:
    def __init__(
        self,
        settings: SettingsFile,
        library: Library,
        models: LoadedModels,
        first: str | None = None,
    ) -> None:
        self.models = models
        self._settings, self._library, self._first = settings, library, first
        self._since = int(time.time())

    async def named(self, wanted: str | None, kind: ModelKind | None = "chat") -> str:
        """Resolve `wanted` to a model's exact name. With no name, use the first model listed."""
        if not (found := self._matching(wanted, kind)):
            await self._library.scan()
            found = self._matching(wanted, kind) or self._titled(wanted, kind)
        if found:
            return found[0].name
        what = f"{kind} model" if kind else "model"
        raise ApiError(
            f"No {what} is called {wanted[:200]!r}. /v1/models lists them."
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
            if (model.can_chat or model.can_embed)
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
