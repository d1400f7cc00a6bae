"""Timing and comparing, on a simulated machine whose clock and neighbours the tests control."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from fastelm._tools.bench import measure as measuring
from fastelm._tools.bench import plan, timing
from fastelm._tools.bench.comparison import Comparison
from fastelm._tools.bench.jobs.job import Job, Peer

COSTS = {"quick": 0.005, "usual": 0.03, "long": 0.4}


class Machine:
    """While a neighbour is busy, all work takes 60% longer."""

    def __init__(self, monkeypatch):
        self.now, self.costs, self.is_busy = 0.0, dict(COSTS), lambda now: False
        clock = SimpleNamespace(perf_counter=lambda: self.now, sleep=self.work)
        for module in measuring, timing:
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(measuring, "gauge", lambda *_: self.work(0.001))
        product = SimpleNamespace(dgemm=lambda *_, **__: self.work(0.02))
        monkeypatch.setattr(measuring, "blas", product)
        monkeypatch.setattr(plan, "on_one_thread", lambda: [(self.job, (name,)) for name in COSTS])
        monkeypatch.setattr(plan, "on_all_threads", lambda _: [(self.job, ("usual",))])
        monkeypatch.setattr(plan, "peak_order", lambda _: 100)

    def work(self, seconds):
        seconds *= 1.6 if self.is_busy(self.now) else 1
        self.now += seconds
        return seconds

    def job(self, name):
        peer = Peer("peer", lambda: self.work(3 * COSTS[name]), 0, lambda *_: 0.0, calls_needed=10)
        return Job(
            name,
            (1,),
            lambda threads: self.work(self.costs[name] * (0.2 + 0.8 / threads)),
            peer,
            floor=lambda: self.work(COSTS[name] / 2),
        )

    def verdicts_against(self, old):
        new = measuring.measure([1], lambda run: Comparison(old, run).in_doubt())
        return {each.new.job: each.verdict for each in Comparison(old, new).changes}


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


def first_run(counts=(1,)):
    return measuring.measure(counts, lambda run: [])


def test_the_figures_of_a_calm_machine(machine):
    run = first_run([1, 2, 4])
    usual = {each.threads: each for each in run.timings if each.job == "usual"}
    assert run.peak[1] == pytest.approx(2 * 100**3 / 0.02)
    assert run.speed_ups(usual[1]) == pytest.approx({1: 1, 2: 1 / 0.6, 4: 2.5})
    assert [usual[n].speed for n in (1, 2, 4)] == pytest.approx([30, None, 75])
    assert [usual[n].floors for n in (1, 2, 4)] == pytest.approx([2, None, None])
    turns = {each.job: len(each.seconds) for each in run.timings if each.threads == 1}
    assert turns["quick"] > turns["usual"] > turns["long"] == 3


def test_ratios_hold_through_a_busy_spell(machine):
    machine.is_busy = lambda now: now > 0.05
    assert [each.speed for each in first_run().timings] == pytest.approx([30] * 3)


@pytest.mark.parametrize("name", COSTS)
@pytest.mark.parametrize(("factor", "verdict"), [(1.3, "slower"), (1.05, "same"), (0.7, "faster")])
def test_a_change_of_one_job(machine, name, factor, verdict):
    old = first_run()
    machine.costs[name] *= factor
    assert machine.verdicts_against(old) == dict.fromkeys(COSTS, "same") | {name: verdict}


def test_busy_spells_neither_raise_an_alarm_nor_hide_a_slowdown(machine):
    old = first_run()
    spells = np.random.default_rng(0).random(5000) < 0.7
    machine.is_busy = lambda now: spells[int(now / 0.7)]
    for _ in range(10):
        assert set(machine.verdicts_against(old).values()) == {"same"}
    machine.costs["usual"] *= 1.3
    assert machine.verdicts_against(old) == {"quick": "same", "usual": "slower", "long": "same"}


def test_a_machine_that_stays_busy_cannot_tell(machine):
    old = first_run()
    calls = itertools.count()
    machine.is_busy = lambda now: next(calls) > 20  # the gauge has seen it calm
    assert machine.verdicts_against(old)["long"] == "unclear"


def test_a_busy_earlier_run_does_not_make_this_one_faster(machine):
    calls = itertools.count()
    machine.is_busy = lambda now: next(calls) > 20
    old = first_run()
    machine.is_busy = lambda now: False
    assert "faster" not in machine.verdicts_against(old).values()
