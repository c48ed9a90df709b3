from benchmarks.ocr import Score
from hub.ocr.results import PageResult
from tests.typeset import Sheet


def test_a_score_counts_wrong_characters_and_cells_out_of_place():
    sheet = Sheet("a", [("h1", "Harvest"), ("table", [["a", "b"], ["1", "2"]]), ("ul", ["Dry weeks"])])
    answer = "<doctag><title>Harvast</title><otsl><ched>a<ched>b<nl><fcel>2<fcel>1<nl></otsl><text>Dry week</text>"
    assert Score.of(sheet, PageResult("a", "text", answer=answer)) == Score(2, 17, 2, 4)
