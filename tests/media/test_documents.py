import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, TiffImagePlugin

from hub.core.errors import InvalidRequest, MediaError, TooLarge
from hub.core.messages import Document
from hub.media import ReadOptions, list_pages, read_file
from hub.media.limits import KEPT_PAGE_PIXELS, MAX_TEXT_BYTES
from tests.media.files import SAMPLES, looks_like, saved, slide, text_pdf

LONG_PDF = text_pdf(*(f"Page {number}" for number in range(1, 501)))


def test_the_sample_pdf_is_three_pages_in_order():
    (clean,) = read_file(SAMPLES / "clean.mp4", options=ReadOptions(frames=3))
    pages = read_file(SAMPLES / "pages.pdf")
    assert [page.name for page in pages] == [f"pages.pdf, page {number}" for number in (1, 2, 3)]
    for page, frame in zip(pages, clean.frames, strict=True):
        assert looks_like(page.pixels.resize(frame.pixels.size), frame.pixels)


def test_a_text_model_gets_the_text_of_the_chosen_pages():
    parts = read_file(LONG_PDF, "book", ReadOptions(pages="2, 499-"), vision=False)
    assert parts == (Document("book", "Page 2\n\nPage 499\n\nPage 500"),)


def test_a_scan_has_no_text_for_a_text_model():
    with pytest.raises(MediaError, match=r"pages\.pdf has pictures of pages but no text"):
        read_file(SAMPLES / "pages.pdf", vision=False)


def test_a_long_pdf_needs_a_range_in_a_message_but_not_page_by_page():
    with pytest.raises(TooLarge, match=r"book would add 500 pages.*page range"):
        read_file(LONG_PDF, "book", ReadOptions(pdf="both"))
    assert read_file(LONG_PDF, "book", ReadOptions(pages="500")) == (list_pages(LONG_PDF, "book")[-1].read(),)


def test_pages_follow_their_rotation_and_posters_are_reduced():
    (plain,), (turned,) = read_file(text_pdf("F")), read_file(text_pdf("F", page_keys="/Rotate 90"))
    assert looks_like(turned.pixels.rotate(90, expand=True), plain.pixels, 120)
    (poster,) = read_file(text_pdf("F", size=(14400, 14400)))
    assert poster.pixels.width * poster.pixels.height == pytest.approx(KEPT_PAGE_PIXELS, rel=0.01)


def test_a_pdf_may_begin_with_junk_and_a_text_may_mention_one():
    assert read_file(b"\xef\xbb\xbf\r\n" + text_pdf("Hello"), "a", vision=False) == (Document("a", "Hello"),)
    assert read_file(b'MAGIC = "%PDF-"\n', "a.py") == (Document("a.py", 'MAGIC = "%PDF-"\n'),)


def test_a_locked_or_broken_pdf_is_refused_with_its_cause():
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>/ID[<00><00>]"
    with pytest.raises(MediaError, match="bank is locked with a password"):
        read_file(text_pdf("Secret", trailer_keys=lock), "bank")
    with pytest.raises(MediaError, match="half is cut off or damaged"):
        read_file(text_pdf("Hello")[:60], "half")


def test_a_broken_page_leaves_the_others_readable():
    first, second, third = list_pages(text_pdf("1", "2", "3").replace(b"5 0 R 7", b"99 0 R 7"), "a.pdf")
    with pytest.raises(MediaError, match=r"a\.pdf, page 2 is cut off or damaged"):
        second.read()
    assert first.read().digest != third.read().digest


def test_many_threads_read_pdfs_at_once():
    files = [text_pdf(f"File {number % 4}", "More") for number in range(48)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read_file, files)) == [read_file(file) for file in files[:4]] * 12


def test_a_tiff_gives_its_pages_without_its_previews():
    pages, preview = [slide("1"), slide("2", (96, 160)).convert("L"), slide("3")], slide("p", (16, 8))
    preview.encoderinfo = {"tiffinfo": TiffImagePlugin.ImageFileDirectory_v2()}
    preview.encoderinfo["tiffinfo"][ExifTags.Base.NewSubfileType] = 1
    data = saved(pages[0], "TIFF", save_all=True, append_images=[preview, *pages[1:]], compression="tiff_lzw")
    assert [part.pixels for part in read_file(data)] == [page.convert("RGB") for page in pages]
    assert [part.name for part in read_file(data, "fax", ReadOptions(pages="2-"))] == ["fax, page 2", "fax, page 3"]


@pytest.mark.parametrize(
    ("pages", "numbers"),
    [(" ", [1, 2, 3, 4]), ("3,1", [3, 1]), ("2 – 3; 3", [2, 3]), ("-2 4", [1, 2, 4]), ("3-", [3, 4]), ("4-99,", [4])],
)
def test_page_ranges_are_read_as_people_type_them(pages, numbers):
    assert ReadOptions(pages=pages).page_numbers("a", 4) == numbers


@pytest.mark.parametrize("pages", ["0", "3-1", "one", "1-2-3", "5"])
def test_impossible_page_ranges_are_refused(pages):
    with pytest.raises(InvalidRequest, match="page range"):
        ReadOptions(pages=pages).page_numbers("a", 4)


@given(st.text("0123456789-–, x٣²", max_size=12))
def test_any_range_gives_pages_of_the_file_or_an_error(pages):
    try:
        numbers = ReadOptions(pages=pages).page_numbers("a", 20)
    except InvalidRequest as error:
        assert "page range" in str(error)
    else:
        assert numbers and len(set(numbers)) == len(numbers) and set(numbers) <= set(range(1, 21))


LETTER = "Chère Zoé,\n\n\tLe café coûte 3 € à côté de la gare, et c'est déjà très cher.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_text_is_the_same_however_it_was_saved(encoding, newline):
    assert read_file(LETTER.replace("\n", newline).encode(encoding), "a.txt") == (Document("a.txt", LETTER),)


@pytest.mark.parametrize(
    "text",
    [
        "P1 is urgent\n",
        "BMW and Audi\n",
        "BMI,age\n22,30\n",
        "ID3 tags\n",
        "export const a = 1;\n",
        "é",
        "✓ ✗ → ★ 😀",
        "\x1b[1mok\x1b[0m é",
        "\x1b[1mok\x1b[0m\n",
        "GIF89a is old\n",
        "%PDF-1.7 is how one begins\n",
        "P2 3 4 5 apples\n",
        "8=FIX.4.2\x019=65\x0135=A\x01",
    ],
)
def test_a_text_that_resembles_something_else_is_text(text):
    assert read_file(text.encode(), "a.ts") == (Document("a.ts", text),)


@pytest.mark.parametrize(
    ("header", "encoding", "named"),
    [("t;°C;µm;Größe", "cp1252", "windows-1252"), ("日期,金额", "gbk", "gb18030"), ("t;°C", "utf-8-sig", "")],
)
def test_a_table_of_numbers_is_read_and_says_in_which_encoding(header, encoding, named):
    text = header + "".join(f"\n{row};{row * 1.5}" for row in range(300))
    (document,) = read_file(text.encode(encoding), "a.csv")
    assert (document.text, document.encoding) == (text, named)


def form_pdf(*fields):
    """Two labels, one under the other, and a text field of each name, value and height."""
    widgets = "".join(
        f"{5 + i} 0 obj\n<</Subtype/Widget/FT/Tx/T({name})/V({value})/Rect[150 {y - 5} 250 {y + 20}]>>\nendobj\n"
        for i, (name, value, y) in enumerate(fields)
    )
    listed = " ".join(f"{5 + i} 0 R" for i in range(len(fields)))
    pdf = text_pdf("Name:) Tj 0 -40 Td (Due:", page_keys=f"/Annots[{listed}]").decode()
    return pdf.replace("/Catalog", f"/Catalog/AcroForm<</Fields[{listed}]>>").replace("trailer", f"{widgets}trailer")


def test_what_was_typed_into_a_form_follows_its_label():
    pdf = form_pdf(("note", "Paid", 10), ("due", "48.50", 60), ("name", "Ada", 100), ("blank", "", 150))
    assert read_file(pdf.encode(), "form", vision=False)[0].text == "Name: Ada\nDue: 48.50\nnote: Paid"


def test_a_stray_byte_does_not_make_a_text_binary():
    text = f"{LETTER}\0{LETTER}"
    assert read_file(text.encode(), "a.log") == (Document("a.log", text),)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", b"PK\x03\x04\x14\0\0\0" + bytes(range(256)) * 4, "cut off or damaged"),
        ("a.tar", b"a.txt".ljust(512, b"\0") + b"Hello".ljust(512, b"\0"), "an Office file or text"),
        ("a.jpg", b"<html>Not found</html>", "cut off or damaged"),
        ("a.txt", b"", "is empty"),
        ("a.log", b"a" * (MAX_TEXT_BYTES + 1), "past the limit of 10 MB for text"),
    ],
    ids=["binary", "archive", "error page", "empty", "long"],
)
def test_other_files_are_refused_with_their_cause(name, content, cause):
    with pytest.raises(InvalidRequest, match=f"{name} .*{cause}"):
        read_file(content, name)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(MediaError, match=r"gone\.png cannot be opened"):
        read_file(tmp_path / "gone.png")
    with pytest.raises(MediaError, match="cannot be opened"):
        read_file(tmp_path / ("long" * 100))
    with pytest.raises(MediaError, match="is a folder"):
        read_file(tmp_path)


def test_stray_bytes_in_a_name_become_text():
    assert read_file(b"Hello", "caf\udce9.txt") == (Document("caf?.txt", "Hello"),)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no paths for its pipes.")
def test_a_pipe_is_read_like_a_file():
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb"):
        os.write(writer, LETTER.encode())
        os.close(writer)
        assert read_file(Path(f"/dev/fd/{reader}"), "a") == (Document("a", LETTER),)
