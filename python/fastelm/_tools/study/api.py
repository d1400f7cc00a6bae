"""The public `study`, and the form of it that takes a protocol."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from fastelm._backend.activation import ActivationLike
from fastelm._backend.layer import RandomStateLike
from fastelm._backend.types import ClassWeight, Folding, Scoring, TableLike
from fastelm._model.collecting import collected
from fastelm._runtime.resources import resolve_threads
from fastelm._runtime.text import terminal_text
from fastelm._sweep.cautions import cautions
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.design import Design
from fastelm._sweep.local import require_unit_memory, run_on_threads
from fastelm._sweep.loop import RunUnits, run_sweeps, units_of, warn_of_failures
from fastelm._tools.study.database import open_for_writing
from fastelm._tools.study.result import StudyResult
from fastelm._tools.study.store import Store

if TYPE_CHECKING:
    from distributed import Client

PerDataset = ArrayLike | Mapping[str, ArrayLike | None]  # one value for all, or one by each name

_CALLER_OF_STUDY = 3  # the stack level, seen from run_study


def study(
    datasets: Mapping[str, tuple[TableLike, ArrayLike]],
    activation: ActivationLike | Iterable[ActivationLike] = "all",
    n_hidden: int | Iterable[int] = range(100, 5001, 100),
    *,
    out: str | os.PathLike[str] | None = None,
    client: Client | str | None = None,
    cv: Folding = 10,
    n_repeats: int = 1,
    groups: PerDataset | None = None,
    alpha: float | Iterable[float] = 0.0,
    fit_intercept: bool | str = "auto",
    sample_weight: PerDataset | None = None,
    class_weight: ClassWeight = None,
    init: str = "uniform",
    direct_links: bool = False,
    scale: str | None = "standard",
    scale_per_fold: bool = False,
    weight_scale: float | str | Iterable[float | str] = 1.0,
    dropout: float | Iterable[float] = 0.0,
    return_train_score: bool = False,
    task: str | Mapping[str, str] = "auto",
    scoring: Scoring | Sequence[Scoring] | None = None,
    random_state: RandomStateLike = None,
    n_threads: int | None = None,
    progress: bool = False,
) -> StudyResult:
    """Sweep several datasets. Each gets the scores that `sweep` gives it with the same seed.

    Parameters
    ----------
    datasets : {name: (X, y)}
    out : folder, optional
        Each finished unit (dataset, activation, weight scale, repeat) is committed to
        `out/study.sqlite`, and the same call resumes from there; with `random_state=None` it reuses
        the stored seed, and with `fit_intercept="auto"` the stored choice. More of those four
        extend the study, and any other change is refused. At the end the folder gets scores.csv,
        report.html, table.md, table.tex and figures/, and `load_study` reopens it.
    client : distributed.Client or a scheduler's address, optional
        Run the units on a Dask cluster, whose workers' thread counts replace `n_threads`.
    groups, task, sample_weight
        As in `sweep`, or a mapping from dataset names to such values.

    The other arguments are those of `sweep`.

    Examples
    --------
    >>> import fastelm
    >>> datasets = {f"d={d}": fastelm.make_random_rbf(200, d, random_state=0) for d in (10, 20)}
    >>> results = fastelm.study(datasets, ["mish", "relu"], [2, 40], random_state=0)
    >>> {name: result.best.n_hidden for name, result in results.items()}
    {'d=10': 40, 'd=20': 40}
    """
    return run_study(**locals(), write=_write_outputs)  # every argument, under its own name


def run_study(
    datasets: Mapping[str, tuple[TableLike, ArrayLike]],
    activation: ActivationLike | Iterable[ActivationLike] = "all",
    n_hidden: int | Iterable[int] = range(100, 5001, 100),
    *,
    out: str | os.PathLike[str] | None = None,
    client: Client | str | None = None,
    groups: PerDataset | None = None,
    sample_weight: PerDataset | None = None,
    task: str | Mapping[str, str] = "auto",
    random_state: RandomStateLike = None,
    n_threads: int | None = None,
    progress: bool = False,
    write: Callable[[StudyResult, Path], object] | None = None,
    command: str | None = None,
    **settings: Any,
) -> StudyResult:
    """`study` under any protocol. Only the store is written, unless `write(result, out)` is given.

    `write` runs while the folder is still locked, and `command` is stored for it to show again.
    `settings` are the other keywords of `Design.checked`.
    """
    _check_names(datasets, groups=groups, task=task, sample_weight=sample_weight)
    design = Design.checked(activation, n_hidden, random_state=random_state, **settings)
    resolve_threads(n_threads)  # a bad count is refused before the folder is touched
    runner: RunUnits = partial(run_on_threads, n_threads=n_threads)
    with ExitStack() as stack:
        if client is not None:
            from fastelm._tools.study.cluster import connect, run_on_cluster

            runner = partial(run_on_cluster, client=stack.enter_context(connect(client)))
        store = None if out is None else Store(stack.enter_context(open_for_writing(Path(out))))
        asked = design.fit_intercept
        if store is not None:
            design = store.continuing(design, keeps_seed=random_state is None)

        checked = {
            name: _check(name, pair, groups, sample_weight, task, design, n_threads)
            for name, pair in datasets.items()
        }
        done = {} if store is None else store.resume(design, checked, command)
        for name, data in checked.items():
            if client is None and any(unit not in done for unit in units_of(name, design)):
                require_unit_memory(data, n_threads)
            if asked == "auto" and data.targets.classes is None and not design.fit_intercept:
                warnings.warn(
                    f"{terminal_text(name)}: the study in {out} goes on as it began, without an "
                    "intercept. For scores with one, start it again in another folder.",
                    stacklevel=_CALLER_OF_STUDY,
                )
            for caution in cautions(data):
                warnings.warn(f"{terminal_text(name)}: {caution}", stacklevel=_CALLER_OF_STUDY)

        if store is not None and write is not None and (rest := store.left_out(design, checked)):
            warnings.warn(
                f"scores.csv and the report in {out} will cover only this run, and leave out "
                f"{terminal_text(', '.join(rest))}. The store still holds the rest: "
                "`fastelm report` on that folder writes the report of it all.",
                stacklevel=_CALLER_OF_STUDY,
            )

        commit = None if store is None else store.commit
        sweeps = run_sweeps(checked, design, runner, progress=progress, done=done, commit=commit)
        result = StudyResult(sweeps)
        if out is not None and write is not None:
            write(result, Path(out))
    for name, each in result.items():
        warn_of_failures(each, f"{terminal_text(name)}: ", stacklevel=_CALLER_OF_STUDY)
    return result


def _write_outputs(result: StudyResult, folder: Path) -> None:
    from fastelm._tools.report import write_outputs  # loads Matplotlib

    write_outputs(result, folder)


def _check_names(datasets: object, **per_dataset: object) -> None:
    if not (
        isinstance(datasets, Mapping) and datasets and all(isinstance(n, str) for n in datasets)
    ):
        raise ValueError("datasets must map one or more names, as text, to (X, y) pairs.")
    for argument, value in per_dataset.items():
        if isinstance(value, Mapping) and (unknown := [n for n in value if n not in datasets]):
            raise ValueError(f"{argument} names {unknown[0]!r}, which is not among the datasets.")


def _for_dataset(value: Any, name: str, default: Any = None) -> Any:
    return value.get(name, default) if isinstance(value, Mapping) else value


def _check(
    name: str,
    pair: object,
    groups: PerDataset | None,
    weights: PerDataset | None,
    task: str | Mapping[str, str],
    design: Design,
    n_threads: int | None,
) -> Dataset:
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise ValueError(f"Dataset {name!r} must be a pair (X, y).")
    groups, weights = _for_dataset(groups, name), _for_dataset(weights, name)
    own_task = _for_dataset(task, name, "auto")
    try:
        X, y, groups, weights = collected(pair[0], y=pair[1], groups=groups, sample_weight=weights)
        return Dataset.checked(X, y, groups, own_task, design, weights, n_threads)
    except ValueError as error:
        raise ValueError(f"Dataset {name!r}: {error}") from error
