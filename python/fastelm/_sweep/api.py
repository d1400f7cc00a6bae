"""The public `sweep`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from functools import partial

from numpy.typing import ArrayLike

from fastelm._backend.activation import ActivationLike
from fastelm._backend.layer import RandomStateLike
from fastelm._backend.types import ClassWeight, Folding, Scoring, TableLike
from fastelm._sweep.cautions import cautions
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.design import Design
from fastelm._sweep.local import require_unit_memory, run_on_threads
from fastelm._sweep.loop import run_sweeps, warn_of_failures
from fastelm._sweep.result import SweepResult


def sweep(
    X: TableLike,
    y: ArrayLike,
    activation: ActivationLike | Iterable[ActivationLike] = "mish",
    n_hidden: int | Iterable[int] = range(100, 5001, 100),
    *,
    cv: Folding = 10,
    n_repeats: int = 1,
    groups: ArrayLike | None = None,
    alpha: float | Iterable[float] = 0.0,
    fit_intercept: bool | str = "auto",
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    init: str = "uniform",
    direct_links: bool = False,
    scale: str | None = "standard",
    scale_per_fold: bool = False,
    weight_scale: float | str | Iterable[float | str] = 1.0,
    dropout: float | Iterable[float] = 0.0,
    return_train_score: bool = False,
    task: str = "auto",
    scoring: Scoring | Sequence[Scoring] | None = None,
    random_state: RandomStateLike = None,
    n_threads: int | None = None,
    progress: bool = False,
) -> SweepResult:
    """Cross-validate an ELM at every width and activation, sharing the work between the fits.

    Each fit minimises `|H beta - T|^2 + alpha |beta|^2` over its training rows, with least norm,
    where `H = f(X W + b)` and T is y, one-hot for classes. Each repeat draws new folds and one
    layer of the largest width; a narrower model uses its first neurons.

    Parameters
    ----------
    X : array or data frame of shape (N, d)
        Text, categories, dates and gaps are encoded, and wild cells tamed, as by `TableEncoder`.
    y : array of shape (N,), or (N, M) for several regression targets
    activation : a name, an Activation, a function of an array, "all", or a list of them
    n_hidden : the widths, in any order
    cv : int, scikit-learn splitter, or list of (train, test) indices
        A count gives shuffled folds, stratified for classes, that keep copies of a row together.
    n_repeats : int
    groups : array of shape (N,), optional
        Rows of a group stay on one side of every split. A `cv` that parts them is refused.
    alpha : float or list of floats
        The ridge penalty. Several are an axis of the grid.
    fit_intercept : bool or "auto"
        Add an intercept, which is not penalised. "auto" does so for regression alone.
    sample_weight : array of shape (N,), optional
        Weighs the rows in the scaling, the fits and the scores.
    class_weight : "balanced" or {label: weight}, optional
        Weighs the rows in the scaling and the fits, but not in the scores.
    init : "uniform", "normal" or "orthogonal"
        How W is drawn.
    direct_links : bool
        The readout also sees the scaled X, as in an RVFL network.
    scale : "standard", "minmax", "robust", "l2" or None
        Learnt once, from all rows and no labels, so that the folds can share H. A fold for which
        that could matter learns it from its training rows, and gets an H of its own.
    scale_per_fold : bool
        Give every fold its own scaling, balanced class weights and H.
    weight_scale : float, "auto" or a list of them
        Multiplies W but not b; "auto" is sqrt(3 / d). Several are an axis of the grid.
    dropout : float in [0, 1), or a list of them
        The rate of expected dropout, which adds `rate / (1 - rate)` times a neuron's sum of squares
        over the training rows to its penalty. Several are an axis of the grid.
    return_train_score : bool
        Also score each fit on the rows that trained it. The held-out scores stay the same.
    task : "auto", "classification" or "regression"
        "auto" follows `scoring`, if that is a metric of scikit-learn's. Otherwise it is
        classification for text, booleans and at most 20 whole numbers that repeat.
    scoring : a scikit-learn metric's name, a scorer or a list of them, optional
        Accuracy or R² by default. Of several, the first ranks.
    random_state : int, RandomState or Generator, optional
        Fixes the weights and folds. The seed used is `result.settings["random_state"]`.
    n_threads : int, optional
        Every core by default. The scores do not depend on it.
    progress : bool
        Show a progress bar, if standard error is a terminal.

    Returns
    -------
    SweepResult
        An activation that overflows is listed in its `failures`, with a warning. If all of them
        do, ValueError is raised.

    Examples
    --------
    >>> import fastelm
    >>> X, y = fastelm.load_dataset("breast_cancer")
    >>> best = fastelm.sweep(X, y, "mish", [2, 50, 500], random_state=0).best
    >>> best.n_hidden, round(best.score, 2)
    (50, 0.96)
    """
    design = Design.checked(
        activation,
        n_hidden,
        cv=cv,
        n_repeats=n_repeats,
        alpha=alpha,
        fit_intercept=fit_intercept,
        class_weight=class_weight,
        init=init,
        direct_links=direct_links,
        scale=scale,
        scale_per_fold=scale_per_fold,
        weight_scale=weight_scale,
        dropout=dropout,
        return_train_score=return_train_score,
        scoring=scoring,
        random_state=random_state,
    )
    runner = partial(run_on_threads, n_threads=n_threads)
    data = Dataset.checked(X, y, groups, task, design, sample_weight, n_threads)
    require_unit_memory(data, n_threads)
    for caution in cautions(data):
        warnings.warn(caution, stacklevel=2)
    result = run_sweeps({"sweep": data}, design, runner, progress=progress)["sweep"]
    _ = result.best  # raises if every activation failed
    warn_of_failures(result, "", stacklevel=2)
    return result
