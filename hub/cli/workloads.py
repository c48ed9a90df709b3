"""The requests that speed is measured with, and how their timings are read."""

from collections.abc import Callable
from itertools import cycle, islice

from hub.core.errors import ModelError
from hub.core.events import Events, Finished, Prompted
from hub.core.messages import Message
from hub.core.request import Request, Sampling

Generate = Callable[[Request], Events]
Measure = Callable[[Request], Prompted | None]

TASK = "Write a long story about a lighthouse."
_FILLER = "the old man and his dog went down to the sea at night and saw a small boat come in"
_SEEDS = range(8)


def story_request(measure: Measure, prompt_tokens: int, answer_tokens: int) -> Request:
    """A request for a long answer, padded to about `prompt_tokens` with words that are one token each."""

    def padded(words: int) -> Request:
        text = " ".join([*islice(cycle(_FILLER.split()), words), TASK])
        return Request((Message.of("user", text),), Sampling(temperature=0.7, seed=0, max_tokens=answer_tokens))

    bare, sample = measure(padded(0)), measure(padded(20))
    if bare is None or sample is None:
        return padded(max(0, prompt_tokens - 40))
    return padded(max(0, (prompt_tokens - bare.tokens) * 20 // (sample.tokens - bare.tokens)))


def finished(events: Events) -> Finished:
    *_, last = events
    assert isinstance(last, Finished)
    return last


def long_answer(generate: Generate, request: Request) -> Finished:
    """The timings of an answer at least half as long as was allowed. A model that stops early gets another seed."""
    wanted = (request.sampling.max_tokens or 0) / 2
    answers = []
    for seed in _SEEDS:
        answers.append(finished(generate(Request(request.messages, Sampling(seed=seed).over(request.sampling)))))
        if answers[-1].completion_tokens >= wanted:
            break
    longest = max(answers, key=lambda answer: answer.completion_tokens)
    if longest.completion_tokens < 2:
        raise ModelError("This model ends every answer at once, so its decoding cannot be timed.")
    return longest


def prompt_speed(answer: Finished) -> float:
    """Tokens a second up to the first of the answer. Tokens from a cache do not count."""
    return (answer.prompt_tokens - answer.cached_tokens) / answer.first_token_seconds
