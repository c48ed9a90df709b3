import pytest

from hub.core.errors import MediaError
from hub.core.messages import Document, Image
from hub.media import ReadOptions, list_pages, read_file
from tests.media.files import SAMPLES, text_pdf


@pytest.mark.parametrize(
    ("mode", "texts", "pictures", "note"),
    [
        ("auto", ["a", "b"], [1, 2], ""),
        ("auto", [*"abcde"], [], "5 pages as text"),
        ("auto", [*"abcde", ""], [6], "6 pages as text"),
        ("auto", ["a", *[""] * 5], [], "6 pages as text, 5 pages without text left out"),
        ("auto", [""] * 5, [1, 2, 3, 4, 5], None),
        ("text", ["a", ""], [], "2 pages as text, 1 page without text left out"),
        ("both", [*"abcde"], [1, 2, 3, 4, 5], ""),
        ("pictures", ["a", "b"], [1, 2], None),
        ("pictures", ["a"] * 51, [], "51 pages as text"),
    ],
)
def test_what_a_vision_model_gets(mode, texts, pictures, note):
    parts = read_file(text_pdf(*texts), "a.pdf", ReadOptions(pdf=mode))
    assert [part.name for part in parts if isinstance(part, Image)] == [f"a.pdf, page {n}" for n in pictures]
    assert [part.note for part in parts if isinstance(part, Document)] == ([] if note is None else [note])


def test_a_scan_cannot_go_as_text():
    with pytest.raises(MediaError, match="Attach it as pictures"):
        read_file(SAMPLES / "pages.pdf", options=ReadOptions(pdf="text"))


def test_a_document_knows_its_pages_by_their_own_numbers():
    (document,) = read_file(text_pdf("One", "Two", "Three"), options=ReadOptions(pages="3, 1"), vision=False)
    assert document.page_texts == {3: "Three", 1: "One"}


def test_a_stamp_on_a_scan_is_no_sound_text_layer():
    scan = "q 300 0 0 200 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
    pages = list_pages(text_pdf("Typed", f"Scanned) Tj ET {scan} BT (", r"\001\002\003"))
    assert [page.text_layer() for page in pages] == ["Typed", "", ""]
