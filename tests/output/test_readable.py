import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.output.readable import readable
from hub.output.table_markup import split_tables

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
    before, table, after = split_tables(readable(PAGE))
    assert before == "# Report\n\n## Sales\n\nUp a little.\n\n- North\n- South\n\nTable 1"
    assert [[cell.text for cell in row] for row in table.grid] == [["Area", "Sum"], ["North", "12"]]
    assert after == "$$\na < b\n$$\n\n```HTML\n<title>Hi</title>\n```\n\n7"


@given(st.integers(PAGE.index("<section"), len(PAGE)))
def test_a_page_that_is_still_being_written_shows_no_location(end):
    text = readable(PAGE[:end])
    assert text.startswith("# Report") and "<loc" not in text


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
