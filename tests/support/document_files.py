"""Files to attach. The PDFs are written out by hand, so their text is known without a reader."""

LEASE = [
    "The rent is 950 euros a month, and is due on the first.",
    "The tenant may end this agreement by giving two months of written notice.",
    "Dogs and cats are allowed with the consent of the landlord.",
]
HELVETICA = b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"


def pdf(path, pages, locked=False):
    """A page is its text, or None for one that holds only a picture."""
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Count %d /Kids [%b] >>"
        % (len(pages), b" ".join(b"%d 0 R" % (5 + 2 * n) for n in range(len(pages)))),
        HELVETICA,
        b"<< /Filter /Standard /V 1 /R 2 /P -4 /O <%b> /U <%b> >>" % (b"ab" * 32, b"cd" * 32),
    ]
    for number, text in enumerate(pages):
        if text is None:
            content = b"q 100 0 0 100 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID a EI Q"
        else:
            lines = (b"(%b) '" % line.encode("cp1252") for line in text.splitlines())
            content = b"BT /F 8 Tf 10 TL 20 780 Td %b ET" % b" ".join(lines)
        objects += (
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents %d 0 R "
            b"/Resources << /Font << /F 3 0 R >> >> >>" % (6 + 2 * number),
            b"<< /Length %d >>\nstream\n%b\nendstream" % (len(content), content),
        )
    return _write(path, objects, locked)


def drawn_pdf(path, content, *annotations, form=b"", catalog=b"", font=HELVETICA):
    """One page, from its operators and its annotations' entries. `form=None` has no AcroForm."""
    references = [b"%d 0 R" % number for number in range(6, 6 + len(annotations))]
    fields = [ref for ref, each in zip(references, annotations, strict=True) if b"/Widget" in each]
    if form is not None:
        catalog += b" /AcroForm << /Fields [%b] %b >>" % (b" ".join(fields), form)
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R %b >>" % catalog,
        b"<< /Type /Pages /Count 1 /Kids [4 0 R] >>",
        font,
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 5 0 R /Annots [%b] "
        b"/Resources << /Font << /F 3 0 R >> >> >>" % b" ".join(references),
        b"<< /Length %d >>\nstream\n%b\nendstream" % (len(content), content),
        *(b"<< /Type /Annot %b >>" % each for each in annotations),
    ]
    return _write(path, objects, locked=False)


def _write(path, objects, locked):
    out, table = bytearray(b"%PDF-1.4\n"), b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(out)
        out += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    lock = b"/Encrypt 4 0 R /ID [<00> <00>]" if locked else b""
    count = len(objects) + 1
    out += b"xref\n0 %d\n%btrailer\n<< /Size %d /Root 1 0 R %b >>\nstartxref\n%d\n%%%%EOF\n" % (
        (count, table, count, lock, len(out))
    )
    path.write_bytes(out)
    return path


def long_lease(path, pages=40):
    """With the three clauses of LEASE on pages 3, 12 and 31, among others that say nothing."""
    filler = "Section {} is kept free for later additions to the schedule of the building.\n"
    texts = [filler.format(number) * 8 for number in range(1, pages + 1)]
    for number, clause in zip((3, 12, 31), LEASE, strict=True):
        texts[number - 1] = clause
    return pdf(path, texts)
