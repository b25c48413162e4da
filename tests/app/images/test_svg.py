import io

import pytest
from PIL import Image
from resvg_py import svg_to_bytes

from inglenook.images.svg import Canvas, draw
from inglenook_engine.errors import InglenookError

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)
GROUND = '<rect width="100%" height="100%" fill="blue"/>'
WHOLE = 'width="20" height="10" preserveAspectRatio="none"'
FILTERED = '<rect WHOLE filter="url(#f)"/>'


def svg(body, before=""):
    return f'{before}<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 20 10">{body}</svg>'


def opened(png):
    return Image.open(io.BytesIO(png)).convert("RGB")


def picture(source, canvas=None):
    return opened(draw(source, canvas or Canvas(600, 400)).png)


def colours(image):
    return {colour for _, colour in image.getcolors(100_000)}


@pytest.fixture
def red(tmp_path):
    """The stem of a picture, an SVG and a style sheet, each of which would show as red."""
    Image.new("RGB", (4, 4), RED).save(tmp_path / "red.png")
    (tmp_path / "red.svg").write_text(svg('<rect id="r" width="20" height="10" fill="red"/>'))
    (tmp_path / "red.css").write_text("rect { fill: red }")
    return tmp_path / "red"


def test_the_renderer_alone_would_load_a_file(red):
    assert colours(opened(svg_to_bytes(svg(f'<image href="{red}.png" {WHOLE}/>')))) == {RED}


@pytest.mark.parametrize(
    ("body", "before", "left_out"),
    [
        ('<image href="RED.png" WHOLE/>', "", ["images"]),
        ('<g><image xlink:href="RED.svg" WHOLE/></g>', "", ["images"]),
        ('<s:image xmlns:s="http://www.w3.org/2000/svg" href="RED.png" WHOLE/>', "", ["images"]),
        ('<filter id="f"><feImage href="RED.png"/></filter>' + FILTERED, "", ["images"]),
        ('<use href="RED.svg#r"/>', "", ["other files"]),
        ("<style>@import url(RED.css);</style>", "", ["other files"]),
        ("<style>@font-face { font-family: a; src: url('RED.png') }</style>", "", ["other files"]),
        ('<rect WHOLE style="fill: blue; mask: url(RED.svg#r)"/>', "", ["other files"]),
        ("", '<?xml-stylesheet type="text/css" href="RED.css"?>', []),
        ("", '<!DOCTYPE svg SYSTEM "RED.svg">', []),
        ("<script>1</script><foreignObject><p>Hi</p></foreignObject>", "", ["HTML", "scripts"]),
    ],
)
def test_nothing_that_an_svg_names_is_loaded(red, body, before, left_out):
    source = svg(GROUND + body, before).replace("RED", str(red)).replace("WHOLE", WHOLE)
    drawing = draw(source, Canvas(600, 400))
    assert colours(opened(drawing.png)) == {BLUE}
    assert list(drawing.left_out) == left_out


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (svg("&a;", '<!DOCTYPE svg [<!ENTITY a SYSTEM "red.svg">]>'), "declares an entity"),
        (svg("&a;", '<!DOCTYPE svg [<!ENTITY a "aaa">]>'), "declares an entity"),
        ("<svg>\n<g>\n</svg>", "Line 3 is not valid XML: mismatched tag"),
        ("<svg>\n<g>", "ends before </svg>"),
        ("<html/>", "not <svg>"),
        (svg("<g>" * 500 + "</g>" * 500), "nested more than 200 deep"),
        ('<svg width="0" height="0"/>', "invalid size"),
        (svg(""), "draws nothing"),
    ],
    ids=lambda value: value[:20],
)
def test_an_svg_that_cannot_be_drawn_says_why(source, reason):
    with pytest.raises(InglenookError, match=reason):
        picture(source)


def test_what_a_web_page_allows_is_drawn():
    source = """<svg viewBox="0 0 200 100"><style>@import url(a.css); .a { fill: red }</style>
        <defs><rect id="r" class="a" width="50%" height="100%"/></defs><use xlink:href="#r"/>
        <text x="110" y="50">R&D &rarr;</text></svg>"""
    image = picture(source)
    assert (image.getpixel((50, 50)), image.getpixel((150, 90))) == (RED, WHITE)


@pytest.mark.parametrize(
    ("size", "pixels"),
    [
        ('width="100" height="50"', (200, 100)),
        ('viewBox="0 0 24 24"', (150, 150)),
        ('width="900000000" height="300000000"', (600, 200)),
        ('viewBox="0,0,100,1000"', (40, 400)),
    ],
)
def test_a_picture_has_the_screens_pixels_and_fits_its_room(size, pixels):
    canvas = Canvas(600, 400, least_width=150, scale=2)
    assert picture(f"<svg {size}>{GROUND}</svg>", canvas).size == pixels


@pytest.mark.parametrize(("fill", "is_on_white"), [("currentColor", True), ("white", False)])
def test_a_picture_gets_a_ground_on_which_it_shows(fill, is_on_white):
    image = picture(svg(f'<rect width="10" height="10" fill="{fill}"/>'))
    assert (image.getpixel((15, 5)) == WHITE) == is_on_white
    assert abs(image.getpixel((15, 5))[0] - image.getpixel((5, 5))[0]) > 200
