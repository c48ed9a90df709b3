"""A model that loops inside enforced JSON still ends with valid JSON; one that only repeats is left alone."""

import json

import pytest
import torch

from hub.core.messages import Message
from hub.core.request import Request, Sampling
from hub.engine.sampling import Samplers
from hub.output import Dialect
from tests.tiny.bytes_tokenizer import qwen_tokenizer

TOKENIZER = qwen_tokenizer()


def written(schema, start, cycle, afterwards="", max_tokens=200):
    """What comes of a model that wants `start` and then `cycle` for ever, or `afterwards` once it is overruled."""
    request = Request((Message.of("user", "?"),), schema=schema)
    samplers = Samplers(TOKENIZER, len(TOKENIZER), [TOKENIZER.eos_token_id], Dialect())
    sampler = samplers.start(request, Sampling(temperature=0, max_tokens=max_tokens), [], thinking=False)
    wishes, ids = TOKENIZER.encode(start + cycle * max_tokens), []
    while len(ids) < max_tokens and TOKENIZER.eos_token_id not in ids:
        logits, wish = torch.zeros(len(TOKENIZER)), wishes.pop(0) if wishes else TOKENIZER.eos_token_id
        logits[wish] = 10
        ids.append(sampler.choose(logits).id)
        if afterwards and ids[-1] != wish:
            wishes, afterwards = TOKENIZER.encode(afterwards), ""
    return json.loads(TOKENIZER.decode(ids, skip_special_tokens=True)), sampler.broke_loop


@pytest.mark.parametrize(
    ("start", "cycle"),
    [('{"a":"', "la "), ('{"a":1', "0"), ('{"a":[', "1,"), ('{"a":[', '"x",'), ('{"a":[', '{"b":[2,3]},')],
)
def test_a_loop_is_closed(start, cycle):
    value, broke = written({"type": "object"}, start, cycle)
    assert broke
    assert list(value) == ["a"]


def test_the_fields_after_a_loop_are_still_the_models_own():
    schema = {"properties": {"a": {"type": "integer"}, "b": {"type": "string"}}, "required": ["a", "b"]}
    value, _ = written({"type": "object", **schema}, '{"a":3', "14159", afterwards='"b":"Oslo, Norway"}')
    assert (len(str(value["a"])), value["b"]) == (24, "Oslo, Norway")


def test_data_that_repeats_and_ends_in_time_is_untouched():
    data = {"zeros": [0] * 40, "digits": "1" * 30}
    assert written({"type": "object"}, json.dumps(data, separators=(",", ":")), "") == (data, False)
