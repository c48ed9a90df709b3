from contextlib import closing
from itertools import count

from hub.engine.scheduler import Scheduler
from tests.fake_engine import FakeEngine, asking
from tests.families.harness import Answer, greedy, open_model, user
from tests.tiny import checkpoint


def test_a_real_load_lets_another_model_answer_and_is_none_the_worse():
    ticks, loading, other = count(), [], FakeEngine()
    with closing(Scheduler(active=2, memory_bytes=1 << 30, clock=lambda: next(ticks) / 50)) as runner:
        give_way = runner.give_way

        def counted():
            before = len(other.steps)
            give_way()
            loading.append(len(other.steps) - before)

        runner.give_way = counted
        with closing(runner.run(other, asking("old", tiles=0, tokens=10**9))) as answer:
            next(answer)
            backend = open_model(checkpoint("llama3"), runner, quant="8bit")
        assert sum(loading) > 100
        request = greedy(user("Hi"))
        Answer(backend.generate(request)).assert_equals(
            Answer(open_model(checkpoint("llama3"), quant="8bit").generate(request))
        )
