import threading
from itertools import count

import pytest

from hub.core.errors import ModelError
from hub.jobs.job import UNATTENDED_SECONDS, Job, JobState
from hub.jobs.registry import MOST_EACH, Jobs
from tests.loopback import wait_until


def quick(result):
    def step():
        yield f"half of {result}"
        yield result

    return step


def held(opened, result):
    def step():
        while not opened.wait(0.005):
            yield f"half of {result}"
        yield result

    return step


@pytest.fixture
def opened():
    yield (event := threading.Event())
    event.set()


def test_a_stopped_job_keeps_what_it_has_and_resumes_with_the_unfinished_step(opened):
    job = Job([quick("a"), held(opened, "b"), quick("c")])
    job.start()
    wait_until(lambda: job.look().current == "half of b")
    job.stop()
    assert job.wait(60)
    assert job.look() == JobState(("a",), "half of b")
    opened.set()
    job.start()
    assert job.wait(60)
    assert job.look() == JobState(("a", "b", "c"))


def test_a_job_that_nobody_asks_about_stops(opened):
    now = [0.0]
    job = Job([held(opened, "a")], clock=lambda: now[0])
    job.start()
    now[0] += UNATTENDED_SECONDS + 1
    assert job.wait(60)
    assert (job.look().results, job.look().running) == ((), False)


def test_an_unattended_job_goes_on_to_its_end():
    job = Job([quick("a")], clock=count(step=UNATTENDED_SECONDS + 1).__next__, unattended=True)
    job.start()
    assert job.wait(60)
    assert job.look().results == ("a",)


@pytest.mark.parametrize(("error", "said"), [(ModelError("It is gated."), "It is gated."), (KeyError("x"), "The log")])
def test_a_failure_ends_the_job_with_its_cause(error, said):
    def fail():
        raise error

    job = Job([quick("a"), fail])
    job.start()
    assert job.wait(60)
    assert job.look().results == ("a",)
    assert said in job.look().error


def test_a_job_is_its_callers_alone_and_a_crowd_of_them_costs_only_that_caller():
    jobs, mine, theirs = Jobs(), [Job([]) for _ in range(MOST_EACH + 1)], Job([])
    jobs.add("them", theirs)
    for job in mine:
        jobs.add("me", job)
    assert [jobs.find("me", job.id) for job in (*mine, theirs)] == [None, *mine[1:], None]
    assert jobs.find("them", theirs.id) is theirs


def test_steps_run_together_and_one_that_finished_ahead_is_not_done_again(opened):
    runs = []

    def counted():
        runs.append(1)
        yield "b"

    job = Job([held(opened, "a"), counted], lambda _finished: 2)
    job.start()
    wait_until(lambda: runs and job.look().current == "half of a")
    assert not job.wait(0.2) and job.look().results == ()
    job.stop()
    assert job.wait(60)
    opened.set()
    assert (list(job.follow())[-1], runs) == (JobState(("a", "b")), [1])
