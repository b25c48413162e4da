"""A DOCX gives the model what its page shows, and counts what it cannot give."""

import tracemalloc
import zipfile
from pathlib import Path

import docx
import pytest

from inglenook.documents.formats import read_file
from inglenook.documents.prompt_text import covered_whole, summary
from inglenook_engine.errors import InglenookError

SPACES = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("w", "m", "r", "a", "wp", "mc", "v"))
UP, DOWN = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'
PICTURE = '<w:drawing><wp:inline><wp:docPr descr="A cat"/><a:blip/></wp:inline></w:drawing>'


def write(path, body, **parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in ({"document": f"<w:body>{body}</w:body>"} | parts).items():
            member = "_rels/document.xml.rels" if name == "relations" else f"{name}.xml"
            archive.writestr(f"word/{member}", f"<w:root {SPACES}>{xml}</w:root>")
    return path


def opened(path):
    return read_file(path, path.name, lambda _: None)


@pytest.fixture
def read(tmp_path):
    return lambda body, **parts: opened(write(tmp_path / "a.docx", body, **parts))


def r(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def p(*runs, style=""):
    return f"<w:p><w:pPr>{style}</w:pPr>{''.join(runs)}</w:p>"


def m(tag, options="", **operands):
    inner = "".join(
        f"<m:{name}>{value if '<' in value else f'<m:r><m:t>{value}</m:t></m:r>'}</m:{name}>"
        for name, value in operands.items()
    )
    return f"<m:{tag}><m:{tag}Pr>{options}</m:{tag}Pr>{inner}</m:{tag}>"


def field(code, result="", data=""):
    stage = '<w:r><w:fldChar w:fldCharType="{}">{}</w:fldChar></w:r>'.format
    code = f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    shown = result and stage("separate", "") + r(result)
    return stage("begin", f"<w:ffData>{data}</w:ffData>") + code + shown + stage("end", "")


def test_a_fraction_and_a_power_keep_their_values():
    path = Path(__file__).with_name("samples") / "fraction.docx"
    assert opened(path).text == "Add 1/2 cup of milk.\n\nAbout 10^6 cells."


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (r("10") + r("-", UP) + r("1", UP) + r("2", UP), "10^-12"),
        (r("H") + r("2", DOWN) + r("O"), "H_2O"),
        (r("2") + r("n+1", UP), "2^(n+1)"),
        (r("2") + r("3", UP) + r("4"), "2^(3)4"),
        (r("10") + r("3", '<w:position w:val="6"/>'), "10^3"),
        (r("the 1") + r("st ", UP) + r("Acme") + r("®", UP), "the 1st Acme®"),
        (r("2") + r("1", UP) + r("/") + r("4", DOWN), "2 1/4"),
        (r("1") + m("f", num="1", den="2"), "1 1/2"),
        (m("f", num="a+b", den="2c"), "(a+b)/(2c)"),
        (m("f", num=m("f", num="1", den="2"), den="3"), "(1/2)/3"),
        (m("sSup", e=m("f", num="1", den="2"), sup="3"), "(1/2)^3"),
        (m("sSup", e="e", sup=m("sSup", e="x", sup="2")), "e^(x^2)"),
        (m("sSup", e=m("d", e="a+b"), sup="2"), "(a+b)^2"),
        (m("rad", deg="", e="x+1") + m("rad", deg="3", e="8"), "√(x+1) root(3, 8)"),
        (m("nary", '<m:chr m:val="∑"/>', sub="i=1", sup="n", e="i"), "∑_(i=1)^n i"),
        (m("m", mr="<m:e>" + r("1") + "</m:e><m:e>" + r("2") + "</m:e>"), "[1, 2]"),
        (r("Add ") + field(r"EQ \f(1,2)"), r"Add {EQ \f(1,2)}"),
        (r("5 ") + r("m", '<w:rFonts w:ascii="Symbol"/>') + r("g"), "5 μg"),
        (r("x") + '<w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>' + r("3"), "x≥3"),
        (r("Done") + '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "Done☑"),
        (r("Pay ") + r("90", "<w:strike/>") + r("80", '<w:strike w:val="0"/>'), "Pay ~~90~~80"),
        (r("Seen") + r("unseen", "<w:vanish/>"), "Seen"),
        (r("10") + r("6", f"<w:rPrChange><w:rPr>{UP}</w:rPr></w:rPrChange>"), "106"),
        (r("No") + m("f", "<w:del/>", num="<w:del/>", den="<w:del/>"), "No"),
        (r("On ") + field("DATE", "1 May"), "On 1 May"),
        (field("FORMCHECKBOX", data="<w:checkBox><w:checked/></w:checkBox>") + r("Yes"), "☒Yes"),
        (
            r("Size ")
            + field(
                "FORMDROPDOWN",
                data='<w:result w:val="1"/><w:listEntry w:val="S"/><w:listEntry w:val="M"/>',
            ),
            "Size M",
        ),
        (
            f"<w:ruby><w:rt>{r('かん')}</w:rt><w:rubyBase>{r('漢')}</w:rubyBase></w:ruby>",
            "漢(かん)",
        ),
        (
            f"<mc:AlternateContent><mc:Choice><w:txbxContent>{p(r('Box'))}</w:txbxContent>"
            f"</mc:Choice><mc:Fallback>{p(r('Box'))}</mc:Fallback></mc:AlternateContent>{r('Body')}",
            "Box\nBody",
        ),
    ],
    ids=lambda value: "" if "<" in value else value,
)
def test_a_paragraph_reads_as_it_is_shown(read, runs, text):
    document = read(p(runs))
    assert (document.text, document.attachment.unread) == (text, ())


def test_a_field_that_is_never_closed_hides_nothing_after_its_paragraph(read):
    assert read(p('<w:r><w:fldChar w:fldCharType="begin"/></w:r>') + p(r("Rest"))).text == "Rest"


def test_a_style_may_raise_text_through_the_style_that_it_is_based_on(read):
    styles = (
        f'<w:style w:styleId="Up"><w:rPr>{UP}</w:rPr></w:style>'
        '<w:style w:styleId="Power"><w:basedOn w:val="Up"/></w:style>'
    )
    assert read(p(r("10"), r("6", '<w:rStyle w:val="Power"/>')), styles=styles).text == "10^6"


def test_lists_are_numbered_by_level_and_restart_where_word_restarts_them(read):
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="{start}"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for at, (start, form, text) in enumerate(
            [(4, "upperRoman", "Article %1"), (1, "lowerLetter", "%1(%2)"), (1, "bullet", "o")]
        )
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="7">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num>'
        '<w:num w:numId="2"><w:abstractNumId w:val="7"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>'
    )
    item = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr>'.format
    deleted = p(f"<w:del>{r('gone')}</w:del>", style=item(0, 1) + "<w:rPr><w:del/></w:rPr>")
    places = [(0, 1), (1, 1), (1, 1), (2, 1), (0, 1), (1, 1), (0, 2), (0, 2), (0, 0)]
    body = deleted + "".join(p(r("x"), style=item(*place)) for place in places)
    assert read(body, numbering=numbering).text.split("\n") == [
        *("Article IV x", "  IV(a) x", "  IV(b) x", "    - x", "Article V x", "  V(a) x"),
        *("Article I x", "Article II x", "x"),
    ]


def test_a_list_that_its_style_numbers_has_its_numbers(tmp_path):
    written = docx.Document()
    for text, style in (("Mix", "List Number"), ("Bake", "List Number"), ("Hot", "List Bullet")):
        written.add_paragraph(text, style)
    written.save(tmp_path / "a.docx")
    assert opened(tmp_path / "a.docx").text == "1. Mix\n2. Bake\n- Hot"


def test_notes_comments_links_headers_and_diagrams_are_read_and_tied_to_their_place(read):
    document = read(
        p(
            r("Rent is 900"),
            f'<w:r><w:rPr>{UP}</w:rPr><w:footnoteReference w:id="5"/></w:r>',
            '<w:r><w:commentReference w:id="0"/></w:r>',
            f'<w:hyperlink r:id="link">{r(" terms")}</w:hyperlink>',
        )
        + p('<a:relIds r:dm="art"/>'),
        relations='<R Id="link" Target="https://example.org/t"/><R Id="art" Target="art.xml"/>',
        art="<a:p><a:t>Plan</a:t></a:p><a:p><a:t>Build</a:t></a:p>",
        footnotes='<w:footnote w:type="separator" w:id="0"/>'
        f'<w:footnote w:id="5">{p(r("Without heating."))}</w:footnote>',
        comments=f'<w:comment w:id="0" w:author="Landlord">{p(r("Too low"))}</w:comment>',
        header1=p(r("Draft")),
        header2=p(r("Draft")),
        footer1=p(r("Ref 7")),
    )
    assert document.text.split("\n\n") == [
        "[Header] Draft",
        "Rent is 900[^1][Comment 1] terms (https://example.org/t)",
        "[Diagram: Plan; Build]",
        "[^1]: Without heating.",
        "[Comment 1] by Landlord: Too low",
        "[Footer] Ref 7",
    ]


def test_a_merged_cell_keeps_the_columns_and_a_deleted_row_is_gone(read):
    wide = f'<w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>{p(r("Total"))}</w:tc>'
    cell = f"<w:tc>{p(r('9'))}</w:tc>"
    rows = f"<w:tr><w:trPr><w:del/></w:trPr>{cell}</w:tr><w:tr>{wide}{cell}</w:tr>"
    assert read(f"<w:tbl>{rows}</w:tbl>").text == "| Total |  | 9 |"


def test_what_is_not_text_is_marked_counted_and_not_called_read_whole(read):
    equation = "<w:object><v:imagedata/><v:OLEObject/></w:object>"
    symbol = '<w:sym w:font="Unheard Of" w:char="F041"/>'
    document = read(p(r("See "), PICTURE, "<a:chart/>", equation, symbol))
    assert document.text == (
        "See [Picture not read: A cat][Chart not read][Embedded content not read]\ufffd"
    )
    assert summary(covered_whole([document])) == (
        "Read the text of the file. "
        "Could not be read: pictures (1), charts (1), embedded content (1), characters (1)."
    )
    with pytest.raises(InglenookError, match="only pictures"):
        read(p(PICTURE))


def test_memory_follows_the_text_and_not_the_xml(tmp_path):
    cell = f"<w:tc>{p(r('word', '<w:b/><w:i/>' * 20))}</w:tc>"
    table = f"<w:tbl>{f'<w:tr>{cell * 10}</w:tr>' * 600}</w:tbl>"
    path = write(tmp_path / "a.docx", table)
    tracemalloc.start()
    try:
        words = opened(path).text.count("word")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert words == 6000
    assert peak < len(table)
