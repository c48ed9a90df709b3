"""Greedy answers of SmolLM2-360M with drafting, against the same without."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks.files import downloaded
from benchmarks.ours import opened
from benchmarks.rows import Row, Selection, best_of, speed_row
from hub.cli.workloads import TASK, finished
from hub.core.events import Finished
from hub.core.messages import Message
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling
from hub.engine.protocol import Runner
from tests.real_models import TEXT_MODEL

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
TOKENS = 96
EDIT = """Rename the function to `summarize` in this code, and change nothing else. Answer with the code alone.

```python
def report(orders):
    totals = {}
    for order in orders:
        if order.status == "cancelled":
            continue
        price = order.quantity * order.unit_price
        totals[order.customer] = totals.get(order.customer, 0) + price
    ranked = sorted(totals.items(), key=lambda item: item[1], reverse=True)
    for customer, total in ranked[:10]:
        print(f"{customer:<20} {total:>10.2f}")
    return ranked
```"""


def drafting(runner: Runner, _: Selection) -> Iterator[Row]:
    with ExitStack() as stack:
        backends = [
            stack.enter_context(opened(runner, downloaded(MODEL), draft=draft))[0]
            for draft in ("none", LoadOptions().draft, TEXT_MODEL)
        ]
        answers: dict[int, Finished] = {}

        def speed(side: int, prompt: str) -> float:
            request = Request((Message.of("user", prompt),), Sampling(temperature=0, max_tokens=TOKENS))
            answers[side] = finished(backends[side].generate(request))
            return answers[side].tokens_per_second

        for work, prompt, target in (("an edit of code", EDIT, 2.0), ("free prose", TASK, 0.97)):
            speeds = best_of(*(partial(speed, side, prompt) for side in range(3)), rounds=2)
            for side, how, wanted in ((1, "drafting at its default", target), (2, "SmolLM2-135M drafting", None)):
                end = answers[side]
                note = (
                    f"{end.accepted_tokens} of {end.drafted_tokens} guesses accepted, in {end.completion_tokens} tokens"
                )
                yield speed_row(f"{work}, {how}", [speeds[side], speeds[0]], "`--draft none`", wanted, note)
