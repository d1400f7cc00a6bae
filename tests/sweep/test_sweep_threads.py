"""How units share a process: threads, memory, Ctrl-C and the progress bar."""

import io
import re
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

from fastelm import make_random_rbf, study, sweep
from fastelm._core import Cancelled, Team
from fastelm._runtime import budget as budget_module
from fastelm._runtime.budget import Budget
from fastelm._sweep import local

X = np.random.default_rng(0).normal(size=(60, 3))
y = np.sin(X.sum(axis=1))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.fixture
def hundred_bytes_free(monkeypatch):
    monkeypatch.setattr(budget_module, "available_memory", lambda: 100)


def test_idle_threads_are_shared_among_running_units():
    allowance = Team(5, False)
    budget = Budget(allowance)
    budget.donate(3)
    with budget.admit(1) as first:
        with budget.admit(1) as second:
            assert (first.threads, second.threads) == (3, 2)
            allowance.threads = 2
        assert first.threads == 2


@pytest.mark.usefixtures("hundred_bytes_free")
def test_a_unit_that_waits_for_memory_lends_its_thread():
    budget = Budget()

    def second_unit():
        with budget.admit(50) as members:
            return members.threads

    with ThreadPoolExecutor(1) as pool:
        with budget.admit(50) as first:
            second = pool.submit(second_unit)
            wait_until(lambda: first.threads == 2)
            assert not second.done()
        assert second.result() == 1


@pytest.mark.usefixtures("hundred_bytes_free")
def test_units_too_large_to_run_together_take_turns(monkeypatch):
    running, counts = set(), []

    def run_unit(unit, data, team, checkpoint, advance):
        running.add(unit)
        time.sleep(0.01)
        counts.append(len(running))
        running.remove(unit)
        return np.zeros((1, 10))

    monkeypatch.setattr(local, "run_unit", run_unit)
    sweep(X, y, n_hidden=5, n_repeats=8, n_threads=4)
    assert counts == [1] * 8


def test_the_last_unit_gets_every_thread(monkeypatch):
    def run_unit(unit, data, team, checkpoint, advance):
        if unit.repeat == 0:
            wait_until(lambda: team.threads == 4)
        return np.full((1, 10), team.threads)

    monkeypatch.setattr(local, "run_unit", run_unit)
    assert sweep(X, y, n_hidden=5, n_repeats=3, n_threads=4).scores[0, 0, 0, 0] == 4


def test_concurrent_sweeps_give_the_serial_scores_and_restore_blas():
    def scores(seed):
        return sweep(X, y, ["tanh", "relu"], [5, 80], cv=3, random_state=seed).scores

    serial, before = list(map(scores, range(4))), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(scores, range(4))), serial)
    assert threadpool_info() == before


def test_ctrl_c_cancels_the_core_and_leaves_no_thread(monkeypatch):
    started, stopped, real_unit = [], [], local.run_unit

    def endless_unit(unit, data, team, checkpoint, advance):
        started.append(unit)
        if unit.repeat == 1:
            wait_until(lambda: len(started) == 2)
            signal.raise_signal(signal.SIGINT)
        with pytest.raises(Cancelled):
            wait_until(lambda: real_unit(unit, data, team, lambda: None) is None)
        stopped.append(unit)
        raise Cancelled

    monkeypatch.setattr(local, "run_unit", endless_unit)
    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        sweep(X, y, n_hidden=5, n_repeats=50, n_threads=2)
    assert len(stopped) == len(started) == 2
    assert set(threading.enumerate()) <= threads


def test_an_error_in_a_unit_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(local, "run_unit", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sweep(X, y, n_hidden=5, n_repeats=50, n_threads=2)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_drawn_only_in_a_terminal(monkeypatch, capsys, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    study({"[red]\x1b[2J": (X, y)}, "tanh", 5, progress=True)
    assert capsys.readouterr().out == ""
    if terminal:
        assert "remaining" in stream.getvalue()
        assert r"[red]\x1b[2J" in stream.getvalue()
    else:
        assert stream.getvalue() == ""


@pytest.mark.parametrize("as_study", [False, True])
def test_memory_is_required_for_the_threads_that_were_asked_for(monkeypatch, as_study):
    def required(n_threads):
        with pytest.raises(MemoryError) as refusal:
            run(*data, "relu", [2000], n_threads=n_threads)
        return float(re.search(r"needs about ([\d.]+) MB", str(refusal.value))[1])

    X, y = make_random_rbf(20_000, 5, random_state=0)
    run, data = (study, [{"data": (X, y)}]) if as_study else (sweep, [X, y])
    monkeypatch.setattr("fastelm._runtime.resources.available_memory", lambda: 0)
    assert required(1) < required(8)
