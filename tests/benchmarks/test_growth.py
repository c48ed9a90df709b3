import time
from contextlib import contextmanager

import pytest

from benchmarks.growth.__main__ import AREAS, cases_of
from benchmarks.growth.cases import Case, Cost, Result, table_row
from benchmarks.growth.measuring import Unmeasured, measure


@contextmanager
def hoard(megabytes, folder):
    set_up = b"s" * 100_000_000

    def work():
        held = b"w" * (megabytes * 1_000_000)
        time.sleep(0.5)
        return Result(len(held) + len(set_up), "kept")

    yield work


HOARD = Case("a hoard", 5, "MB", hoard)


@pytest.mark.slow
def test_only_the_work_is_measured():
    cost = measure(HOARD, 50)
    assert cost.result == Result(150_000_000, "kept")
    assert 45e6 < cost.memory < 60e6


@pytest.mark.slow
def test_a_run_that_takes_too_much_memory_is_ended():
    with pytest.raises(Unmeasured, match="over 20 MB"):
        measure(HOARD, 50, most_memory=20_000_000)


def test_a_row_gives_ratios_but_none_of_noise():
    usual, large = Cost(Result(2000, "read"), 0.1, 1000), Cost(Result(20_000, "refused"), 2.5, 3_000_000)
    assert table_row(HOARD, usual, large) == (
        "| a hoard | 5 → 50 MB | 2.0 kB → 20 kB (×10.0) | 100 ms → 2.5 s (×25.0) | 0 MB → 3 MB | read → refused |"
    )


@pytest.mark.slow
@pytest.mark.parametrize("area", AREAS)
def test_the_first_row_of_an_area_runs(area):
    case = cases_of(area)[0]
    result = measure(case, case.usual).result
    assert result.bytes or result.outcome
