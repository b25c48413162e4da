"""The images of all chats: storing them, reading them back, and scaling them for a model."""

from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from inglenook.chats.prompt.images import Sight
from inglenook.chats.store import images
from inglenook.images.records import ImageData
from inglenook.images.scaling import ScaledImages
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import ModelInfo

if TYPE_CHECKING:
    from inglenook.chats.workspace import Workspace


class ChatImages:
    def __init__(self, workspace: "Workspace") -> None:
        self.scaled = ScaledImages(self.read)
        self._workspace = workspace
        self._unsaved = WeakValueDictionary[str, ImageData]()
        """Each is kept alive by its queued write, so it can be shown while the disk is full."""

    def keep(self, chat: str, image: ImageData) -> None:
        image = self._unsaved.setdefault(image.id, image)
        self._workspace.put((chat, "image", image.id), lambda db: images.save(db, chat, [image]))

    def drop(self, chat: str, image: str) -> None:
        self._workspace.put((chat, "image", image), partial(images.drop, chat=chat, image=image))

    async def read(self, image: str, part: images.Part = "content") -> bytes:
        if unsaved := self._unsaved.get(image):
            return unsaved.content if part == "content" else unsaved.thumbnail
        if content := await self._workspace.store.read(lambda db: images.read(db, image, part)):
            return content
        raise InglenookError("An image is no longer in this chat. Attach it again.")

    async def whole(self, image: str) -> ImageData:
        return ImageData(image, await self.read(image), await self.read(image, "thumbnail"))

    def can_see(self, model: str | None) -> bool:
        """What is known now. Until a remote model's server says otherwise, it is taken to see."""
        models = self._workspace.models
        connector, own = models.ready(model or ""), models.library.named(model or "")
        info = connector.status.model.value.info if connector else None
        if not own:
            return info.sees_images if info else True
        if info and not models.is_outdated(own):
            return info.sees_images
        return own.sees_images

    def sight(self, model: str | None, info: ModelInfo | None = None) -> Sight:
        """Without the loaded model's `info`, it serves only to estimate, and reads no image."""
        own = self._workspace.models.library.named(model or "")
        projector = own.vision if own else None
        if info is None:
            return Sight(self.can_see(model), projector)
        return Sight(info.sees_images, projector, self.scaled.load)
