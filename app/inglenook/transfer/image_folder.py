"""The folder beside an export that holds the images which the export only names."""

from inglenook.images.records import ImageData
from inglenook.images.signatures import suffix

IMAGE_FOLDER = "inglenook-images"


def image_path(image: ImageData) -> str:
    return f"{IMAGE_FOLDER}/{image.id}{suffix(image.content)}"
