"""What can be said of a model before its weights are downloaded: what it is, and whether it runs and fits here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from hub.core.errors import Busy, ModelError
from hub.core.options import LoadOptions, Quant
from hub.core.units import format_bytes, format_count
from hub.hf import ModelRef, parse_model, snapshots
from hub.hf.adapters import Adapter, find_adapter, listing_of
from hub.hf.failures import Gated
from hub.hf.fetching import described, is_complete
from hub.hf.gguf_choices import GgufChoice, choose_gguf, gguf_choices
from hub.hf.search import Listing, look_up
from hub.hf.selection import Snapshot, download_bytes, weight_files
from hub.models import fit, listed
from hub.models.adapters.support import check_adapter
from hub.models.needs import CACHE_TOKENS, Needs
from hub.models.support import check_supported, has_chat_template, read_config

Format = Literal["transformers", "gguf", "openvino"]


@dataclass(frozen=True, kw_only=True)
class ModelReport:
    """`survey` fills in what the files say, and `judge` adds the sizes in memory.

    Attributes:
        listing: The Hub's entry, unless the model is local or the Hub cannot be reached.
        download_bytes: All its files together; `None` for a local model, or until one of `choices` is named.
        source: A folder with its config, or its GGUF file once that is on disk.
        packed_bytes: The weights as stored, in the formats that an engine runs as they are.
        problem: Why it cannot run here; empty if it can.
        verdicts: By precision. There is only `none` where the checkpoint fixes its own.
        chat: It has a chat template, which a base model lacks. `None` where that is not known.
        note: How to read the verdicts.
        base: Of an `adapter`, the report on the model that it adapts. Its download counts, unless it is on disk.
    """

    ref: ModelRef
    format: Format = "transformers"
    listing: Listing | None = None
    download_bytes: int | None = None
    downloaded: bool = False
    choices: tuple[GgufChoice, ...] = ()
    source: Path | None = None
    packed_bytes: int = 0
    problem: str = ""
    needs: Needs | None = None
    verdicts: Mapping[Quant, fit.Verdict] = field(default_factory=dict)
    chat: bool | None = None
    note: str = ""
    adapter: Adapter | None = None
    base: ModelReport | None = None

    @property
    def needs_choice(self) -> bool:
        return self.ref.gguf is None and len(self.choices) > 1 and self.format == "gguf"

    @property
    def accepts(self) -> tuple[str, ...]:
        """Any model that takes pictures takes clips too, as timed pictures. Of a refused one, nothing is known."""
        if self.problem:
            return ()
        sees = self.needs.vision if self.needs else bool(self.listing and self.listing.kind in ("vision", "ocr"))
        return ("text", "pictures", "video") if sees else ("text",)

    @property
    def parameters(self) -> int | None:
        return (self.needs.parameters if self.needs else None) or (self.listing.parameters if self.listing else None)

    def facts(self) -> list[tuple[str, str]]:
        """What is known, as labels and values for people."""
        context = self.needs.context_length if self.needs else 0
        facts = {
            "Adapter of": self.base and self.base.ref,
            "Accepts": ", ".join(self.accepts),
            "Kind": self.chat is False and "base model: it continues text, and has no chat template",
            "Parameters": self.parameters and format_count(self.parameters),
            "Context": context and f"{context:,} tokens",
            "Licence": self.listing and (self.listing.license or "not stated"),
            "Access": self.listing and ("gated" if self.listing.gated else "open"),
            "Download": self.download_bytes and format_bytes(self.download_bytes) + ", on disk" * self.downloaded,
        }
        return [(label, str(value)) for label, value in facts.items() if value]

    def choosing(self, choice: GgufChoice) -> ModelRef:
        return replace(self.ref, gguf=choice.name)

    def precision(self, quant: Quant) -> str:
        """What to call one of the verdicts."""
        if len(self.verdicts) > 1:
            return "32-bit" if quant == "none" and self.needs and self.needs.in_float32 else fit.PRECISION_NAMES[quant]
        return "Dequantized" if self.needs and self.needs.unpacked_from else "As stored"


def survey(name: str, options: LoadOptions) -> ModelReport:
    """Reads the Hub's entry and fetches the small files. No torch; a name that leads nowhere raises."""
    ref = parse_model(name)
    found = _survey_path(ref, ref.path) if ref.path else _survey_hub(ref, options)
    try:
        adapter = (
            None
            if found.problem or found.format != "transformers"
            else find_adapter(found.ref, remote_code=options.trust_remote_code)
        )
        return _survey_adapter(found, adapter, options) if adapter else found
    except ModelError as refusal:
        return replace(found, problem=str(refusal))


def _survey_hub(ref: ModelRef, options: LoadOptions) -> ModelReport:
    problem = ""
    try:
        snapshot = described(ref, remote_code=options.trust_remote_code)
    except Gated as refusal:
        snapshot, problem = snapshots.on_hub(ref), str(refusal)
    found = ModelReport(ref=ref, listing=_listing(ref), downloaded=is_complete(ref), problem=problem)
    found = replace(found, choices=tuple(gguf_choices(snapshot.sizes)))
    if snapshot.is_gguf:
        return _survey_gguf(found, snapshot)
    if snapshot.is_openvino:
        found = replace(found, format="openvino", packed_bytes=snapshot.size(weight_files(snapshot)))
    try:
        return replace(
            found, source=snapshot.folder, download_bytes=download_bytes(snapshot, options.trust_remote_code)
        )
    except ModelError as no_weights:
        return replace(found, source=snapshot.folder, problem=problem or str(no_weights))


def judge(found: ModelReport, options: LoadOptions, reclaimable_bytes: int = 0) -> ModelReport:
    """Builds the model on the meta device, and weighs it against this machine's memory."""
    if found.problem:
        return found
    try:
        needs, note = _adapter_needs(found, options) if found.base else _needs(found, options)
    except ModelError as refusal:
        return replace(found, problem=str(refusal))
    if needs is None:
        return replace(found, note=note)
    verdicts = fit.verdicts(needs, fit.free_room(options, reclaimable_bytes))
    shown = {quant: verdict for quant, verdict in verdicts.items() if quant == "none" or not needs.fixed_precision}
    sources = [report.source for report in (found, found.base) if report and report.source]
    chat = any(map(has_chat_template, sources)) if sources and found.format != "gguf" else None
    return replace(found, needs=needs, verdicts=shown, chat=chat, note=note)


def _survey_path(ref: ModelRef, path: Path) -> ModelReport:
    found = ModelReport(ref=ref, downloaded=True, source=path)
    if ref.is_gguf:
        sizes = {file.name: file.stat().st_size for file in path.parent.glob("*.gguf") if file.is_file()}
        shards = next((choice.size for choice in gguf_choices(sizes) if path.name in choice.files), 0)
        return replace(found, format="gguf", packed_bytes=shards or path.stat().st_size)
    local = Snapshot.of_folder(ref, path)
    if local.is_openvino:
        return replace(found, format="openvino", packed_bytes=local.size(weight_files(local)))
    return found


def _survey_adapter(found: ModelReport, adapter: Adapter, options: LoadOptions) -> ModelReport:
    check_adapter(adapter.config)
    own = listing_of(adapter.ref, remote_code=options.trust_remote_code)
    base = survey(adapter.base_files(remote_code=options.trust_remote_code).ref.exact_name, options)
    size = (found.download_bytes or 0) + (0 if base.downloaded else base.download_bytes or 0)
    return replace(
        found,
        adapter=adapter,
        base=base,
        packed_bytes=own.size(weight_files(own)),
        download_bytes=size or None,
        downloaded=found.downloaded and base.downloaded,
    )


def _survey_gguf(found: ModelReport, snapshot: Snapshot) -> ModelReport:
    found = replace(found, format="gguf")
    if found.needs_choice:
        return found
    choice = choose_gguf(found.ref, snapshot.sizes)
    source = snapshot.folder / choice.files[0] if found.downloaded else None
    ref = replace(found.ref, gguf=choice.name)
    return replace(found, ref=ref, source=source, download_bytes=choice.size, packed_bytes=choice.size)


def _listing(ref: ModelRef) -> Listing | None:
    """The files are at hand by now, and say all that matters without it."""
    try:
        return look_up(ref)
    except (ModelError, Busy):
        return None


def _adapter_needs(found: ModelReport, options: LoadOptions) -> tuple[Needs | None, str]:
    """Once its own weights are here, it is also held against its base's shape."""
    adapter, base, nbytes = found.adapter, found.base, found.packed_bytes
    notices: tuple[str, ...] = ()
    assert adapter is not None and base is not None
    with adapter.about_base():
        if base.problem:
            raise ModelError(base.problem)
        needs, note = _needs(base, options)
    if is_complete(adapter.ref) and (base.downloaded or not options.trust_remote_code):
        from hub.models.adapters.reading import read_tuning

        tuning = read_tuning(adapter, adapter.base_files(remote_code=options.trust_remote_code), options)
        nbytes, notices = tuning.nbytes, tuning.notices
    sharing = f"Beside its base in the same precision, it takes only {format_bytes(nbytes)} more for weights."
    return needs and needs.plus(nbytes), " ".join((*adapter.notices, *notices, note, sharing))


def _needs(found: ModelReport, options: LoadOptions) -> tuple[Needs | None, str]:
    listing = found.listing or Listing(name=str(found.ref))
    if found.format == "openvino" and find_spec("openvino_genai") is None:
        raise ModelError("This is an OpenVINO model. Run `pip install 'lenshub[openvino]'` to use it.")
    if found.format == "openvino" or (found.format == "gguf" and options.engine == "llama.cpp"):
        needs = listed.as_stored(listing, found.packed_bytes) if found.packed_bytes else None
        return needs, "The weights run as they are stored. The chat's cache comes on top."
    if found.format == "gguf" or found.source is None:
        needs = fit.estimate(found.source, options) if found.source else listed.dequantized(listing, options)
        return (
            needs,
            "GGUF weights are dequantized, so all choices need the same. --engine llama.cpp keeps them packed.",
        )
    if options.trust_remote_code and not found.downloaded and "auto_map" in read_config(found.source):
        # Building the model would run its code, and looking at a search result is not choosing it.
        check_supported(found.source, options)
        return listed.unquantized(listing, options), "A rough size: its own code is not run until it is downloaded."
    needs = fit.estimate(found.source, options)
    tokens = min(needs.context_length, CACHE_TOKENS)
    note = f"Memory counts the weights, quantization scales and the cache of a chat of {tokens:,} tokens."
    return needs, f"{note} {needs.unpacking}" if needs.unpacked_from else note
