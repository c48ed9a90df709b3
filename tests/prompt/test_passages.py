import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.messages import Document
from hub.prompt.passages import PASSAGE_BYTES, PassageIndex, split

PAGES = [
    "This report says what the harbour board did about the budget.",
    "The lighthouses were painted in March, at a cost of 4,200 crowns.",
    "灯塔的维修费用是四千二百元。这个文件还有附录。",
    "東京タワーの高さは三百三十三メートルです。",
    "Die Brücke über den Fluß wurde 1931 gebaut.",
    "서울의 인구는 많다",
    "दिल्ली भारत की राजधानी है",
    *["The board met again, and this was noted."] * 20,
]
INDEX = PassageIndex(
    [Document("a.pdf", "".join(page.ljust(100) for page in PAGES), pages=tuple((n + 1, 100 * n) for n in range(27)))]
)


@pytest.mark.parametrize(
    ("question", "pages"),
    [
        ("When did the board paint the lighthouse?", [2]),
        ("维修灯塔花了多少钱？", [3]),
        ("東京タワーの高さは？", [4]),
        ("Wann wurde die BRUCKE gebaut?", [5]),
        ("서울 인구", [6]),
        ("राजधानी?", [7]),
        ("What is on page 12?", [12]),
        ("Summarise the part on lighthouses", [2]),
        ("Summarise this", []),
        ("What is this report about?", []),
        ("总结这个文件", []),
    ],
)
def test_a_question_finds_its_page(question, pages):
    assert [INDEX.passages[place].page for place in INDEX.search(question, 8)] == pages


@given(st.lists(st.sampled_from(['"', "*", "NEAR(", " OR ", "terms:", "^", "\0", "\ud83d", "§"]) | st.text(max_size=3)))
def test_a_question_is_never_taken_for_a_query(pieces):
    assert INDEX.search("".join(pieces) + " lighthouse", 40).count(1) == 1


@given(
    st.lists(
        st.tuples(st.sampled_from(["word ", "End. ", "\n", "\n\n", "灯", "😀", "x"]), st.integers(1, 700)), max_size=8
    )
)
def test_passages_are_short_and_hold_every_character(runs):
    text = "".join(piece * count for piece, count in runs)
    texts = [passage.text for passage in split(Document("a", text))]
    assert "".join("".join(texts).split()) == "".join(text.split())
    assert all(len(text.encode()) <= PASSAGE_BYTES for text in texts)


def test_the_rows_of_a_long_table_keep_its_head():
    head = "| Crop | Tonnes |\n| --- | --- |\n"
    passages = list(split(Document("a.xlsx", head + "".join(f"| Oats. Rye | {n} |\n" for n in range(500)))))
    assert len(passages) > 5
    assert all(passage.text.startswith(f"{head}| Oats") and passage.text.endswith("|") for passage in passages)
