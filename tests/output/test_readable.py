import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.output.doctags import doctags_elements
from hub.output.readable import answer_blocks, readable

AT = "<loc_12><loc_40><loc_388><loc_52>"
PAGE = (
    f"<doctag><title>{AT}Report</title>\n<section_header_level_1>{AT}Sales</section_header_level_1>\n"
    f"<text>{AT}Up a little.</text>\n<unordered_list><list_item>{AT}North</list_item>\n"
    f"<list_item>{AT}South</list_item>\n</unordered_list>\n"
    f"<otsl>{AT}<ched>Area<ched>Sum<nl><fcel>North<fcel>12<nl><caption>{AT}Table 1</caption></otsl>\n"
    f"<formula>{AT}a < b</formula>\n<code>{AT}<_HTML_><title>Hi</title></code>\n"
    f"<picture>{AT}<logo></picture>\n<page_footer>{AT}7</page_footer>\n</doctag>"
)


def test_doctags_become_markdown_and_tables():
    before, table, after = answer_blocks(PAGE)
    assert before == "# Report\n\n## Sales\n\nUp a little.\n\n- North\n- South\n\nTable 1"
    assert [[cell.text for cell in row] for row in table.grid] == [["Area", "Sum"], ["North", "12"]]
    assert after == "$$\na < b\n$$\n\n```HTML\n<title>Hi</title>\n```"
    assert [cell.header for row in table.grid for cell in row] == [True, True, False, False]
    assert doctags_elements(PAGE)[0].box == (0.024, 0.08, 0.776, 0.104)


@given(st.integers(PAGE.index("<section"), len(PAGE)))
def test_a_page_that_is_still_being_written_shows_no_location(end):
    text = "".join(each if isinstance(each, str) else each.to_markdown() for each in answer_blocks(PAGE[:end]))
    assert text.startswith("# Report") and "<loc" not in text


def test_the_broken_locations_of_a_slanted_page_are_not_taken_for_words():
    assert answer_blocks("<doctag><text><rec_52>loc_61>loc_165><rec_59>loc_166>Harvest</text>") == ["Harvest"]


NAMES = ["text", "title", "otsl", "caption", "picture", "list_item", "ordered_list", "formula", "code", "group"]
TAGS = [AT, "<loc_900><loc_3><loc_3><loc_0>", "<nl>", *(f"<{slash}{name}>" for name in NAMES for slash in ("", "/"))]


@given(st.lists(st.sampled_from([*TAGS, None, None, None]), max_size=25))
def test_no_word_is_lost_however_the_tags_are_muddled(pieces):
    words = [f"word{place}x" for place, piece in enumerate(pieces) if piece is None]
    text = "<doctag>" + "".join(piece or f" word{place}x " for place, piece in enumerate(pieces))
    kept = " ".join(element.plain_text for element in doctags_elements(text))
    assert [word for word in words if word not in kept] == []


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ("GATE" + "<|LOC_7|>" * 8 + "\n47" + "<|LOC_9|>" * 8, "GATE\n47"),
        ("A <|object_ref_start|>cat<|object_ref_end|><|box_start|>(1,2),(3,4)<|box_end|>.", "A cat [(1,2),(3,4)]."),
        ("<ref>cat</ref><box>1 2 3 4</box>", "cat [1 2 3 4]"),
    ],
)
def test_the_tags_of_boxes_are_not_shown(answer, shown):
    assert readable(answer) == shown


def test_an_answer_about_markup_is_left_alone():
    answer = "<title>Hi</title> names a page, <ref>Smith</ref> cites, and <box>this</box> is a box."
    answer += " So are `<|LOC_7|>` and\n```\n  <box>1 2 3 4</box>\n```"
    assert readable(answer) == answer
