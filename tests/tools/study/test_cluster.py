"""Studies on a real Dask scheduler with worker processes, on loopback."""

import socket
from collections import Counter

import numpy as np
import psutil
import pytest

from fastelm._tools.study.store import Store
from test_load_study import EVERY_AXIS
from test_study import CLASSES, CONTROLS, DATASETS, X, assert_same, execute, run

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit="1GB",
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_results_equal_local_ones_and_data_travels_once(client):
    def data_received(dask_worker):
        transfers = dask_worker.transfer_incoming_log
        return [key for each in transfers for key in each["keys"] if "fastelm-data" in key[0]]

    assert_same(run(client=client, n_repeats=20), run(n_repeats=20))
    copies = [Counter(keys) for keys in client.run(data_received).values()]
    assert {count for worker in copies for count in worker.values()} == {1}


def test_weight_scales_dropout_and_training_scores_run_there(client, tmp_path):
    assert_same(run(tmp_path, CLASSES, client=client, **CONTROLS), run(None, CLASSES, **CONTROLS))


def test_units_of_many_datasets_wait_in_the_schedulers_queue(client):
    def states_entered(dask_scheduler):
        return [step.finish for step in dask_scheduler.transition_log if "unit" in step.key[0]]

    client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_log.clear())
    run(client=client, datasets=dict.fromkeys("abcdefgh", DATASETS["numbers"]), n_repeats=1)
    # Two workers of one thread take two units each. The other twelve must not be handed out yet.
    assert client.run_on_scheduler(states_entered).count("queued") >= 12


def test_an_address_serves_as_a_client_and_failures_are_kept(client):
    settings = {"activation": ["max_elu", "tanh"], "scale": None, "scoring": "neg_max_error"}
    with pytest.warns(UserWarning, match="max_elu failed"):
        remote, here = run(client=client.scheduler.address, **settings), run(**settings)
    assert_same(remote, here)
    assert remote["numbers"].failures == here["numbers"].failures


def test_every_axis_and_a_custom_function_run_on_workers(client):
    remote, here = (run(None, CLASSES, client=each, **EVERY_AXIS) for each in (client, None))
    assert remote["classes"].to_frame().equals(here["classes"].to_frame())


def test_a_unit_beyond_the_workers_memory_is_refused(client):
    with pytest.raises(MemoryError, match="--memory-limit"):
        run(client=client, datasets={"wide": (X, X[:, 0])}, n_hidden=10**7)


def test_a_study_outlives_a_killed_worker(client, tmp_path, monkeypatch):
    victims, commit = [client.cluster.workers[0].pid], Store.commit
    stored_at_kill = []

    def kill_and_commit(store, outcomes):
        commit(store, outcomes)
        if victims:
            psutil.Process(victims.pop()).kill()
            stored_at_kill.append(len(outcomes))

    monkeypatch.setattr(Store, "commit", kill_and_commit)
    settings = {
        "datasets": {"numbers": DATASETS["numbers"]},
        "n_hidden": np.arange(1, 30),
        "n_repeats": 30,
    }
    assert_same(run(tmp_path, client=client, **settings), run(**settings))
    assert stored_at_kill[0] < execute(tmp_path, "SELECT count(*) FROM units")[0][0] == 60


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("fastelm._tools.study.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="No Dask scheduler answers"):
            run(client=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
