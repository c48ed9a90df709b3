"""An adapter as a loaded model: its weights on a twin of its base, and its own tokenizer, template and defaults."""

import shutil
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from transformers import GenerationConfig

from hub.core.errors import ModelError
from hub.core.options import LoadOptions
from hub.hf.selection import Snapshot, config_files, is_vocabulary
from hub.models.adapters.applying import apply
from hub.models.adapters.files import GENERATION_CONFIG, IMAGE_SETTINGS, reader_of
from hub.models.adapters.reading import Tuning
from hub.models.checkpoint import read_checkpoint
from hub.models.devices import weight_dtype
from hub.models.loaded import LoadedModel
from hub.models.loading import explained, load_readers, template_of
from hub.models.support import has_chat_template


def load_adapter(tuning: Tuning, twin: LoadedModel, options: LoadOptions) -> LoadedModel:
    """Changes the twin's model."""
    adapter, base = tuning.adapter, tuning.base
    with explained():
        added = apply(tuning, twin, weight_dtype(options))
        if (adapter.folder / GENERATION_CONFIG).is_file():
            twin.model.generation_config = GenerationConfig.from_pretrained(adapter.folder, use_cache=True)
        loaded = _with_own_readers(twin, Snapshot.of_folder(adapter.ref, adapter.folder), base, options)
    _check_vocabulary(tuning, loaded, twin)
    return replace(
        loaded,
        placement=dict(Counter(twin.placement) + added),
        notices=(*twin.notices, *adapter.notices, *tuning.notices),
        base_model=base.ref.exact_name,
    )


def _with_own_readers(twin: LoadedModel, own: Snapshot, base: Snapshot, options: LoadOptions) -> LoadedModel:
    """A trainer saves a tokenizer, a processor, a template, or none of them. What it left out is the base's."""
    ours, theirs = (_reader_files(snapshot, options) for snapshot in (own, base))
    if not any(map(reader_of, ours)):
        return twin
    replaced = {reader_of(file) for file in ours if is_vocabulary(file) or file in IMAGE_SETTINGS}
    replaced |= {"template"} if has_chat_template(own.folder) else set()
    sources = {file: base.folder for file in theirs if reader_of(file) not in replaced}
    with tempfile.TemporaryDirectory(prefix="adapter-") as folder:
        for file, source in (sources | dict.fromkeys(ours, own.folder) | {"config.json": base.folder}).items():
            shutil.copyfile(source / file, Path(folder, file))
        checkpoint = replace(read_checkpoint(base.folder, options), folder=Path(folder))
        tokenizer, processor = load_readers(checkpoint, options)
    # A vision model's tokenizer may have a template for text alone, which it saves whether or not it was used.
    own_template = template_of(tokenizer, processor)
    template = twin.chat_template if own_template in (None, twin.tokenizer.chat_template) else own_template
    return replace(twin, tokenizer=tokenizer, processor=twin.processor and processor, chat_template=template)


def _reader_files(snapshot: Snapshot, options: LoadOptions) -> list[str]:
    files = config_files(snapshot, options.trust_remote_code)
    wanted = [file for file in files if (reader_of(file) or file.endswith(".py")) and "/" not in file]
    return [file for file in wanted if (snapshot.folder / file).is_file()]


def _check_vocabulary(tuning: Tuning, loaded: LoadedModel, base: LoadedModel) -> None:
    """A new token that no prompt holds, as one for padding, does no harm."""
    known = base.tokenizer.get_added_vocab()
    for token, index in loaded.tokenizer.get_added_vocab().items():
        if index >= tuning.vocabulary and token not in known and token in (loaded.chat_template or ""):
            raise ModelError(
                f"The template of {tuning.adapter.ref} uses the new token {token}, whose embedding was not saved. "
                "Save the adapter again with `save_embedding_layers=True`."
            )
