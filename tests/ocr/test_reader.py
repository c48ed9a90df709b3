from contextlib import ExitStack, closing

import pytest

from hub.core.errors import Busy, Forbidden, InvalidRequest, OutOfMemory, TooLarge
from hub.core.events import Finished, Progress
from hub.core.settings import VisitorLimits
from hub.media import ReadOptions, list_pages
from hub.ocr.files import to_markdown
from hub.ocr.reader import BLUR_NOTICE, EMPTY_TABLE_NOTICE, LENGTH_NOTICE, LOOP_NOTICE, NO_TABLE_NOTICE, PageReader
from hub.ocr.region import Region
from hub.ocr.results import PageResult
from hub.ocr.tasks import INSTRUCTIONS
from hub.service import OWNER, Caller
from tests.media.files import SAMPLES, text_pdf
from tests.scripted import Gate, ScriptedBackend, scripted_service

PAGES = list_pages(SAMPLES / "pages.pdf")
(GATE,) = list_pages(SAMPLES / "phone-exif6.JPG")
VISITOR = Caller("browser:1")


@pytest.fixture
def reader_of(tmp_path):
    with ExitStack() as services:

        def start(backend, caller=OWNER, settings=None, **how):
            service = services.enter_context(closing(scripted_service(backend, data_dir=tmp_path, **settings or {})))
            reader = PageReader(service, caller, service.spec(backend.info.name), **how)
            list(reader.prepare())
            return reader

        yield start


def read(reader, page=GATE):
    *growing, result = reader.read(page)
    assert result.done and not any(step.done for step in growing)
    return result


def test_a_model_gets_its_own_prompt_where_it_has_one_and_an_instruction_elsewhere(reader_of):
    backend = ScriptedBackend(ocr_prompts={"table": "Table Recognition:"})
    for task in ("table", "seal"):
        read(reader_of(backend, task=task))
    assert [request.messages[0].text for request in backend.requests] == ["Table Recognition:", INSTRUCTIONS["seal"]]
    assert backend.requests[0].sampling.temperature == 0


def test_a_text_model_and_an_unknown_task_are_refused_before_any_page(reader_of):
    with pytest.raises(InvalidRequest, match="reads only text"):
        reader_of(ScriptedBackend(vision=False))
    with pytest.raises(InvalidRequest, match="not 'poem'"):
        reader_of(ScriptedBackend(), task="poem")


def test_a_failing_page_keeps_its_start_and_the_other_pages(reader_of):
    backend = ScriptedBackend()
    backend.say("Half", OutOfMemory("No room."))
    backend.say(ZeroDivisionError("a bug"))
    backend.say("THREE")
    reader = reader_of(backend)
    assert to_markdown([read(reader, page) for page in PAGES]) == (
        "## pages.pdf, page 1\n\nHalf\n\n> No room.\n\n"
        "## pages.pdf, page 2\n\n> This page failed unexpectedly. The log has the details.\n\n"
        "## pages.pdf, page 3\n\nTHREE\n"
    )


def test_a_page_that_cannot_be_decoded_fails_alone(reader_of):
    (page,) = list_pages(SAMPLES / "cut-off.png")
    assert "cut-off.png is cut off" in read(reader_of(ScriptedBackend()), page).error


def test_a_loop_is_cut_flagged_and_no_longer_computed(reader_of):
    backend = ScriptedBackend()
    backend.say("Total: 5\n", *["so it goes "] * 3000)
    result = read(reader_of(backend))
    assert (result.answer, result.notices) == ("Total: 5\nso it goes", (LOOP_NOTICE,))
    backend.wait_until_cancelled()


@pytest.mark.parametrize(
    ("text", "reason", "kept", "notices"),
    [
        ("A: " + "no " * 60, "length", "A: no", (LOOP_NOTICE,)),
        ("A: " + "no " * 60, "stop", "A: " + "no " * 60, ()),
        ("A long page", "length", "A long page", (LENGTH_NOTICE,)),
    ],
)
def test_a_short_repetition_is_a_loop_only_if_the_model_never_left_it(reader_of, text, reason, kept, notices):
    backend = ScriptedBackend()
    backend.say(text, Finished(reason, 1, 1))
    result = read(reader_of(backend))
    assert (result.answer, result.notices, result.flagged) == (kept, notices, bool(notices))


@pytest.mark.parametrize(("seen", "notices"), [((512, 512), (BLUR_NOTICE,)), ((896, 896), ())])
def test_a_page_that_the_model_saw_too_small_is_flagged(reader_of, seen, notices):
    result = read(reader_of(ScriptedBackend(seen_size=seen)), *list_pages(text_pdf("Print", size=(595, 842))))
    assert (result.notices, result.flagged) == (notices, bool(notices))


def test_a_table_task_says_when_it_finds_none(reader_of):
    result = read(reader_of(ScriptedBackend(), task="table"))
    assert (result.notices, result.flagged) == ((NO_TABLE_NOTICE,), True)


def test_a_table_that_the_model_left_empty_is_flagged(reader_of):
    backend = ScriptedBackend()
    backend.say("<doctag><text>Yields</text>\n<otsl><loc_261><loc_65><loc_394><loc_141></otsl>\n</doctag>")
    result = read(reader_of(backend))
    assert (result.blocks, result.notices, result.flagged) == (["Yields"], (EMPTY_TABLE_NOTICE,), True)


def test_closing_cancels_the_page(reader_of):
    backend = ScriptedBackend()
    backend.say("Start", Gate())
    with closing(reader_of(backend).read(GATE)) as growing:
        next(result for result in growing if result.answer)
    backend.wait_until_cancelled()


def test_a_region_is_cropped_from_the_upright_page(reader_of):
    backend = ScriptedBackend()
    read(reader_of(backend, region=Region(0.25, 0.5, 0.75, 1)))
    assert backend.requests[0].media[0].pixels == GATE.read().pixels.crop((128, 192, 384, 384))
    with pytest.raises(InvalidRequest, match="region"):
        Region(0.5, 0, 0.5, 1)


@pytest.mark.parametrize(("paper", "detail"), [((595, 842), "high"), ((1190, 1684), "high"), ((300, 200), None)])
def test_a_full_page_is_not_held_to_a_chats_budget(reader_of, paper, detail):
    backend = ScriptedBackend()
    read(reader_of(backend), *list_pages(text_pdf("Small print", size=paper)))
    (image,) = backend.requests[0].media
    assert image.detail == detail
    assert image.pixels.height < 1800


def test_spotting_gives_lines_and_boxes_in_the_models_own_coordinates(reader_of):
    backend = ScriptedBackend(box_scale="resized-pixels", seen_size=(64, 64))
    backend.say('```json\n[{"bbox_2d": [16, 16, 48, 32], "text": "GATE 47"}]\n```')
    result = read(reader_of(backend, task="spotting"))
    assert result.blocks == ["GATE 47"]
    assert result.boxes[0].points[::2] == ((0.25, 0.25), (0.75, 0.5))


def test_a_full_queue_is_waited_for(reader_of):
    backend = ScriptedBackend()
    backend.say(Busy("Full.", retry_after=0.3))
    backend.say("GATE 47")
    assert read(reader_of(backend)).answer == "GATE 47"
    backend.say(Busy("Full.", retry_after=60))
    with closing(reader_of(backend).read(GATE)) as growing:
        assert any(result.progress == Progress("queue") for result in growing)


def test_a_visitor_is_held_to_the_named_models_and_the_upload_limit(reader_of):
    limits = VisitorLimits(upload_bytes=10_000)
    service = reader_of(ScriptedBackend(), VISITOR, {"proxied": True, "visitor": limits}).service
    with pytest.raises(Forbidden):
        list(PageReader(service, VISITOR, service.spec("other/model")).prepare())
    with pytest.raises(TooLarge):
        service.files.list_pages(VISITOR, SAMPLES / "pages.pdf", ReadOptions())
    assert service.files.list_pages(VISITOR, SAMPLES / "one-pixel.png", ReadOptions())[0].read().pixels.size == (1, 1)


@pytest.mark.parametrize(
    ("task", "answer", "markdown"),
    [
        ("table", "<fcel>a<fcel>b<nl><fcel>1<nl>", "| a | b |\n| --- | --- |\n| 1 |  |"),
        ("chart", "Year | Sales\n2020 | 5", "| Year | Sales |\n| --- | --- |\n| 2020 | 5 |"),
        ("text", "```markdown\n# Title\n```", "# Title"),
        ("text", "```python\nx = 1\n```", "```python\nx = 1\n```"),
        ("formula", "```latex\nE = mc^2\n```", "$$\nE = mc^2\n$$"),
        ("formula", r"\[E = mc^2\]", r"\[E = mc^2\]"),
    ],
)
def test_answers_become_markdown(task, answer, markdown):
    assert to_markdown([PageResult("a", task, answer=answer)]) == f"{markdown}\n"
