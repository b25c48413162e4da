"""Images in a request: read from base64, never fetched, and prepared for the model."""

import base64

from msgspec.structs import replace

from inglenook.images.prepare import ImagePreparer
from inglenook.models.library_model import LibraryModel
from inglenook.server.core.errors import ApiError, unsupported
from inglenook.server.core.job import Job
from inglenook_engine.errors import InglenookError


def from_data_url(url: str | None, param: str) -> bytes:
    head, _, data = (url or "").strip().partition(",")
    if not (head[:5].lower() == "data:" and head[-7:].lower() == ";base64"):
        raise not_inline(param, "as a data URL: data:image/png;base64,...")
    return from_base64(data, param)


def from_base64(data: str, param: str) -> bytes:
    """Line breaks, missing padding and the URL-safe alphabet are all taken."""
    letters = "".join(data.split()).rstrip("=")
    try:
        return base64.b64decode(letters + "=" * (-len(letters) % 4), b"-_", validate=True)
    except ValueError:
        raise ApiError("An image's data is not base64. Encode its file.", param=param) from None


def not_inline(param: str, how: str) -> ApiError:
    remedy = f"This server fetches nothing. Send the image itself, {how}"
    return unsupported("An image that is not in the request", param, remedy)


async def with_prepared_images(job: Job, model: LibraryModel, preparer: ImagePreparer) -> Job:
    """The job with each image upright, opaque and scaled for the model."""
    turns = job.prompts[0][0].messages  # A job with messages has one prompt.
    files = [image.content for turn in turns for image in turn.images]
    if not files:
        return job
    if not model.vision:
        remedy = "Choose a model that can, get its projector on the Models page, or send text."
        raise ApiError(f"{model.name} cannot see images. {remedy}", 400, "unsupported", "model")
    named = [(content, f"Image {number}") for number, content in enumerate(files, 1)]
    try:
        ready = iter(await preparer.prepare(named, model.vision))
    except InglenookError as error:
        raise ApiError(str(error), 400, "invalid_image") from None
    turns = tuple(
        replace(turn, images=tuple(replace(image, content=next(ready)) for image in turn.images))
        for turn in turns
    )
    return replace(job, prompts=[[replace(request, messages=turns) for request in job.prompts[0]]])
