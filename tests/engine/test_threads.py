"""The choice of a thread count, on a simulated machine."""

import pytest
import torch

from hub.engine.threads import ThreadTuner


class Machine:
    """Eight cores, of which other programs leave `free`. A thread without a core holds up all the others."""

    def __init__(self, monkeypatch, fixed=None):
        self.free, self.threads, self.now, self.cpu = 8, 8, 0.0, 0.0
        monkeypatch.setattr(torch, "get_num_threads", lambda: self.threads)
        monkeypatch.setattr(torch, "set_num_threads", lambda count: setattr(self, "threads", count))
        self.tuner = ThreadTuner(fixed, clock=lambda: self.now, cpu_clock=lambda: self.cpu)

    def seconds(self, threads):
        return 0.08 / threads if threads <= self.free else 0.24 / self.free

    def decode(self, seconds):
        """The counts that its steps used."""
        counts, end = [], self.now + seconds
        while self.now < end:
            with self.tuner.step(decoding=True) as rows:
                rows.append(1)
                counts.append(self.threads)
                self.now += self.seconds(self.threads)
                self.cpu += self.seconds(self.threads) * min(self.threads, self.free)
            assert self.threads == 8
        return counts


def test_an_idle_machine_never_tries_fewer(monkeypatch):
    assert set(Machine(monkeypatch).decode(30)) == {8}


@pytest.mark.parametrize("free", [1, 3, 6])
def test_threads_follow_the_free_cores_down_and_up_again(free, monkeypatch):
    machine = Machine(monkeypatch)
    machine.decode(1)
    machine.free = free
    assert len(machine.decode(10)) > 0.85 * 10 / machine.seconds(free)
    machine.free = 8
    assert machine.decode(30)[-1] == 8


def test_a_fixed_count_stays(monkeypatch):
    machine = Machine(monkeypatch, fixed=5)
    machine.free = 2
    assert set(machine.decode(10)) == {5}
