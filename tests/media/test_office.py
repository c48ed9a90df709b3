import zipfile
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.errors import InvalidRequest, MediaError, TooLarge
from hub.media import read_file
from tests.media import office
from tests.media.files import SAMPLES

TABLE = "| Crop | Tonnes |\n| --- | --- |\n| Barley | 120 |\n| Müsli | 7.5 |\n"
WORD = office.word()


@pytest.mark.parametrize(
    ("data", "markdown"),
    [
        (WORD, f"# Harvest\n\n- Dry weeks\n\n{TABLE}"),
        (office.excel(Spring=office.ROWS, Autumn=office.ROWS), f"## Spring\n\n{TABLE}\n## Autumn\n\n{TABLE}"),
        (office.powerpoint(), "## Harvest\n\n- Dry weeks\n\n> Mention the barley\n"),
        (office.writer(), "# Harvest\n\nDry weeks\n"),
        (office.calc(), TABLE),
        (office.epub(), "# Harvest\n\nDry weeks\n"),
        (rb"{\rtf1\ansi Dry \b weeks\b0\par}", "Dry **weeks**\n"),
    ],
    ids=["docx", "xlsx", "pptx", "odt", "ods", "epub", "rtf"],
)
def test_a_file_is_known_by_its_content_and_becomes_markdown(data, markdown):
    (document,) = read_file(data, "download")
    assert (document.text, document.note) == (markdown, "")


def test_pictures_that_are_left_out_are_counted():
    assert read_file(office.word(SAMPLES / "clean.png"))[0].note == "1 picture left out"


def test_an_archive_is_refused_by_what_it_unpacks_to_or_as_no_office_file(monkeypatch):
    with zipfile.ZipFile(plain := BytesIO(), "w") as archive:
        archive.writestr("notes.txt", "Dry weeks")
    with pytest.raises(MediaError, match=r"a\.zip is an archive"):
        read_file(plain.getvalue(), "a.zip")
    monkeypatch.setattr("hub.media.office.MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(TooLarge, match="unpacks to over 100 kB"):
        read_file(office.epub(" " * 200_000), "a.epub")


@given(st.integers(4, len(WORD) - 1), st.binary(max_size=3), st.booleans())
def test_a_damaged_file_is_read_or_refused_by_name(place, junk, cut):
    try:
        assert read_file(WORD[:place] + junk + (b"" if cut else WORD[place + len(junk) :]), "a.docx")[0].text
    except InvalidRequest as refusal:
        assert "a.docx" in str(refusal)


PAGE = f"""<!-- saved from url -->
<!DOCTYPE html><title>Harvest</title><style>{".a { color: red }" * 5000}</style><script>let a = "<p>"</script>
<p>Dry <a href="https://example.com/?{"x" * 500}">weeks</a> <img alt="A field" src="data:image/png;base64,AAAA">
<p hidden>Cookies<table><tr><th>Crop<th>Tonnes<tr><td>Barley<td>120<tr><td>Müsli<td>7.5</table>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_web_page_costs_its_words(encoding):
    (document,) = read_file(PAGE.encode(encoding), "page.html")
    assert document.text == f"# Harvest\n\nDry weeks [Picture: A field]\n\n{TABLE.strip()}"
    assert "without markup" in document.note


@pytest.mark.parametrize(
    ("text", "name"), [(PAGE, "source.txt"), ("<p>{{ name }}</p>", "a.html"), ("<html><script>go()</script>", "a.html")]
)
def test_html_that_is_meant_as_source_stays_as_it_is(text, name):
    assert read_file(text.encode(), name)[0].text == text
