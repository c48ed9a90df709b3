"""How far a model's predictions of some prose are from those of float32, for tests and for `make bench`."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

PROSE = """The ferry left before dawn, and by the time the sun was up the mainland had sunk to a grey line behind us.
Most of the passengers were islanders going home with their shopping. They slept against the windows or played cards
on a suitcase, and paid no attention to the sea. I stood outside until my hands were numb, because I had come a long
way to see it and felt that I ought to.

The island has one road, two churches and about four hundred people, a third of what it had a century ago. Herring
made it rich for a while. When the shoals moved north the curing yards closed, and the young went off to work in
shipyards and hospitals. Those who stayed kept sheep, mended each other's roofs, and learned to hold three jobs at
once. The woman who rented me a room also drove the school bus and read the rain gauge every morning at nine.

She told me that the hardest thing about the winter was not the cold but the wind, which could blow for a month without
a pause. You stopped hearing it after the first week, she said, and then one night it would drop and the silence would
wake you. Trees do not grow there unless they are planted behind a wall, and even then they stop at the height of the
wall, as level as a hedge.

On my second day I walked out to the old signal station. The path runs along the top of the cliffs, through heather and
short wet grass, and every few hundred yards a stream goes over the edge and is blown back as spray. Thousands of
birds nest on the ledges below. Each pair lays a single egg on the bare rock, and the chick jumps into the sea before
it can fly, with its father calling to it from the water.

The station itself is a square stone house with no roof. For sixty years two men lived there and wrote down the name
of every ship that passed, so that the owners could be told by telegraph. Their books are now in the village hall,
where anyone may read them. The handwriting is beautiful and almost nothing happens. I spent a whole wet afternoon
turning the pages, and was surprised at how sorry I felt when I came to the last entry, which records a coal boat
heading south and a light breeze from the west. Nobody had thought to add that the station would close that evening."""
PROMPT_TOKENS = 32
"""The prose up to here is read as a prompt. The predictions after it are compared."""


def prose_ids(folder, tokens):
    return AutoTokenizer.from_pretrained(folder).encode(" ".join(PROSE.split()))[:tokens]


def stock_model(folder, quant="none", dtype=torch.bfloat16):
    nf4 = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": dtype}
    settings = {"none": None, "8bit": {"load_in_8bit": True}, "4bit": nf4}[quant]
    options = {"quantization_config": BitsAndBytesConfig(**settings)} if settings else {}
    return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, device_map="cpu", **options)


@torch.inference_mode()
def stock_logits(model, ids):
    return model(torch.tensor([ids])).logits[0, PROMPT_TOKENS:].float()


@torch.inference_mode()
def fused_logits(folder, quant, ids):
    """Token by token, with the low-bit head, as an answer is decoded."""
    # Imported here, so that a process that measures the stock path holds none of ours.
    from hub.core.options import LoadOptions
    from hub.engine.batch import Chunk
    from hub.engine.fast_path import speed_up
    from hub.kernels.compiler import compiler
    from hub.models.cache_layers import new_cache
    from hub.models.loading import load_model

    compiler().done.wait()
    loaded = load_model(folder, LoadOptions(quant=quant, device="cpu"))
    runner, cache = speed_up(loaded.model).runner, new_cache(loaded.model.config)
    loaded.model(torch.tensor([ids[:PROMPT_TOKENS]]), cache=cache, logits_to_keep=1)
    return torch.cat(
        [runner.forward([Chunk([ids[at]], at, cache, exact=False)])[0] for at in range(PROMPT_TOKENS, len(ids))]
    )


def mean_divergence(reference, logits):
    expected, found = reference.log_softmax(-1), logits.log_softmax(-1)
    return float((expected.exp() * (expected - found)).sum(-1).mean())


def allowed_divergence(stock):
    return stock + max(0.1 * stock, 0.002)
