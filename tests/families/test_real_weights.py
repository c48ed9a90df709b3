"""The real models: stock logits in fp32, and right answers at every precision."""

from itertools import product
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from hub.core.events import collect
from hub.core.generators import drain
from hub.hf import fetch, parse_model
from hub.media import ReadOptions, picture, read_file
from hub.output.readable import answer_blocks
from tests.families.harness import Subject, assistant, greedy, open_model, user
from tests.real_models import DOCUMENT_MODEL, TEXT_MODEL, VISION_MODEL

SAMPLES = Path(__file__).parents[1] / "samples"
PRECISIONS = [{"dtype": "bfloat16"}, {"quant": "8bit"}, {"quant": "4bit"}]


def folder(name):
    return drain(fetch(parse_model(name)))


def test_smollm2_matches_stock():
    chat = (user("Name a colour."), assistant("Green."), user("Now write a poem about it."))
    Subject(folder(TEXT_MODEL)).assert_matches_stock(*chat, tokens=12)


@pytest.mark.slow
def test_smolvlm2_matches_stock_on_a_picture():
    Subject(folder(VISION_MODEL)).assert_matches_stock(user(*read_file(SAMPLES / "clean.png"), "Read this."))


@pytest.mark.slow
def test_smolvlm2_matches_stock_on_a_clip():
    (clip,) = read_file(SAMPLES / "clean.mp4", options=ReadOptions(frames=2))
    Subject(folder(VISION_MODEL)).assert_matches_stock(user(clip, "Read this."))


@pytest.mark.parametrize("options", PRECISIONS, ids=str)
@pytest.mark.slow
def test_smollm2_answers(options):
    backend = open_model(folder(TEXT_MODEL), **options)
    assert "Paris" in collect(backend.generate(greedy(user("What is the capital of France?"), tokens=9))).text
    backend.close()


@pytest.mark.slow
@pytest.mark.parametrize("options", PRECISIONS, ids=str)
def test_smolvlm2_reads_a_photo(options):
    backend = open_model(folder(VISION_MODEL), **options)
    question = user(*read_file(SAMPLES / "phone-exif6.JPG"), "What does the text say?")
    assert "GATE 47" in collect(backend.generate(greedy(question, tokens=40, detail="auto"))).text.upper()
    backend.close()


@pytest.mark.slow
def test_granite_docling_keeps_its_doctags():
    page = Image.new("RGB", (512, 400), "white")
    draw = ImageDraw.Draw(page)
    draw.text((30, 20), "Quarterly Report", "black", font_size=30)
    rows = [["Region", "Units"], ["North", "120"], ["South", "95"]]
    for row, column in product(range(3), range(2)):
        left, top = 30 + 200 * column, 140 + 45 * row
        draw.rectangle((left, top, left + 200, top + 45), outline="black")
        draw.text((left + 10, top + 12), rows[row][column], "black", font_size=18)
    question = user(picture(page, "page.png"), "Convert this page to docling.")
    request = greedy(question, tokens=150, processor_kwargs={"size": {"longest_edge": 1024}})
    answer = collect(open_model(folder(DOCUMENT_MODEL), dtype="float32").generate(request)).text
    heading, table = answer_blocks(answer)
    assert "<ched>Region<ched>Units<nl>" in answer
    assert (heading, [[cell.text for cell in row] for row in table.grid]) == ("## Quarterly Report", rows)
