"""The dropout paper's experiment, with expected dropout and ridge as further rivals."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

import fastelm
from fastelm._runtime.progress import progress_bar

RATES = (0.0, 1e-4, 1e-3, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
PENALTIES = (0.0, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
TEST_SHARE = 0.2
INNER_FOLDS = 5
METHODS = ("plain", "sampled", "expected", "ridge")

# name: (rows, features, classes)
_SYNTHETIC = {
    f"{family}{index}_{classes}": (100 * index, features, classes)
    for family, features, classes in (("A", 50, 2), ("B", 100, 3))
    for index in (1, 2, 3, 4)
}


def load(name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """One of the paper's 13 sets. A synthetic one is drawn anew for each seed."""
    if name in _SYNTHETIC:
        shape = _SYNTHETIC[name]
        return fastelm.make_random_rbf(*shape, random_state=np.random.default_rng([seed, *shape]))
    return fastelm.load_dataset(name)


def run(
    datasets: Mapping[str, tuple[np.ndarray, np.ndarray]],
    widths: pd.Series,
    n_splits: int,
    seed: int,
) -> pd.DataFrame:
    """The records of `run_split` for each `dataset` and `split`. More splits extend fewer."""
    records = []
    with progress_bar(len(datasets) * n_splits, "dropout", show=True) as advance:
        for name, (X, y) in datasets.items():
            for split in range(n_splits):
                scores = run_split(X, y, int(widths[name]), seed, split)
                records += [{"dataset": name, "split": split, **record} for record in scores]
                advance(1, name)
    return pd.DataFrame(records)


def run_split(
    X: np.ndarray, y: np.ndarray, n_hidden: int, seed: int, split: int
) -> Iterator[dict[str, Any]]:
    """Score every method on one stratified split, all with the same hidden layer.

    Yields the `method`, its `value` (a rate or a penalty), and `train` and `test` accuracy in
    percent. Where `tuned` is true, the value was chosen within the training rows; the other
    records trace the fixed rates. The models are too small to gain from threads.
    """
    split_seed, layer_seed = np.random.SeedSequence([seed, split]).generate_state(2).tolist()
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=TEST_SHARE, stratify=y, random_state=split_seed
    )
    common: dict[str, Any] = {
        "fit_intercept": False,
        "scale": "minmax",
        "random_state": layer_seed,
        "n_threads": 1,
    }
    plain: dict[str, Any] = {
        "n_hidden": n_hidden,
        "activation": "sigmoid",
        "weight_scale": 1.0,
        "alpha": 0.0,
        "dropout": 0.0,
    }

    def accuracy(**changes: Any) -> dict[str, float]:
        model = fastelm.ELMClassifier(**common, **plain | changes).fit(X_train, y_train)
        right = model.predict(np.vstack([X_train, X_test])) == np.concatenate([y_train, y_test])
        return {
            "train": 100 * right[: len(y_train)].mean(),
            "test": 100 * right[len(y_train) :].mean(),
        }

    def choose(parameter: str, values: tuple[float, ...], **changes: Any) -> float:
        grid: dict[str, Any] = plain | {parameter: list(values)}
        search = fastelm.ELMClassifierCV(
            **common, **grid, **changes, cv=StratifiedKFold(INNER_FOLDS)
        )
        return search.fit(X_train, y_train).best_params_[parameter]

    baseline = accuracy()
    yield {"method": "plain", "tuned": True, "value": 0.0, **baseline}
    for method in ("sampled", "expected"):
        chosen = choose("dropout", RATES, dropout_method=method)
        for rate in RATES:
            scores = accuracy(dropout=rate, dropout_method=method) if rate else baseline
            yield {"method": method, "tuned": False, "value": rate, **scores}
            if rate == chosen:
                yield {"method": method, "tuned": True, "value": rate, **scores}
    alpha = choose("alpha", PENALTIES)
    yield {"method": "ridge", "tuned": True, "value": alpha, **accuracy(alpha=alpha)}
