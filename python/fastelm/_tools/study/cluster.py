"""Run units on a Dask cluster."""

from __future__ import annotations

import math
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from weakref import WeakKeyDictionary

import fastelm
from fastelm._runtime.budget import Budget
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.local import require_unit_memory
from fastelm._sweep.loop import Advance, Collector
from fastelm._sweep.unit import Outcome, Unit, run_unit

try:
    import distributed
    from distributed.comm import CommClosedError
except ImportError as error:
    raise ImportError("Running on a cluster needs Dask: pip install 'fastelm[dask]'") from error

_CONNECT_SECONDS = 10
_WORKER_MEMORY_SHARE = 0.6  # Dask starts to spill there, pauses at 0.8 and kills at 0.95

_budgets: WeakKeyDictionary[distributed.Worker, Budget] = WeakKeyDictionary()


@contextmanager
def connect(client: distributed.Client | str) -> Iterator[distributed.Client]:
    """Yield `client` itself, or a client of the scheduler at that address, closed afterwards."""
    if isinstance(client, distributed.Client):
        yield client
        return
    if not isinstance(client, str):
        raise ValueError(f"client must be a distributed.Client or an address, not {client!r}.")
    try:
        own = distributed.Client(client, set_as_default=False, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {client!r} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    with own:
        yield own


def run_on_cluster(
    units: Sequence[Unit],
    datasets: Mapping[str, Dataset],
    collect: Collector,
    advance: Advance,
    *,
    client: distributed.Client,
) -> None:
    """Run `units` on the client's workers, and pass their outcomes to `collect` as they finish."""
    if not client.nthreads():
        warnings.warn(
            "The cluster has no workers yet: start some with `dask worker`.", stacklevel=2
        )
    futures: dict[distributed.Future, Unit] = {}
    try:
        futures.update(zip(_submit(client, units, datasets), units, strict=True))
        for batch in distributed.as_completed(list(futures), loop=client.loop).batches():
            finished = [future for future in batch if future.status == "finished"]
            outcomes = client.gather(finished)
            collect(
                {futures.pop(f): outcome for f, outcome in zip(finished, outcomes, strict=True)}
            )
            # What is left has failed, and raises here, or was lost with its worker and is rerun.
            for future in batch:
                if future in futures:
                    outcome = future.result()
                    collect({futures.pop(future): outcome})
    except (distributed.KilledWorker, CancelledError, CommClosedError) as error:
        raise ConnectionError(
            f"The cluster could not finish the study ({error}). Check the scheduler and "
            "the workers' memory, then run again; with `out`, finished work is kept."
        ) from error
    finally:
        if futures and client.status == "running":
            with suppress(OSError):
                client.cancel(list(futures))


def _submit(
    client: distributed.Client, units: Sequence[Unit], datasets: Mapping[str, Dataset]
) -> list[distributed.Future]:
    """Make the datasets one task's result, which each worker fetches once and then keeps.

    Scattered data would be lost for good with the last worker that holds it; a task can be rerun.

    It is one task for them all because Dask queues a group of tasks only while the group depends
    on fewer than five others. Otherwise it hands every unit to a worker at once, and a worker's
    death counts against each of them. A key's first element names its group, so that other
    studies on the cluster do not count towards the five.
    """
    token = uuid.uuid4().hex
    parcel = _Parcel({unit.dataset: datasets[unit.dataset] for unit in units})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(parcel, key=(f"fastelm-data-{token}", 0))
    return client.map(
        _run_on_worker,
        units,
        datasets=shared,
        version=fastelm.__version__,
        key=[(f"fastelm-unit-{token}", index) for index in range(len(units))],
    )


class _Parcel:
    """Hides the datasets from Dask, which would take apart a dataclass given as an argument."""

    def __init__(self, datasets: dict[str, Dataset]) -> None:
        self.datasets = datasets

    def __call__(self) -> dict[str, Dataset]:
        return self.datasets


def _run_on_worker(unit: Unit, datasets: Mapping[str, Dataset], version: str) -> Outcome:
    if version != fastelm.__version__:
        raise ValueError(
            f"A worker has fastelm {fastelm.__version__} but the client has {version}. "
            "Install the same version on every machine."
        )
    data, worker = datasets[unit.dataset], distributed.get_worker()
    limit = worker.memory_manager.memory_limit or math.inf
    if data.unit_bytes() > limit:
        raise MemoryError(
            f"One unit of {unit.dataset!r} needs {data.unit_bytes() / 1e9:.3g} GB, but a worker "
            f"may use {limit / 1e9:.3g} GB. Raise its --memory-limit, or lower n_hidden."
        )
    budget = _budgets.setdefault(worker, Budget(memory_limit=_WORKER_MEMORY_SHARE * limit))
    with budget.admit(data.unit_bytes()) as team:
        require_unit_memory(data, None)
        return run_unit(unit, data, team, budget.checkpoint)
