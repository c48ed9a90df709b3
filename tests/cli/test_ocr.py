import json
import re
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from hub.cli import main
from hub.core.errors import OutOfMemory
from hub.core.events import Finished, TextDelta, Token
from tests.loopback import wait_until
from tests.media.files import SAMPLES, text_pdf
from tests.real_models import VISION_MODEL
from tests.scripted import Gate, ScriptedBackend, scripted_service

PDF, PICTURE = str(SAMPLES / "pages.pdf"), str(SAMPLES / "clean.png")


@pytest.fixture
def backend(monkeypatch, tmp_path):
    scripted = ScriptedBackend()

    @contextmanager
    def batching_service(args):
        with closing(scripted_service(scripted, data_dir=tmp_path)) as service:
            yield service, service.spec(scripted.info.name)

    monkeypatch.setattr("hub.cli.ocr.batching_service", batching_service)
    return scripted


@pytest.mark.slow
def test_the_real_model_reads_three_pages_in_order(capsys):
    assert main(["ocr", PDF, "-m", VISION_MODEL, "--no-fused", "--dtype", "float32"]) == 0
    pages = re.split(r"## pages\.pdf, page \d", capsys.readouterr().out)[1:]
    assert [page.strip() for page in pages] == ["ONE", "TWO", "THREE"]


def test_one_picture_is_its_text_alone_without_terminal_controls(backend, capsys):
    backend.say("GATE\x1b 47")
    assert main(["ocr", PICTURE]) == 0
    assert capsys.readouterr().out == "GATE 47\n"


def test_a_bad_file_and_a_failing_page_cost_only_themselves(backend, capsys, tmp_path):
    backend.say(OutOfMemory("No room."))
    backend.say("Drei, très bien")
    output = tmp_path / "out.md"
    assert main(["ocr", str(SAMPLES / "clean.mp4"), PDF, "--pages", "2-", "-o", str(output)]) == 1
    assert (
        output.read_text("utf-8") == "## pages.pdf, page 2\n\n> No room.\n\n## pages.pdf, page 3\n\nDrei, très bien\n"
        "\n> Not read: clean.mp4.\n"
    )
    errors = capsys.readouterr().err
    assert "clean.mp4 is not a picture or a PDF" in errors
    assert "pages.pdf, page 2: No room." in errors


def test_tables_are_saved_as_csv(backend, tmp_path):
    backend.say("<fcel>=1+1<fcel>é<nl>")
    assert main(["ocr", PICTURE, "--task", "table", "-o", str(tmp_path / "out.csv")]) == 0
    assert (tmp_path / "out.csv").read_bytes() == '"\'=1+1","é"\r\n'.encode("utf-8-sig")


def test_without_a_table_for_the_csv_the_text_is_not_lost(backend, capsys, tmp_path):
    backend.say("Only words")
    assert main(["ocr", PICTURE, "-o", str(tmp_path / "out.csv")]) == 1
    assert capsys.readouterr().out == "Only words\n"


@pytest.mark.parametrize("output", ["scan.png", "missing/out.md", "."])
def test_an_output_that_cannot_be_written_is_refused_before_the_model_loads(backend, tmp_path, output):
    (scan := tmp_path / "scan.png").write_bytes((SAMPLES / "clean.png").read_bytes())
    assert main(["ocr", str(scan), "-o", str(tmp_path / output)]) == 1
    assert backend.loads == []


AT = "<loc_50><loc_100><loc_450><loc_150>"
SURE, UNSURE = -0.01, -0.9
REPORT = [
    TextDelta(text, (Token(0, text.encode(), logprob),))
    for text, logprob in [
        (f"<doctag><page_header>{AT}Draft</page_header><title>{AT}A <b> & c</title><otsl>{AT}", SURE),
        ("<ched>Prices<lcel><nl><fcel>Oats<fcel>-1.", SURE),
        ("15", UNSURE),
        (f"<nl></otsl><formula>{AT}x^2</formula></doctag>", SURE),
    ]
]


def saved(backend, path, *script, status=0):
    backend.say(*script)
    assert main(["ocr", PDF, "--pages", "2", "-o", str(path)]) == status
    return path.read_text("utf-8-sig")


def test_json_has_each_element_with_its_page_box_and_unsure_words(backend, tmp_path):
    (page,) = json.loads(saved(backend, tmp_path / "out.json", *REPORT))["pages"]
    header, title, table, formula = page["elements"]
    assert title == {"kind": "title", "page": 2, "box": [0.1, 0.2, 0.9, 0.3], "text": "A <b> & c", "unsure": []}
    assert (header["kind"], formula["text"], table["unsure"]) == ("page_header", "x^2", ["1.15"])
    assert table["cells"][0] == {"row": 0, "column": 0, "text": "Prices", "rows": 1, "columns": 2, "header": True}


def test_html_keeps_text_as_text_and_marks_unsure_words_and_the_other_files_have_no_marks(backend, tmp_path):
    html = saved(backend, tmp_path / "out.html", *REPORT)
    assert all(part in html for part in ("<h1>A &lt;b&gt; &amp; c</h1>", "-<mark>1.15</mark>", "<th ", "<math"))
    assert "Draft" not in html
    assert saved(backend, tmp_path / "out.csv", *REPORT) == '"Prices",""\n"Oats","-1.15"\n'
    assert "<td>-1.15</td>" in saved(backend, tmp_path / "out.md", *REPORT)


@pytest.mark.parametrize("suffix", ["md", "html", "json", "csv"])
def test_a_page_that_was_cut_off_says_so_in_every_file(backend, tmp_path, suffix):
    text = saved(backend, tmp_path / f"out.{suffix}", *REPORT[:2], Finished("length", 1, 1), status=1)
    assert "Oats" in text and "The token limit cut this page off" in text


def test_a_prompt_and_a_limit_reach_the_model(backend):
    assert main(["ocr", PICTURE, "--prompt", "Only the date", "-n", "50"]) == 0
    assert (backend.requests[0].messages[0].text, backend.requests[0].sampling.max_tokens) == ("Only the date", 50)


def test_a_text_layer_spares_loading_the_model_and_a_scan_still_gets_it(backend, capsys, tmp_path):
    (typed := tmp_path / "typed.pdf").write_bytes(text_pdf("Total 2*3*4"))
    assert main(["ocr", str(typed), "--text-layer"]) == 0
    assert capsys.readouterr().out.startswith("Total 2\\*3\\*4\n\n> Taken from the PDF's text layer")
    assert backend.loads == []
    assert main(["ocr", str(typed), PDF, "--text-layer"]) == 0
    assert len(backend.requests) == 3


def test_pages_are_read_together_and_written_in_order(backend, capsys):
    backend.info = replace(backend.info, batch_size=3)
    backend.say("first")
    backend.say(gate := Gate(), "last")
    threading.Thread(target=lambda: (wait_until(lambda: len(backend.requests) == 3), gate.open())).start()
    assert main(["ocr", PDF]) == 0
    assert re.findall(r"## pages.pdf, page (\d)", capsys.readouterr().out) == ["1", "2", "3"]
