"""Every entry point, inside someone else's process."""

import ctypes
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
import scipy
from threadpoolctl import threadpool_info, threadpool_limits

import fastelm
from fastelm._runtime import blas_threads as limits
from fastelm._runtime.resources import resolve_threads
from fastelm._runtime.team import team

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process limits")


def every_entry_point(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 8))
    y = X[:, 0] * X[:, 1] > 0
    H = fastelm.hidden(X, *fastelm.random_layer(8, 300, seed), "mish")
    search = fastelm.ELMRegressorCV([20, 200], "mish", weight_scale=1, random_state=seed)
    return [
        fastelm.activate(H, "sigmoid"),
        fastelm.solve(H, y),
        fastelm.cv_path(H, y, [100, 300], np.arange(500) % 5),
        fastelm.sweep(X, y, ["relu", "tanh"], [50, 600], cv=3, random_state=seed).scores,
        fastelm.ELMClassifier(300, random_state=seed).fit(X, y).predict_proba(X),
        fastelm.ELMRegressor(100, random_state=seed).partial_fit(X, y).predict(X),
        fastelm.RandomLayer(random_state=seed).fit_transform(X),
        search.fit(X, y).predict(X),
        fastelm.pinv(H[:, :30]),
    ]


@pytest.fixture(scope="module")
def serial():
    return [every_entry_point(seed) for seed in range(3)]


def assert_same_answers(results, serial):
    for result, expected in zip(results, serial, strict=True):
        np.testing.assert_equal(result, expected)


def test_python_threads_get_the_serial_answers(serial):
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        assert_same_answers(list(pool.map(every_entry_point, range(3))), serial)
    assert threadpool_info() == before


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_joblib_gets_the_serial_answers(serial, backend):
    jobs = (joblib.delayed(every_entry_point)(seed) for seed in range(3))
    assert_same_answers(joblib.Parallel(2, backend=backend)(jobs), serial)


def test_threaded_calls_from_many_short_lived_threads():
    rng = np.random.default_rng(0)
    H, folds = rng.normal(size=(500, 600)), np.arange(500) % 3
    expected = fastelm.cv_path(H, H[:, 0], [300, 600], folds, n_threads=1)
    for n_threads in [2, 3, 8] * 4:
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(fastelm.cv_path, H, H[:, 0], [300, 600], folds, n_threads=n_threads)
        np.testing.assert_array_equal(job.result(), expected)


def test_joblibs_processes_divide_the_cores():
    counts = joblib.Parallel(2)(joblib.delayed(resolve_threads)(None) for _ in range(2))
    assert sum(counts) <= max(joblib.cpu_count(), 2)


def test_concurrent_calls_divide_the_cores(monkeypatch):
    monkeypatch.setattr("fastelm._runtime.team.resolve_threads", lambda n_threads: n_threads or 8)
    with team(None) as first:
        with team(None) as second, team(3) as explicit:
            assert (first.threads, second.threads, explicit.threads) == (4, 4, 3)
        assert first.threads == 8


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@pytest.fixture
def visible_blas():
    """threadpoolctl sees every BLAS that SciPy is built on, except Apple's Accelerate."""
    if not blas_threads():
        assert (
            scipy.show_config("dicts")["Build Dependencies"]["blas"]["name"].lower() == "accelerate"
        )
        pytest.skip("threadpoolctl can neither see nor limit Accelerate")


def test_accelerate_is_held_to_one_thread_by_its_own_switch(monkeypatch):
    """On a stand-in for the library, so that it runs on any system."""
    switch, for_workers = [0], []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)
    def set_threading(value):
        switch.append(value)
        return 0

    library = SimpleNamespace(BLASSetThreading=set_threading, BLASGetThreading=lambda: switch[-1])
    built_on = {"Build Dependencies": {"blas": {"name": "Accelerate"}}}
    monkeypatch.setattr(limits, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(
        limits, "ctypes", SimpleNamespace(**vars(ctypes) | {"CDLL": lambda _: library})
    )
    monkeypatch.setattr(scipy, "show_config", lambda _: built_on)
    monkeypatch.setattr(fastelm._core, "limit_workers_with", for_workers.append)
    found = limits.blas_libraries.__wrapped__()
    monkeypatch.setattr(limits, "blas_libraries", lambda: found)
    with team(None):
        assert switch == [0, 1]
    assert switch == [0, 1, 0]
    assert for_workers[-1] == ctypes.cast(set_threading, ctypes.c_void_p).value


@pytest.mark.usefixtures("visible_blas")
def test_any_thread_holds_blas_to_one_while_another_has_set_its_limit():
    def inside_a_call():
        before = blas_threads()
        with team(None):
            inside = blas_threads()
        return inside, blas_threads() == before

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        assert pool.submit(inside_a_call).result() == ({1}, True)


@pytest.mark.usefixtures("visible_blas")
def test_other_threads_can_still_limit_blas_after_a_call():
    def limited():
        with threadpool_limits(1):
            return blas_threads()

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        fastelm.solve([[1.0]], [1.0])
        assert pool.submit(limited).result() == {1}


@pytest.mark.parametrize("limit", [1, 2])
def test_blas_threads_and_subnormals_are_left_as_they_were(limit):
    with threadpool_limits(limit):
        before = threadpool_info()
        every_entry_point(0)
        with pytest.raises(ValueError, match="overflow"):
            fastelm.hidden([[1e3]], [[1.0]], [0.0], "max_elu")
        assert threadpool_info() == before
    tiny = sys.float_info.min
    assert tiny / 4 * 4 == tiny


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_a_threaded_fit_can_work(run_python, tmp_path):
    script = f"""
        import os, signal, warnings
        import numpy as np
        import fastelm

        warnings.filterwarnings("ignore", ".*multi-threaded.*")
        X = np.random.default_rng(0).normal(size=(3000, 10))
        y = X[:, 0] > 0
        model = fastelm.ELMClassifier(300, random_state=0, n_threads=2)
        expected = model.fit(X, y).decision_function(X)
        fastelm.save(model, {str(tmp_path / "model.elm")!r})
        if os.fork() == 0:
            signal.alarm(120)
            loaded = fastelm.load({str(tmp_path / "model.elm")!r})
            results = loaded.decision_function(X), loaded.fit(X, y).decision_function(X)
            fastelm.sweep(X, y, "mish", [50, 100], n_threads=2)
            os._exit(0 if all((result == expected).all() for result in results) else 1)
        print(os.wait()[1], (model.fit(X, y).decision_function(X) == expected).all())
    """
    assert run_python(script) == "0 True"


@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_reaches_the_core(n_threads):
    rng = np.random.default_rng(0)
    H, T = np.asfortranarray(rng.normal(size=(4000, 4000))), np.ones((4000, 1), order="F")
    out = []

    def long_call(members):  # with `map`, no bytecode runs between the return and the append
        request = fastelm._core.Request(
            range(10, 4001, 10), [0.0], False, False, fastelm._core.Routes.any
        )
        arguments = members, fastelm._core.UserMatrix(H), T, None, np.arange(4000) % 10, request
        out.extend(map(fastelm._core.cv_path, *zip(arguments)))

    with team(n_threads) as members:
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            long_call(members)
    assert not out


@linux_only
def test_an_allocation_that_fails_in_the_core_is_a_memory_error(run_python):
    script = """
        import resource
        import numpy as np, psutil
        import fastelm, fastelm._runtime.resources

        H = np.asfortranarray(np.random.default_rng(0).normal(size=(4000, 6000)))
        call = lambda n: fastelm.cv_path(H[:n], H[:n, 0], [500, 6000], np.arange(n) % 5)
        before = call(400)
        fastelm._runtime.resources.available_memory = lambda: 10**12
        room = psutil.Process().memory_info().vms + 220_000_000
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        try:
            call(4000)
        except MemoryError as error:
            print(error)
        print((call(400) == before).all())
    """
    assert run_python(script) == "out of memory; use fewer neurons, rows or threads\nTrue"


@linux_only
@pytest.mark.parametrize(("megabytes", "outcome"), [(2, "ulimit"), (40, "ulimit"), (300, "done")])
def test_a_tight_limit_on_addresses_neither_hangs_nor_kills(run_python, megabytes, outcome):
    script = f"""
        import resource, signal
        import numpy as np, psutil
        from fastelm import ELMClassifier, sweep

        X = np.random.default_rng(0).normal(size=(600, 10))
        room = psutil.Process().memory_info().vms + {megabytes} * 10**6
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        signal.alarm(120)
        try:
            ELMClassifier(300, n_threads=32).fit(X, X[:, 0] > 0)
            sweep(X, X[:, 0] > 0, "all", [100, 200], n_threads=32)
            print("done")
        except MemoryError as error:
            print(error)
    """
    assert outcome in run_python(script)


@pytest.mark.parametrize("spins", ["", "7"])
def test_importing_leaves_the_environment_as_it_was(run_python, spins):
    script = "import os; before = dict(os.environ); import fastelm; print(os.environ == before)"
    assert run_python(script, **{"GOMP_SPINCOUNT": spins} if spins else {}) == "True"


def test_the_array_functions_load_no_heavy_library(run_python):
    script = """
        import sys
        import fastelm

        fastelm.solve(fastelm.hidden([[1.0]], *fastelm.random_layer(1, 2, 0), "mish"), [1.0])
        fastelm.build_info()
        print({"sklearn", "pandas", "matplotlib", "dask"} & set(sys.modules))
    """
    assert run_python(script) == "set()"
