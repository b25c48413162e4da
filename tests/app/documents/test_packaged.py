"""Workbooks, slides, ODT and EPUB. Other libraries wrote the samples, from the values here."""

import zipfile
from pathlib import Path

import pytest

from inglenook.documents.formats import read_file
from inglenook.documents.sheets import sheet_heading
from inglenook_engine.errors import InglenookError

SAMPLES = Path(__file__).parent / "samples"
SHEET = "xl/worksheets/sheet1.xml"
TEXTS = {
    "orders.xls": '[Sheet: Orders]\nItem,Qty,Price,Due,Paid\n"Tea, green",3,2.5,2024-02-01,TRUE\n'
    "Café,1200,0.3,2024-03-04 09:30:00,FALSE\nMilk,7,1234.56,2024-12-25,TRUE\n\n"
    "[Sheet: Staff]\nName,Room\nAda,12",
    "sums.xlsx": "[Sheet: Sums]\nRate,Zip,Sum,Bad,Hours\n15.5%,00501,3,#DIV/0!,36:00:00\n"
    "[Text box] Draft only\n[Comment on D4] Check this\n[Picture not read: A logo]\n"
    "[Chart not read]\n\n[Sheet: Old (hidden)]\nx\n\n[Sheet: Plot]\n[Chart not read]\n\n"
    "[Sheet: Empty]",
    "kinds.ods": "[Sheet: S]\na,2024-02-01,15%,36:30:00,09:30:00,3.5",
    "deck.pptx": "Plan\n\nGrow\nHire\n\n[Notes] Mention the budget\fNumbers\n\n| Year |  |\n"
    "|  | 9 |\n\n[Picture not read: p.png]\n\n[Chart not read]",
    "lease.odt": "Lease\n\nRent is 950[^1]\n\n- one\n\n[Picture not read]\n\n[^1]: Euros",
    "herons.epub": "Herons\n\nHerons\n\n1. One\n\nOne\n\nGrey é",
}


@pytest.fixture
def edited(tmp_path):
    def read(sample, part, old, new):
        with zipfile.ZipFile(SAMPLES / sample) as source:
            parts = {name: source.read(name) for name in source.namelist()}
        assert old.encode() in parts.setdefault(part, b"")
        parts[part] = parts[part].replace(old.encode(), new.encode(), 1)
        with zipfile.ZipFile(tmp_path / "no suffix", "w") as copy:
            for name, content in parts.items():
                copy.writestr(name, content)
        return read_file(tmp_path / "no suffix", sample, lambda _: None)

    return read


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_gives_its_text_and_counts_each_part_that_is_not_read(name):
    document = read_file(SAMPLES / name, name, lambda _: None)
    assert document.text == TEXTS[name]
    assert sum(count for _, count in document.attachment.unread) == TEXTS[name].count("not read")


def test_a_formula_that_was_never_calculated_is_marked_and_counted(edited):
    document = edited("sums.xlsx", SHEET, "</f><v>3</v>", "</f>")
    assert "00501,[Formula without a value],#DIV/0!" in document.text
    assert ("formulas without a value", 1) in document.attachment.unread


def test_an_odt_accepts_changes_and_keeps_its_tables_and_comments(edited):
    added = (
        "<text:tracked-changes><text:p>Gone</text:p></text:tracked-changes><text:table>"
        "<text:table-row><text:table-cell><text:p>a<text:s/>b<office:annotation><text:p>Why?"
        "</text:p></office:annotation></text:p></text:table-cell></text:table-row></text:table>"
    )
    text = edited("lease.odt", "content.xml", "<text:h", f"{added}<text:h").text
    assert text.startswith("| a b[Comment 1] |\n\nLease")
    assert "[Comment 1]: Why?" in text


def test_a_passage_is_headed_by_its_sheet_and_columns_and_not_by_a_title():
    text = "[Sheet: A]\nx\n\n[Sheet: B]\nStock list\nItem,Qty\nnut,1\nbolt,2"
    assert sheet_heading(text, text.index("bolt")) == "[Sheet: B]\nItem,Qty\n"


LOCK = '<a><CipherReference URI="EPUB/c%201.xhtml"/></a>'
REPEAT = '<table:table-row table:number-rows-repeated="999999999"'


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("sums.xlsx", SHEET, 'r="F4"', 'r="XFD1048576"'), "“Sums”, that spans more than"),
        (("kinds.ods", "content.xml", "<table:table-row", REPEAT), "spans more than"),
        (("sums.xlsx", SHEET, "</row>", ""), "is damaged"),
        (("herons.epub", "META-INF/encryption.xml", "", LOCK), "DRM"),
        (("lease.odt", "META-INF/manifest.xml", "/>", "/><encryption-data/>"), "is encrypted"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(edited, edit, cause):
    with pytest.raises(InglenookError, match=cause):
        edited(*edit)


def test_a_slide_keeps_its_list_numbers_and_powers(edited):
    counted = '<a:pPr><a:buAutoNum type="alphaLcPeriod" startAt="2"/></a:pPr>'
    power = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>'
    old, new = "<a:r><a:t>Grow</a:t></a:r>", counted + power
    assert edited("deck.pptx", "ppt/slides/slide1.xml", old, new).text.startswith("Plan\n\nb. 10^6")


def test_an_odt_numbers_its_lists_by_their_style(edited):
    style = (
        '<office:automatic-styles><text:list-style style:name="L" xmlns:style="s">'
        '<text:list-level-style-number text:level="1" style:num-format="i" style:num-suffix=")"/>'
        "</text:list-style></office:automatic-styles><office:body><office:text>"
    )
    item = "<text:list-item><text:p>Rent</text:p></text:list-item>"
    new = f'{style}<text:list text:style-name="L">{item * 2}</text:list>'
    text = edited("lease.odt", "content.xml", "<office:body><office:text>", new).text
    assert text.startswith("i) Rent\nii) Rent\n\nLease")


def test_an_ods_gives_its_errors_and_comments(edited):
    cell = (
        '<table:table-cell office:value-type="string" office:string-value="" xmlns:c="c" '
        'c:value-type="error"><office:annotation><text:p>Why?</text:p></office:annotation>'
        "<text:p>#N/A</text:p></table:table-cell></table:table-row>"
    )
    text = edited("kinds.ods", "content.xml", "</table:table-row>", cell).text
    assert text.endswith("3.5,#N/A\n[Comment on G1] Why?")


def test_one_long_string_in_many_cells_counts_against_the_limit(edited):
    cell = f'<table:table-cell office:value-type="string"><text:p>{"a" * 1000}</text:p>'
    row = f'<table:table-row table:number-rows-repeated="999999">{cell}</table:table-cell>'
    with pytest.raises(InglenookError, match="limit of 200 MB"):
        edited("kinds.ods", "content.xml", "<table:table-row>", row)
