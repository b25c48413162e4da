import pytest
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from inglenook.images.decoding import decode
from inglenook.images.prepare import ImagePreparer
from inglenook.images.signatures import format_of
from inglenook_engine.errors import InglenookError
from tests.support.image_files import HEIC, opened, phone_photo, plain, png_claiming, saved

KINDS = ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF"]


def colour(content, at=(0, 0)):
    return pytest.approx(opened(decode(content, "it").content).getpixel(at), abs=12)


@pytest.mark.parametrize("kind", KINDS)
def test_each_format_is_read_and_refused_by_name_when_cut_short(kind):
    assert colour(plain(kind=kind)) == (255, 0, 0)
    whole = saved(Image.effect_noise((200, 200), 60).convert("RGB"), kind)
    with pytest.raises(InglenookError, match=r"^cut is damaged"):
        decode(whole[: len(whole) // 2], "cut")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_photo_is_turned_upright_and_loses_its_location(kind):
    photo = phone_photo(kind)
    decoded = decode(photo, "photo")
    assert (decoded.width, decoded.height) == (40, 80)
    assert colour(photo, (20, 5)) == (255, 0, 0)
    assert colour(photo, (20, 75)) == (0, 0, 255)
    assert b"Home address" in photo or kind == "TIFF"
    assert b"Home address" not in decoded.content
    assert not opened(decoded.content).getexif()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (saved(Image.new("RGBA", (8, 8), (0, 0, 0, 0))), 255),
        (saved(Image.new("LA", (8, 8), (0, 128))), 127),
        (saved(Image.new("P", (8, 8), 0), "GIF", transparency=0), 255),
        (saved(Image.new("I;16", (8, 8), 32768)), 128),
        (saved(Image.new("F", (8, 8), 0.5), "TIFF"), 128),
        (saved(Image.new("CMYK", (8, 8), (0, 0, 0, 255)), "JPEG"), 0),
        (saved(Image.new("1", (8, 8), 1), "TIFF", compression="group4"), 255),
    ],
    ids=range(7),
)
def test_transparency_goes_on_white_and_every_depth_keeps_its_brightness(content, expected):
    assert colour(content) == (expected,) * 3


@pytest.mark.parametrize(("mode", "kind"), [("I;16", "PNG"), ("I;16B", "TIFF")])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_grey_that_uses_only_some_of_its_16_bits_is_not_dark(mode, kind, bits):
    image = Image.new(mode, (8, 8), 2**bits // 4)
    image.putpixel((7, 7), 2**bits * 9 // 10)
    assert colour(saved(image, kind)) == (64,) * 3


@pytest.mark.parametrize(
    ("dpi", "height"),
    [((204, 98), 204), ((300, 300), 98), ((204, 1), 98), ((IFDRational(0, 0),) * 2, 98)],
)
def test_a_fax_is_not_squashed(dpi, height):
    decoded = decode(saved(Image.new("1", (204, 98)), "TIFF", dpi=dpi), "fax")
    assert (decoded.width, decoded.height) == (204, height)


def test_a_large_image_is_scaled_whole():
    image = Image.new("RGB", (3001, 2003), "blue")
    image.paste("red", (0, 1500, 3001, 2003))
    small = opened(decode(saved(image, "BMP"), "it", lambda w, h: (w // 10, h // 10)).content)
    assert small.size == (300, 200)
    assert [small.getpixel((299, y)) for y in (0, 140, 199)] == [(0, 0, 255)] * 2 + [(255, 0, 0)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (png_claiming(20_000, 10_001), "20,000 × 10,001 pixels, which is over the limit of 200"),
        (png_claiming(1, 150_000_000), "limit of 1 GB"),
        (HEIC, "in the HEIC format, which cannot be read. Save or export it as JPEG"),
        (b"", "not an image"),
    ],
    ids=range(4),
)
def test_what_cannot_be_used_is_refused_with_the_cause(content, cause):
    with pytest.raises(InglenookError, match=f"^it is .*{cause}"):
        decode(content, "it")


@pytest.mark.parametrize("text", [b"BMW sales rose by a tenth in May", b"GIF89a is a format"])
def test_text_that_starts_like_an_image_is_not_one(text):
    assert format_of(text) is None


async def test_an_image_that_is_sent_again_is_not_decoded_again():
    preparer, large = ImagePreparer(), (plain(size=(4096, 100)), "Image 1")
    [first] = await preparer.prepare([large])
    assert opened(first).size == (2048, 50)
    assert (await preparer.prepare([large]))[0] is first
    with pytest.raises(InglenookError, match="Image 2 is not an image"):
        await preparer.prepare([large, (b"text", "Image 2")])
