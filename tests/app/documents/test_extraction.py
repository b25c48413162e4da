"""Files as people have them, and the causes given for those that cannot be read."""

import asyncio
import os
import sys
import zipfile
from pathlib import Path

import docx
import psutil
import pytest
from docx.oxml import parse_xml

from inglenook.documents import extraction
from inglenook.documents.extraction import extract
from inglenook.documents.formats import read_file
from inglenook.documents.records import Skipped
from tests.support.document_files import LEASE, pdf
from tests.support.waiting import until

GERMAN = "Die Kündigung muss schriftlich erfolgen.\nGrüße aus München, für größere Räume."


def text_of(path):
    return read_file(path, path.name, lambda _: None).text


async def extracted(*paths):
    found = []
    await extract(paths, found.append)
    skipped = {item.name: item.message for item in found if isinstance(item, Skipped)}
    return [item.attachment.name for item in found if not isinstance(item, Skipped)], skipped


def test_a_pdf_keeps_its_pages_and_counts_the_scanned_ones(tmp_path):
    shares = []
    path = pdf(tmp_path / "no suffix", [LEASE[0], None, GERMAN, ""])
    document = read_file(path, "lease", shares.append)
    assert document.text.split("\f") == [LEASE[0], "", GERMAN, ""]
    assert (document.attachment.pages, document.attachment.scanned_pages) == (4, 1)
    assert shares == [0.25, 0.5, 0.75, 1]


def test_a_docx_reads_in_order_with_its_tables_and_tracked_changes(tmp_path):
    written = docx.Document()
    written.add_heading("Fees")
    table = written.add_table(2, 2)
    for cell, text in zip(table._cells, ("Item", "Euros", "Key", "25"), strict=True):
        cell.text = text
    line = written.add_paragraph("Due in ")._p
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    line.append(parse_xml(f"<w:del {space}><w:r><w:delText>May</w:delText></w:r></w:del>"))
    line.append(parse_xml(f"<w:ins {space}><w:r><w:t>June</w:t></w:r></w:ins>"))
    written.save(tmp_path / "FEES.DOCX")
    assert (
        text_of(tmp_path / "FEES.DOCX") == "Fees\n\n| Item | Euros |\n| Key | 25 |\n\nDue in June"
    )


def test_a_web_page_gives_only_what_a_reader_sees(tmp_path):
    (tmp_path / "page.HTM").write_text(
        "<style>p { color: red }</style><h1>Fish &amp; chips</h1><script>if (a<b) go()</script>"
        "<p>Very\n  <b>good</b> <i>in</i>deed<!-- hidden --><table><tr><td>Cod<td>7</table>"
        "<pre>a\n  b</pre>"
    )
    assert text_of(tmp_path / "page.HTM") == "Fish & chips\n\nVery good indeed\n\nCod | 7\n\na\n  b"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "a.md").write_bytes(f"{GERMAN}\n".replace("\n", line_end).encode(encoding))
    assert text_of(tmp_path / "a.md") == GERMAN


def test_a_form_feed_does_not_shift_the_line_numbers(tmp_path):
    (tmp_path / "a.c").write_text("int first;\n\f\nint third;\n")
    assert text_of(tmp_path / "a.c").split("\n")[2] == "int third;"


def test_a_log_loses_its_colour_codes(tmp_path):
    (tmp_path / "a.log").write_text("The build \x1b[1;32mpassed\x1b[0m in the end, on Tuesday.")
    assert text_of(tmp_path / "a.log") == "The build passed in the end, on Tuesday."


async def test_each_bad_file_is_named_with_its_cause_and_the_others_go_on(tmp_path):
    pdf(tmp_path / "blank.pdf", ["", ""])
    pdf(tmp_path / "locked.pdf", LEASE, locked=True)
    (tmp_path / "cut.pdf").write_bytes(pdf(tmp_path / "good.pdf", LEASE).read_bytes()[:300])
    (tmp_path / "locked.docx").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600))
    (tmp_path / "cut.docx").write_bytes(b"PK\3\4" + bytes(50))
    (tmp_path / "photo.txt").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4)
    (tmp_path / "empty.txt").write_bytes(b" \n")
    with (tmp_path / "huge.txt").open("wb") as huge:
        huge.truncate(200_000_001)
    with zipfile.ZipFile(tmp_path / "inflating.docx", "w", zipfile.ZIP_DEFLATED, 1) as archive:
        archive.writestr("word/document.xml", "<a/>")
        archive.filelist[0].file_size = 200_000_001
    causes = {
        "blank.pdf": "has no text",
        "locked.pdf": "is encrypted",
        "cut.pdf": "is damaged",
        "locked.docx": "is encrypted",
        "cut.docx": "is damaged",
        "photo.txt": "is damaged",
        "empty.txt": "has no text",
        "huge.txt": "is larger than the limit of 200 MB",
        "inflating.docx": "unpacks to text that is larger than the limit of 200 MB",
        "gone.txt": "cannot be read: No such file",
    }
    read, skipped = await extracted(*(tmp_path / name for name in [*causes, "good.pdf"]))
    assert read == ["good.pdf"]
    for name, cause in causes.items():
        assert skipped[name].startswith(f"{name} {cause}")


def test_a_reader_that_cannot_load_does_not_blame_the_file(tmp_path, monkeypatch):
    (tmp_path / "lease.pdf").write_bytes(b"%PDF-1.4")
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    found = []
    extraction._read([(tmp_path / "lease.pdf", "lease.pdf")], found.append)
    assert "its reader did not load (import of pypdfium2" in found[0].message


@pytest.mark.skipif(os.name == "nt", reason="It has no /dev/fd.")
async def test_a_pipe_from_the_shell_is_refused_as_what_it_is():
    ends = os.pipe()
    _, skipped = await extracted(Path(f"/dev/fd/{ends[0]}"))
    for end in ends:
        os.close(end)
    assert "is not an ordinary file" in skipped[str(ends[0])]


async def test_a_folder_gives_its_files_but_not_hidden_ones_junk_or_links(tmp_path):
    names = ["b.py", "a/notes.md", ".env", ".git/config", "node_modules/x/index.js", "a/Thumbs.db"]
    for name in [*(f"project/{name}" for name in names), "outside.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "project/link.txt").symlink_to(tmp_path / "outside.txt")
    assert await extracted(tmp_path / "project") == (["project/b.py", "project/a/notes.md"], {})


async def test_a_folder_past_the_limit_is_refused(tmp_path):
    for number in range(501):
        (tmp_path / f"{number}.txt").write_text("a")
    read, skipped = await extracted(tmp_path)
    assert not read
    assert "limit of 500 files" in skipped[tmp_path.name]


def crashing(files, write):
    for file in files:
        if file[1] == "bad.txt":
            os._exit(3)
        extraction._read([file], write)


async def test_a_crash_costs_only_the_file_that_caused_it(tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "_read", crashing)
    paths = [tmp_path / name for name in ("a.txt", "bad.txt", "b.txt")]
    for path in paths:
        path.write_text(path.name)
    read, skipped = await extracted(*paths)
    assert read == ["a.txt", "b.txt"]
    assert "crashed" in skipped["bad.txt"]


async def test_a_cancel_ends_the_reader_at_once(tmp_path):
    path, shares, found = pdf(tmp_path / "a.pdf", [GERMAN] * 200), [], []
    before = {*psutil.Process().children()}
    task = asyncio.ensure_future(extract([path] * 500, found.append, lambda _, s: shares.append(s)))
    await until(lambda: any(shares))
    task.cancel()
    await asyncio.wait([task])
    assert len(found) < 500
    assert {*psutil.Process().children()} <= before
