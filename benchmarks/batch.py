"""Cases a second through the runner of `lenshub batch`, against plain loops. Each side is timed once, loaded."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from PIL import Image as Pillow
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.files import downloaded
from benchmarks.photo import scene
from benchmarks.rows import Row, Selection, seconds
from hub.batch.cases import Case
from hub.batch.experiment import Candidate, Experiment
from hub.batch.keys import row_keys
from hub.batch.results import Results
from hub.batch.rows import ResultRow
from hub.batch.runner import BatchRunner
from hub.cli.session import scheduled_service
from hub.cli.workloads import finished
from hub.core.generators import drain
from hub.core.messages import Message
from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.engine.protocol import Runner
from hub.models.machine import native_bf16
from hub.service import OWNER, Service
from tests.real_models import TEXT_MODEL, VISION_MODEL

CASES, TOKENS = 50, 64
DESCRIBE = "Describe this picture in great detail, in three long paragraphs."
SUBJECTS = ("lighthouse", "violin", "desert", "robot", "bakery", "glacier", "library", "fox", "harbour", "comet")
FORMS = ("story", "essay", "letter", "report", "speech")


def batch(runner: Runner, _: Selection) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _pictures(runner, Path(folder))
        yield _texts(Path(folder))


def _pictures(runner: Runner, folder: Path) -> Iterator[Row]:
    """One tile each, which is `low` for us, and no splitting for stock. Stock writes as many tokens as we did."""
    files = [folder / f"{seed}.jpg" for seed in range(CASES)]
    for seed, file in enumerate(files):
        scene(seed).save(file)
    experiment = _experiment(Candidate(VISION_MODEL, detail="low", prompt=DESCRIBE))
    with _loaded(experiment) as service:
        ours, rows = _run(service, experiment, list(map(Case.of_file, files)), folder / "pictures.jsonl")
    sides = [("stock bf16", torch.bfloat16, 3.0), *([] if native_bf16() else [("stock float32", torch.float32, None)])]
    for name, dtype, target in sides:
        theirs, prompt_tokens = runner.call(partial(_stock, files, rows, dtype))
        note = f"{rows[0].prompt_tokens} and {prompt_tokens} prompt tokens; {_answers(rows)}"
        yield _row(f"batch of {CASES} pictures", ours, theirs, name, target, note)


def _texts(folder: Path) -> Row:
    """Our loop has its caches, as a script's would."""
    cases = [Case(prompt=f"Write a long {form} about a {subject}.") for subject in SUBJECTS for form in FORMS]
    experiment = _experiment(candidate := Candidate(TEXT_MODEL))
    with _loaded(experiment) as service:
        ours, rows = _run(service, experiment, cases, folder / "texts.jsonl")
        spec, setup = replace(experiment.spec(candidate), options=experiment.options), experiment.setup(candidate)
        drain(service.load(OWNER, spec))
        requests = [setup.request((Message.of("user", case.prompt),)) for case in cases]
        loop = seconds(lambda: [finished(service.generate(OWNER, spec, request)) for request in requests])
    return _row(f"batch of {CASES} prompts", ours, loop, "our own loop", 1.5, _answers(rows))


def _experiment(candidate: Candidate) -> Experiment:
    return Experiment(candidates=(candidate,), max_tokens=TOKENS, options=LoadOptions(device="cpu"))


@contextmanager
def _loaded(experiment: Experiment) -> Iterator[Service]:
    with scheduled_service(Settings()) as service:
        drain(service.load(OWNER, experiment.spec(experiment.candidates[0])))
        yield service


def _run(service: Service, experiment: Experiment, cases: Sequence[Case], out: Path) -> tuple[float, list[ResultRow]]:
    with closing(Results(out, cases, experiment, row_keys(cases, experiment))) as results:
        taken, rows = seconds(lambda: drain(BatchRunner(service, OWNER, results).advance())), list(results.rows())
    if failed := next((row for row in rows if row.error), None):
        raise RuntimeError(failed.error)
    return taken, rows


def _stock(files: Sequence[Path], rows: Sequence[ResultRow], dtype: torch.dtype) -> tuple[float, int]:
    folder = downloaded(VISION_MODEL)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
    processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}

    def answer(file: Path, tokens: int) -> int:
        parts = [{"type": "image", "image": Pillow.open(file)}, {"type": "text", "text": DESCRIBE}]
        inputs = processor.apply_chat_template([{"role": "user", "content": parts}], **options)
        model.generate(**inputs, do_sample=False, min_new_tokens=tokens, max_new_tokens=tokens)
        return inputs["input_ids"].shape[1]

    prompt_tokens = answer(files[0], 2)
    work = zip(files, (row.completion_tokens for row in rows), strict=True)
    return seconds(lambda: [answer(*one) for one in work]), prompt_tokens


def _answers(rows: Sequence[ResultRow]) -> str:
    return f"answers of {sum(row.completion_tokens for row in rows) / len(rows):.0f} tokens"


def _row(work: str, ours: float, theirs: float, other: str, target: float | None, note: str) -> Row:
    return Row(work, f"{CASES / ours:.2f} cases/s", f"{CASES / theirs:.2f} ({other})", theirs / ours, target, note)
