"""Reasoning and tool calls, out and back in, on the families' real chat templates."""

from functools import cache

import pytest

from tests.conformance.published import MODEL_FILES
from tests.output.speakers import DialectPromises, Speaker

pytestmark = pytest.mark.skipif(not MODEL_FILES.is_dir(), reason="../shared/model-files is not here")

TEMPLATES = {
    "google-gemma-4-31B-it": ("gemma4", "gemma4", {"switch": True}),
    "openai-gpt-oss-120b": ("gpt-oss", "gpt-oss", {"parallel": False}),
    "GLM-4.6": ("think", "glm", {"switch": True}),
    "GLM-4.7-Flash": ("think", "glm", {"switch": True}),
    "Mistral-Small-3.2-24B-Instruct-2506": (None, "mistral-ids", {"recalls": False}),
    "mistralai-Ministral-3-14B-Reasoning-2512": ("mistral", "mistral", {}),
    "LFM2.5-Instruct": ("think", "lfm2", {"recalls": False}),
    "LFM2.5-VL": ("think", "lfm2", {}),
    "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B": ("think", "deepseek-r1", {"switch": True, "recalls": False}),
    "deepseek-ai-DeepSeek-V3.1": ("think", "deepseek", {"switch": True, "recalls": False}),
    "ibm-granite-granite-4.0": (None, "qwen-json", {"recalls": False}),
}


@cache
def published(name):
    reasoning, tools, habits = TEMPLATES[name]
    source = (MODEL_FILES / "templates" / f"{name}.jinja").read_text(encoding="utf-8")
    return Speaker(source, reasoning, tools, **habits)


class TestPublishedTemplates(DialectPromises):
    @pytest.fixture(params=TEMPLATES)
    def speaker(self, request):
        return published(request.param)
