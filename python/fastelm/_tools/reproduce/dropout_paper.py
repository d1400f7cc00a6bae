"""The dropout paper's experiment, with expected dropout and ridge as further rivals."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold, train_test_split

import fastelm
from fastelm._runtime.progress import progress_bar
from fastelm._runtime.team import team

USUAL_RATE = 0.5
RATES = (0.0, 1e-4, 1e-3, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, USUAL_RATE)
PENALTIES = (0.0, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
TEST_SHARE = 0.2
INNER_FOLDS = 5
METHODS = ("plain", "sampled", "expected", "ridge")
CONTROL = "variance only"
_CONSTANT = 1e-6  # relative deviation; its square is still far above the normal equations' rounding

# name: (rows, features, classes)
SYNTHETIC = {
    f"{family}{index}_{classes}": (100 * index, features, classes)
    for family, features, classes in (("A", 50, 2), ("B", 100, 3))
    for index in (1, 2, 3, 4)
}


def load(name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """One of the paper's 13 sets. A synthetic one is drawn anew for each seed."""
    if name in SYNTHETIC:
        shape = SYNTHETIC[name]
        return fastelm.make_random_rbf(*shape, random_state=np.random.default_rng([seed, *shape]))
    return fastelm.load_dataset(name)


def run(
    datasets: Mapping[str, tuple[np.ndarray, np.ndarray]],
    widths: pd.Series,
    activations: Sequence[str],
    scales: Sequence[str | None],
    n_splits: int,
    seed: int,
) -> pd.DataFrame:
    """The records of `run_split` for each `activation`, `scale`, `dataset` and `split`.

    More splits extend fewer, and every activation and scaling gets the same splits and weights.
    """
    records = []
    jobs = list(product(activations, scales, datasets, range(n_splits)))
    with progress_bar(len(jobs), "dropout", show=True) as advance:
        for activation, scale, name, split in jobs:
            job = {"activation": activation, "scale": scale or "none", "dataset": name}
            scores = run_split(*datasets[name], int(widths[name]), activation, scale, seed, split)
            records += [{**job, "split": split, **record} for record in scores]
            advance(1, f"{activation}, {name}")
    return pd.DataFrame(records)


def run_split(
    X: np.ndarray,
    y: np.ndarray,
    n_hidden: int,
    activation: str,
    scale: str | None,
    seed: int,
    split: int,
) -> Iterator[dict[str, Any]]:
    """Score every method on one stratified split, all with the same hidden layer.

    Yields the `method`, its `value` (a rate or a penalty), and `train` and `test` accuracy in
    percent. Where `tuned` is true, the value was chosen within the training rows; the other
    records trace the fixed rates. The models are too small to gain from threads.
    """
    split_seed, layer_seed = np.random.SeedSequence([seed, split]).generate_state(2).tolist()
    train, test = train_test_split(
        np.arange(len(y)), test_size=TEST_SHARE, stratify=y, random_state=split_seed
    )
    plain: dict[str, Any] = {
        "n_hidden": n_hidden,
        "activation": activation,
        "scale": scale,
        "weight_scale": 1.0,
        "alpha": 0.0,
        "dropout": 0.0,
        "fit_intercept": False,
        "random_state": layer_seed,
        "n_threads": 1,
    }

    def fitted(**changes: Any) -> fastelm.ELMClassifier:
        return fastelm.ELMClassifier(**plain | changes).fit(X[train], y[train])

    def tuned(**changes: Any) -> fastelm.ELMClassifierCV:
        search = fastelm.ELMClassifierCV(**plain | changes, cv=StratifiedKFold(INNER_FOLDS))
        return search.fit(X[train], y[train])

    def accuracy(predicted: np.ndarray) -> dict[str, float]:
        right = predicted == y
        return {"train": 100 * right[train].mean(), "test": 100 * right[test].mean()}

    model = fitted()
    baseline = accuracy(model.predict(X))
    yield {"method": "plain", "tuned": True, "value": 0.0, **baseline}

    masked = (fitted(dropout=rate, dropout_method="sampled") for rate in RATES[1:])
    by_rate = {
        "sampled": [baseline, *(accuracy(each.predict(X)) for each in masked)],
        "expected": [baseline, *_expected_at_each_rate(X, y, (train, test), plain)],
    }
    for method, curve in by_rate.items():
        chosen = tuned(dropout=list(RATES), dropout_method=method).best_params_["dropout"]
        for rate, scores in zip(RATES, curve, strict=True):
            yield {"method": method, "tuned": False, "value": rate, **scores}
            if rate == chosen:
                yield {"method": method, "tuned": True, "value": rate, **scores}

    ridge = tuned(alpha=list(PENALTIES))
    scores = accuracy(ridge.predict(X))
    yield {"method": "ridge", "tuned": True, "value": ridge.best_params_["alpha"], **scores}

    parts = model.__fastelm_model__()
    with team(1) as one_thread:
        H = parts.features.matrix(parts.encoding.apply(X), one_thread)
    predicted, ratio = penalise_variance_only(H, y, train)
    scores = accuracy(predicted) | {"square_to_variance": ratio}
    yield {"method": CONTROL, "tuned": False, "value": USUAL_RATE, **scores}


def _expected_at_each_rate(
    X: np.ndarray, y: np.ndarray, split: tuple[np.ndarray, np.ndarray], plain: dict[str, Any]
) -> list[dict[str, float]]:
    """Training and test accuracy in percent at each rate but zero, from one pass over the rows."""
    grid: dict[str, Any] = plain | {"dropout": RATES[1:]}
    with warnings.catch_warnings():
        # The paper splits at random, which parts the few repeated rows of three of its sets.
        warnings.filterwarnings("ignore", ".* rows are repeated or nearly so")
        result = fastelm.sweep(
            X, y, **grid, cv=[split], scale_per_fold=True, return_train_score=True
        )
    fits = result.to_frame().itertuples()
    return [{"train": 100 * fit.train_score, "test": 100 * fit.score} for fit in fits]


def penalise_variance_only(
    H: np.ndarray, y: np.ndarray, train: np.ndarray
) -> tuple[np.ndarray, float]:
    """The control for what the usual rate costs: expected dropout, blind to each neuron's mean.

    Expected dropout penalises a neuron by N rate / (1 - rate) (mean^2 + variance), over the N
    training rows. Without the mean, that is a ridge on columns of unit variance. Returns each
    row's predicted class, and the median neuron's mean square divided by its variance.
    """
    deviation = H[train].std(axis=0)
    # A dead or saturated neuron is left as it is: dividing by its deviation would amplify rounding.
    varies = deviation > _CONSTANT * np.abs(H[train]).max(axis=0)
    unit = H / np.where(varies, deviation, 1.0)
    ridge = RidgeClassifier(len(train) * USUAL_RATE / (1 - USUAL_RATE), fit_intercept=False)
    ratios = np.square(unit[train][:, varies]).mean(axis=0)
    return ridge.fit(unit[train], y[train]).predict(unit), float(pd.Series(ratios).median())
