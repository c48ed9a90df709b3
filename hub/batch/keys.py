"""What tells whether a row that is on disk still answers its case. Saved results depend on this recipe."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from hub.batch.cases import Case, Location
from hub.batch.experiment import Candidate, Experiment
from hub.core.errors import ModelNotFound
from hub.core.options import LoadOptions
from hub.hf import parse_model
from hub.hf.revisions import revision_on_disk
from hub.service import ModelSpec

KEY_LENGTH = 21


def row_keys(cases: Sequence[Case], experiment: Experiment) -> Iterator[list[str]]:
    """For each case, one for each candidate. It holds all that shapes the answer, and so not the expected one."""
    settings = [_settings(experiment, candidate) for candidate in experiment.candidates]
    seen: Counter[str] = Counter()
    for case in cases:
        files, keys = [_content(file) for file in case.files] or case.name, []
        for candidate, own in zip(experiment.candidates, settings, strict=True):
            asked = _digest([files, candidate.prompt_for(case), own])
            seen[asked] += 1
            keys.append(_digest([asked, seen[asked]]))
        yield keys


def revision_of(spec: ModelSpec) -> str:
    """Stands for the weights. Empty where they are unknown."""
    try:
        return "" if spec.options.is_remote else revision_on_disk(parse_model(spec.name))
    except ModelNotFound:  # A plugin's, or one whose load will say so.
        return ""


def _settings(experiment: Experiment, candidate: Candidate) -> str:
    defaults, options = asdict(LoadOptions()), asdict(experiment.spec(candidate).options)
    asked = (experiment.system, experiment.max_tokens, float(experiment.temperature), experiment.thinking)
    chosen = {name: value for name, value in sorted(options.items()) if value != defaults[name]}
    return _digest([candidate.model, candidate.detail, *asked, experiment.schema, experiment.speech_model, chosen])


def _content(file: Location) -> object:
    """With the file's name, which a model is shown."""
    if not isinstance(file, Path):
        return file
    try:
        with file.open("rb") as opened:
            return file.name, hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError:  # Its row will say why.
        return file.name


def _digest(value: object) -> str:
    """It starts with a letter, or a spreadsheet might take it for a number."""
    return f"k{hashlib.sha256(json.dumps(value).encode()).hexdigest()}"[:KEY_LENGTH]
