"""PaddleOCR-VL's pipeline, on a small random layout model and on written outputs. No real weights run here."""

import json
from contextlib import closing

import pytest
import torch
from transformers import PPDocLayoutV3Config, PPDocLayoutV3ForObjectDetection, PPDocLayoutV3ImageProcessor

from hub.cli import main
from hub.core.events import Finished
from hub.media import list_pages
from hub.ocr.files import to_markdown
from hub.ocr.layout import read_elements, regions
from hub.ocr.reader import LENGTH_NOTICE, PageReader
from hub.ocr.results import PageResult
from hub.service import OWNER
from tests.media.files import SAMPLES
from tests.scripted import ScriptedBackend, scripted_service
from tests.tiny import checkpoint

(PAGE,) = list_pages(SAMPLES / "clean.png")
DETECTED = [
    ("header", (0.1, -0.01, 0.9, 0.05)),
    ("doc_title", (0.1, 0.06, 0.9, 0.12)),
    ("text", (0.1, 0.15, 0.9, 0.3)),
    ("inline_formula", (0.2, 0.2, 0.3, 0.25)),
    ("image", (0.1, 0.32, 0.9, 0.5)),
    ("figure_title", (0.1, 0.46, 0.9, 0.5)),
    ("table", (0.1, 0.52, 0.9, 0.7)),
    ("display_formula", (0.3, 0.72, 0.7, 0.8)),
    ("text", (1.1, 0.5, 1.3, 0.6)),
]


def test_each_element_is_read_once_with_its_own_task_and_the_page_is_put_together():
    texts = iter(["Draft", "Harvest", r"It is \(x\) tonnes.", "Figure 1"])
    written = {"table": "<fcel>a<fcel>b<nl><fcel>1<fcel>2<nl>", "formula": r"\[E = mc^2\]"}

    def read(part, _image):
        yield PageResult(part.name, part.task, answer=written.get(part.task) or next(texts))

    *_, page = read_elements(PageResult("a", "text"), PAGE.read(), regions(DETECTED), read, 1)
    assert to_markdown([page]) == (
        "# Harvest\n\nIt is \\(x\\) tonnes.\n\nFigure 1\n\n| a | b |\n| --- | --- |\n| 1 | 2 |\n\n$$\nE = mc^2\n$$\n"
    )
    assert [element.box for element in page.marked_elements[:2]] == [(0.1, 0, 0.9, 0.05), (0.1, 0.06, 0.9, 0.12)]


@pytest.fixture(scope="module")
def layout_model(tmp_path_factory):
    """The published backbone, with few queries, each sure that it has found a table."""
    torch.manual_seed(0)
    labels = {0: "text", 1: "table"}
    config = PPDocLayoutV3Config(id2label=labels, num_queries=4, decoder_layers=1, mask_enhanced=False)
    model, folder = PPDocLayoutV3ForObjectDetection(config), tmp_path_factory.mktemp("layout")
    model.model.enc_score_head.weight.data.zero_()
    model.model.enc_score_head.bias.data = torch.tensor([-9.0, 9.0])
    model.save_pretrained(folder)
    PPDocLayoutV3ImageProcessor(size={"height": 128, "width": 128}).save_pretrained(folder)
    return str(folder)


def read_with(backend, tmp_path, **settings):
    with closing(scripted_service(backend, data_dir=tmp_path, **settings)) as service:
        *_, result = PageReader(service, OWNER, service.spec(backend.info.name)).step(PAGE)
        assert [status.spec.name for status in service.catalog.models(OWNER)] == [backend.info.name]
        return result


def test_a_model_that_names_a_layout_model_gets_crops(layout_model, tmp_path):
    backend = ScriptedBackend(layout_model=layout_model, ocr_prompts={"table": "Table Recognition:"}, batch_size=4)
    backend.say("<fcel>a<nl>", Finished("length", 1, 1))
    result = read_with(backend, tmp_path)
    assert {request.messages[0].text for request in backend.requests} == {"Table Recognition:"}
    assert all(request.media[0].pixels.width < 512 for request in backend.requests)
    assert len(result.found) == len(backend.requests)
    assert (result.notices, result.flagged, result.error) == ((LENGTH_NOTICE,), True, None)


@pytest.mark.parametrize(("setting", "flagged"), [("", True), ("none", False)])
def test_without_its_layout_model_the_page_is_read_whole(tmp_path, setting, flagged):
    result = read_with(ScriptedBackend(layout_model=str(tmp_path / "gone")), tmp_path, layout_model=setting)
    assert (result.answer.startswith("You said"), result.flagged) == (True, flagged)


@pytest.mark.slow
def test_the_whole_pipeline_runs_on_a_tiny_paddleocr(layout_model, tmp_path):
    models = ["-m", str(checkpoint("paddleocr_vl")), "--layout-model", layout_model]
    main(["ocr", str(SAMPLES / "clean.png"), *models, "-n", "4", "-o", str(tmp_path / "out.json")])
    (page,) = json.loads((tmp_path / "out.json").read_text())["pages"]
    assert page["error"] is None
    assert page["elements"] and all(element["box"] for element in page["elements"])
