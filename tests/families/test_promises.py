"""The promises on a tiny checkpoint of each family, or on the one that `make test-model` names."""

import os

import pytest

from hub.core.generators import drain
from hub.hf import fetch, parse_model
from tests.families.harness import Subject
from tests.families.promises import TextPromises, VisionPromises
from tests.tiny import TEXT_FAMILIES, VISION_FAMILIES, checkpoint

NAMED = os.environ.get("LENSHUB_TEST_MODEL")
QUICK = ("qwen3_vl", "qwen3_5", "smolvlm", "gemma3", "llama3", "qwen3", "ernie4_5_moe")
"""One of each kind of cache and of picture. `make test-slow` has the others."""


def subjects(families):
    return (
        [NAMED] if NAMED else [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in families]
    )


def subject_named(name, vision):
    subject = Subject(drain(fetch(parse_model(name))) if NAMED else checkpoint(name))
    if NAMED and subject.cold.info.vision != vision:
        pytest.skip(f"{name} is {'not ' * vision}a vision model")
    return subject


class TestText(TextPromises):
    @pytest.fixture(scope="class", params=subjects(TEXT_FAMILIES))
    @classmethod
    def subject(cls, request):
        return subject_named(request.param, vision=False)


class TestVision(VisionPromises):
    @pytest.fixture(scope="class", params=subjects(VISION_FAMILIES))
    @classmethod
    def subject(cls, request):
        return subject_named(request.param, vision=True)
