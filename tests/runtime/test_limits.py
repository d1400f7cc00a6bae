"""The cores and memory that a process may use, and the refusal of work beyond them."""

import sys

import numpy as np
import pytest

import fastelm
from fastelm._runtime import resources

X, y = np.arange(80.0).reshape(40, 2), np.arange(40) % 2
HUGE = np.broadcast_to(1.0, (30_000, 30_000))


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Writes the files of a control group that this process then seems to be in."""

    def enter(membership, files):
        for name, text in {**files, "membership": membership}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
        monkeypatch.setattr(resources, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
        resources._cpu_quota.cache_clear()

    yield enter
    resources._cpu_quota.cache_clear()


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
@pytest.mark.parametrize(
    ("cores", "variable", "membership", "files", "expected"),
    [
        (16, "", "0::/", {"cpu.max": "max 100000"}, 16),
        (200, "", "0::/", {}, 64),
        (16, "3,2", "0::/", {}, 3),
        (16, "many", "0::/", {}, 16),
        (16, "8", "0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        (16, "", "4:cpu:/", {"cpu/cpu.cfs_quota_us": "500", "cpu/cpu.cfs_period_us": "100"}, 5),
        (16, "", "4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 16),
    ],
)
def test_default_threads(container, monkeypatch, cores, variable, membership, files, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(cores)))
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    container(membership, files)
    assert fastelm.build_info()["threads"] == expected


def test_a_containers_memory_limit_is_kept(container):
    stat = "anon 1\nactive_file 20000000\ninactive_file 30000000"
    container(
        "0::/", {"memory.max": "200000000", "memory.current": "150000000", "memory.stat": stat}
    )
    with pytest.raises(MemoryError, match=r"needs about .* 100 MB is available; lower"):
        fastelm.ELMClassifier(100_000).fit(X, y)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fastelm.random_layer(1000, 10**9, 0),
        lambda: fastelm.RandomLayer(10**9).fit(np.ones((2, 1000))),
        lambda: fastelm.ELMRegressor(10**9).partial_fit(X, y),
        lambda: fastelm.ELMClassifierCV(10**9).fit(X, y),
        lambda: fastelm.ELMClassifierCV(range(1, 10**9)).fit(X, y),
        lambda: fastelm.sweep(X, y, n_hidden=10**9),
        lambda: fastelm.sweep(X, y, n_hidden=10**30),
        lambda: fastelm.sweep(X, y, n_hidden=range(1, 10**9)),
        lambda: fastelm.study({"data": (X, y)}, n_hidden=10**9),
        lambda: fastelm.cv_path(X, y, range(1, 10**9), y),
        lambda: fastelm.pinv(HUGE),
        lambda: fastelm.solve(HUGE, HUGE[0]),
    ],
)
def test_impossible_work_is_refused_with_advice(call):
    with pytest.raises(MemoryError, match=r"lower|fewer"):
        call()


def test_an_svd_beyond_lapacks_integers_is_refused_whatever_the_memory(monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 10**15)
    with pytest.raises(MemoryError, match="32-bit integers"):
        fastelm.pinv(HUGE)
