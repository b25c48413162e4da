"""PDFs, web pages and plain text give the values that they show, or say what they could not."""

from pathlib import Path

import pytest

from inglenook.documents.formats import read_file
from inglenook.documents.prompt_text import covered_whole, summary
from inglenook_engine.errors import InglenookError
from tests.support.document_files import drawn_pdf

SAMPLES = Path(__file__).with_name("samples")
LABEL = b"BT /F 12 Tf 50 700 Td (%b) Tj ET "
BESIDE = b"/Rect [200 695 300 715]"
PICTURE = b"q %d 0 0 %d 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID a EI Q "


def opened(path):
    return read_file(path, path.name, lambda _: None)


@pytest.fixture
def page(tmp_path):
    return lambda *parts, **more: opened(drawn_pdf(tmp_path / "a.pdf", *parts, **more))


def test_a_form_has_its_values_beside_their_labels():
    assert opened(SAMPLES / "filled_form.pdf").text == "Monthly rent: 875 euros\nPets allowed: ☒"


@pytest.mark.parametrize(
    ("label", "field", "text"),
    [
        (b"Name:", b"/FT /Tx /V <FEFF0141006F> " + BESIDE, "Name: Ło"),
        (b"Name:", b"/FT /Tx " + BESIDE, "Name:"),
        (b"Part 1", b"/FT /Tx /TU (Town) /V (Ulm) " + BESIDE, "Part 1 [Town: Ulm]"),
        (b"Form", b"/FT /Tx /V (Ulm) /Rect [50 100 90 120]", "Form\n[f: Ulm]"),
        (b"Land:", b"/FT /Ch /Ff 131072 /Opt [[(1) (Peru)]] /V (1) " + BESIDE, "Land: Peru"),
        (b"Smoker", b"/FT /Btn /V /Off /AS /Off /Rect [34 698 46 710]", "☐ Smoker"),
    ],
)
def test_each_kind_of_field_is_read_though_it_was_never_drawn(page, label, field, text):
    assert page(LABEL % label, b"/Subtype /Widget /T (f) " + field).text == text


def test_a_field_is_read_though_a_merge_lost_its_form(page):
    field = b"/Subtype /Widget /T (f) /FT /Tx /V (875) " + BESIDE
    assert page(LABEL % b"Rent:", field, form=None).text == "Rent: 875"


def test_comments_and_marks_are_read_and_ink_is_counted(page):
    document = page(
        LABEL % b"No pets",
        b"/Subtype /StrikeOut /Rect [48 695 120 715]",
        b"/Subtype /FreeText /T (Landlord) /Contents (Cats are fine) " + BESIDE,
        b"/Subtype /Ink " + BESIDE,
    )
    assert document.text == "No pets\n[Struck out: “No pets”]\n[Comment by Landlord: Cats are fine]"
    assert document.attachment.unread == (("drawings", 1),)


@pytest.mark.parametrize(
    ("base", "script", "rise", "text"),
    [
        (b"About 10", b"6", 4, "About 10^6 cells"),
        (b"About 10", b"-12", 5, "About 10^-12 cells"),
        (b"5 m", b"2", 4, "5 m^2 cells"),
        (b"CO", b"2", -2, "CO_2 cells"),
        (b"About 10", b"6", 0, "About 106 cells"),
    ],
)
def test_a_small_number_off_the_line_is_a_power_or_an_index(page, base, script, rise, text):
    content = b"BT /F 12 Tf 50 700 Td (%b) Tj /F 8 Tf %d Ts (%b) Tj /F 12 Tf 0 Ts ( cells) Tj ET"
    assert page(content % (base, rise, script)).text == text


def test_a_figure_and_a_stamped_scan_are_unread_but_a_logo_is_not(page):
    assert page(PICTURE % (40, 40) + LABEL % b"Logo").attachment.unread == ()
    assert page(PICTURE % (300, 300) + LABEL % b"Figure").attachment.unread == (("pictures", 1),)
    assert page(PICTURE % (612, 792) + LABEL % b"Page 1").attachment.scanned_pages == 1


def test_a_font_that_does_not_say_which_letters_it_draws_is_counted(page):
    font = (
        b"<< /Type /Font /Subtype /Type0 /BaseFont /X /Encoding /Identity-H /DescendantFonts "
        b"[<< /Type /Font /Subtype /CIDFontType2 /BaseFont /X >>] >>"
    )
    document = page(b"BT /F 12 Tf 50 700 Td <0035004800510057> Tj ET", font=font)
    assert document.attachment.unread == (("pages in an unknown font", 1),)


def test_a_form_that_only_adobe_reader_shows_is_refused(page):
    with pytest.raises(InglenookError, match="XFA form"):
        page(LABEL % b"Please wait...", form=b"/XFA []", catalog=b"/NeedsRendering true")


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("10<sup>6</sup> of H<sub>2</sub>O", "10^6 of H_2O"),
        ("900<sup><a>[1]</a></sup>", "900[1]"),
        ("Now <del>90</del> 80", "Now ~~90~~ 80"),
        ("<ol start=3><li>a<ol type=i><li><p>b</ol><li>c</ol>", "3. a\n\ni. b\n\n4. c"),
        ("<table><tr><td>a<td><td>c<tr><td colspan=2>d<td>e</table>", "a |  | c\nd |  | e"),
        ("<table><tr><td><p>a</p><td><p>b</p></table>", "a | b"),
        ("1<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "1 (1)/(2)"),
        ("<math><msup><mi>x</mi><mn>2</mn></msup><annotation>x^2</annotation></math>", "x^2"),
        ("Rent <input value=875><input type=checkbox checked>", "Rent 875 ☒"),
        ("See <img alt='A cat'><img alt=''>", "See [Picture not read: A cat]"),
    ],
)
def test_a_web_page_keeps_what_its_layout_means(tmp_path, markup, text):
    (tmp_path / "a.html").write_text(markup)
    assert opened(tmp_path / "a.html").text == text


def test_a_small_csv_from_windows_is_read_and_its_encoding_is_called_a_guess():
    document = opened(SAMPLES / "euro_1252.csv")
    assert document.text == "Artikel;Preis\nKäse;2,10 €\nMüsli;3,50 €"
    assert "The encoding was guessed: Windows-125" in summary(covered_whole([document]))


@pytest.mark.parametrize(
    "text", ["BMI;Größe\n22;180", "MZ,Mozambique", "ID3 tags", "GIF89a is old"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_text_that_starts_like_a_binary_format_is_text(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_text(text, encoding)
    assert opened(tmp_path / "a.csv").text == text


def test_a_real_bitmap_is_still_refused(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"BM" + bytes(52) + b"\xff" * 300)
    with pytest.raises(InglenookError, match="binary"):
        opened(tmp_path / "a.txt")


@pytest.mark.parametrize("nuls", [3, 4096])
def test_a_log_in_which_a_crash_left_nuls_is_text(tmp_path, nuls):
    (tmp_path / "a.log").write_bytes(b"12:00 saving\n" + bytes(nuls) + b"12:05 boot\n")
    assert opened(tmp_path / "a.log").text == "12:00 saving\n12:05 boot"


def test_records_that_are_padded_with_nuls_are_still_refused(tmp_path):
    (tmp_path / "a.dat").write_bytes(b"name\n".ljust(16, b"\0") * 50)
    with pytest.raises(InglenookError, match="binary"):
        opened(tmp_path / "a.dat")


def test_a_log_loses_its_cursor_codes(tmp_path):
    (tmp_path / "a.log").write_text("\x1b[?25lPulling\n\x1b[1A\x1b[2KDone\x1b[?25h")
    assert opened(tmp_path / "a.log").text == "Pulling\nDone"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Imię;Miasto\nŁukasz;Łódź\nMałgorzata;Kraków", "cp1250"),
        ("Vardas;Miestas\nŽydrūnas;Šiauliai\nEglė;Panevėžys", "cp1257"),
    ],
)
def test_short_polish_and_baltic_tables_are_read(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_text(text, encoding)
    assert opened(tmp_path / "a.csv").text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_no_guess(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("Käse;2,10 €", encoding)
    assert summary(covered_whole([opened(tmp_path / "a.csv")])) == "Read the whole file."
