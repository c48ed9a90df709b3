"""The table of families. An entry holds only exceptions; a model without one is served by what its processor shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from transformers import PreTrainedTokenizerBase, ProcessorMixin

from hub.core.info import BoxScale
from hub.core.messages import Detail
from hub.core.options import LoadOptions
from hub.core.plugins import load_plugin
from hub.core.request import Sampling
from hub.models.inputs.base import InputProcessor
from hub.models.inputs.grid import EvenlyTimedGridInputs, GridInputs, PairedGridInputs
from hub.models.inputs.slices import SlicedInputs
from hub.models.inputs.tiles import TiledInputs
from hub.output import Dialect, ReasoningFormat, ToolFormat, choose_dialect
from hub.output.doctags import DOCTAG_TOKENS
from hub.output.formats import deepseek, gemma, glm, harmony, lfm
from hub.output.reasoning_formats import THINK


@dataclass(frozen=True, kw_only=True)
class Family:
    """What is particular to one `model_type`.

    Attributes:
        inputs: How it takes pictures and clips.
        box_scale: The coordinates of the boxes in its answers.
        ocr_prompts: The prompts that it was trained on, by OCR task.
        layout_model: What cuts a page into elements for it, if it reads only one at a time.
        detail: What `auto` means for its pictures.
        content_tokens: A regular expression for the special tokens that are part of its answers.
        reasoning: How it marks reasoning, if the checkpoint's templates do not show that.
        tools: How it marks calls, likewise.
        sampling: What its makers recommend, for a checkpoint whose generation config does not say.
        thinking_sampling: What they recommend for an answer that may begin with reasoning, if that differs.
        fine_tunes: Entries for its checkpoints that do another job, by a token that only their vocabularies have.
    """

    inputs: type[InputProcessor] | None = None
    box_scale: BoxScale = "per-mille"
    ocr_prompts: Mapping[str, str] = field(default_factory=dict)
    content_tokens: str = ""
    reasoning: ReasoningFormat | None = None
    tools: ToolFormat | None = None
    sampling: Sampling | None = None
    thinking_sampling: Sampling | None = None
    layout_model: str = ""
    detail: Detail = "auto"
    fine_tunes: Mapping[str, "Family"] = field(default_factory=dict)

    def of_checkpoint(self, tokenizer: PreTrainedTokenizerBase) -> "Family":
        return next((entry for token, entry in self.fine_tunes.items() if token in tokenizer.get_added_vocab()), self)

    def input_processor(self, processor: ProcessorMixin) -> InputProcessor:
        return (self.inputs or _inputs_like(processor))(processor)

    def dialect(self, chat_template: str | None, tokenizer: PreTrainedTokenizerBase, options: LoadOptions) -> Dialect:
        """One checkpoint's. The family's markers count only if its vocabulary has them: fine-tunes bring their own."""
        added = tokenizer.get_added_vocab() if chat_template else {}
        reasoning = self.reasoning if self.reasoning and self.reasoning.closing in added else None
        tools = self.tools if self.tools and added.keys() & self.tools.markers else None
        return choose_dialect(
            chat_template,
            options.reasoning_parser,
            options.tool_parser,
            response_template=getattr(tokenizer, "response_template", None),
            usual=Dialect(reasoning, tools, self.content_tokens),
        )


_DEEPSEEK = Family(tools=deepseek.CALLS, sampling=Sampling(temperature=0.6, top_p=0.95))
_DOCLING = Family(
    ocr_prompts={
        **dict.fromkeys(("text", "table", "spotting", "seal"), "Convert this page to docling."),
        "formula": "Convert formula to LaTeX.",
        "chart": "Convert chart to table.",
    },
    content_tokens=DOCTAG_TOKENS,
    detail="high",
)
_GEMMA4 = Family(reasoning=gemma.REASONING, tools=gemma.CALLS, sampling=Sampling(temperature=1.0, top_p=0.95, top_k=64))
_GLM = Family(reasoning=THINK, tools=glm.CALLS)
_LFM2 = Family(tools=lfm.CALLS, sampling=Sampling(temperature=0.3, min_p=0.15, repetition_penalty=1.05))
_QWEN3 = Family(
    sampling=Sampling(temperature=0.7, top_p=0.8, top_k=20, max_tokens=32_768),
    thinking_sampling=Sampling(temperature=0.6, top_p=0.95, top_k=20, max_tokens=32_768),
)
_QWEN3_5 = Family(
    sampling=Sampling(temperature=0.7, top_p=0.8, top_k=20, presence_penalty=1.5, max_tokens=32_768),
    thinking_sampling=Sampling(temperature=1.0, top_p=0.95, top_k=20, presence_penalty=1.5, max_tokens=32_768),
)

# A GGUF file names its family in llama.cpp's spelling, such as `qwen35`.
FAMILIES = MappingProxyType(
    {
        "deepseek_v3": _DEEPSEEK,
        "ernie4_5_vl_moe": Family(inputs=PairedGridInputs),
        **dict.fromkeys(("gemma4", "gemma4_text"), _GEMMA4),
        **dict.fromkeys(("glm4_moe", "glm4_moe_lite", "glm4v", "glm4v_moe"), _GLM),
        "gpt_oss": Family(reasoning=harmony.REASONING, tools=harmony.CALLS, sampling=Sampling(temperature=1.0)),
        "idefics3": Family(fine_tunes={"<doctag>": _DOCLING}),
        **dict.fromkeys(("lfm2", "lfm2_moe"), _LFM2),
        "lfm2_vl": Family(tools=lfm.CALLS, sampling=Sampling(temperature=0.1, min_p=0.15, repetition_penalty=1.05)),
        "paddleocr_vl": Family(
            ocr_prompts={
                "text": "OCR:",
                "table": "Table Recognition:",
                "formula": "Formula Recognition:",
                "chart": "Chart Recognition:",
                "spotting": "Spotting:",
                "seal": "Seal Recognition:",
            },
            layout_model="PaddlePaddle/PP-DocLayoutV3_safetensors",
        ),
        "qwen2_vl": Family(inputs=EvenlyTimedGridInputs),
        "qwen2_5_vl": Family(inputs=EvenlyTimedGridInputs, box_scale="resized-pixels"),
        **dict.fromkeys(("qwen3", "qwen3_moe", "qwen3moe"), _QWEN3),
        **dict.fromkeys(("qwen3_5", "qwen3_5_text", "qwen3_5_moe", "qwen3_5_moe_text"), _QWEN3_5),
        **dict.fromkeys(("qwen35", "qwen35moe"), _QWEN3_5),
    }
)


def family_of(model_type: str) -> Family:
    """A plugin's entry comes before ours."""
    return load_plugin("families", model_type, Family) or FAMILIES.get(model_type) or Family()


def _inputs_like(processor: ProcessorMixin) -> type[InputProcessor]:
    images = processor.image_processor
    size = getattr(images, "size", None)
    if "image_grid_thw" in images.model_input_names and size and size.shortest_edge and size.longest_edge:
        return GridInputs
    if hasattr(images, "max_image_size") and hasattr(processor, "image_seq_len"):
        return TiledInputs
    if hasattr(images, "max_slice_nums") and hasattr(processor, "slice_start_token"):
        return SlicedInputs
    return InputProcessor
