"""What the folder of a converted model says about it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, GenerationConfig, PreTrainedTokenizerBase

from hub.core.errors import ModelError
from hub.core.options import LoadOptions
from hub.models.families import family_of
from hub.models.generation import end_ids
from hub.models.sizing import UNSTATED_CONTEXT
from hub.models.tokenizers import restore_published
from hub.output import Dialect


@dataclass(frozen=True)
class Export:
    """The config is read as plain JSON, since OpenVINO runs families that transformers has no class for."""

    folder: Path
    family: str
    context_length: int
    tokenizer: PreTrainedTokenizerBase
    chat_template: str | None
    dialect: Dialect
    generation: GenerationConfig
    end_ids: frozenset[int]

    @classmethod
    def read(cls, folder: Path, options: LoadOptions) -> "Export":
        try:
            config, generation = _json(folder / "config.json"), _json(folder / "generation_config.json")
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=options.trust_remote_code)
            template = _json(folder / "chat_template.json").get("chat_template") or tokenizer.chat_template
        except (OSError, ValueError) as error:
            raise ModelError(f"This OpenVINO model's config or tokenizer cannot be read: {error}") from error
        restore_published(tokenizer, folder)
        text = config.get("text_config") or config.get("llm_config") or config
        family = config.get("model_type", "")
        template = template.get("default") if isinstance(template, dict) else template
        dialect = family_of(family).of_checkpoint(tokenizer).dialect(template, tokenizer, options)
        return cls(
            folder=folder,
            family=family,
            context_length=text.get("max_position_embeddings") or UNSTATED_CONTEXT,
            tokenizer=tokenizer,
            chat_template=template,
            dialect=dialect,
            generation=GenerationConfig.from_dict(generation),
            end_ids=end_ids(tokenizer, dialect, generation.get("eos_token_id"), text.get("eos_token_id")),
        )

    @property
    def vision(self) -> bool:
        return (self.folder / "openvino_language_model.xml").is_file()

    @property
    def weights_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.folder.glob("openvino_*.bin"))


def _json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}
