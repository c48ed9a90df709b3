import re
from contextlib import closing, contextmanager

import pytest

from hub.cli import main
from hub.core.errors import OutOfMemory
from tests.media.files import SAMPLES
from tests.real_models import VISION_MODEL
from tests.scripted import ScriptedBackend, scripted_service

PDF, PICTURE = str(SAMPLES / "pages.pdf"), str(SAMPLES / "clean.png")


@pytest.fixture
def backend(monkeypatch, tmp_path):
    scripted = ScriptedBackend()

    @contextmanager
    def loaded_model(args):
        with closing(scripted_service(scripted, data_dir=tmp_path)) as service:
            yield service, service.spec(scripted.info.name)

    monkeypatch.setattr("hub.cli.ocr.loaded_model", loaded_model)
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
