"""The scores that `fastelm fit` prints, from rows that neither the fit nor the tuning saw."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.preprocessing import MaxAbsScaler

from fastelm._backend.types import Matrix
from fastelm._backend.validation import canonical_csr, dense
from fastelm._estimators.auto import AutoELMRegressor
from fastelm._estimators.base import Predictor
from fastelm._model.fitted import Model
from fastelm._model.rows import Rows
from fastelm._model.scaling import Scaler
from fastelm._model.targets import Targets
from fastelm._runtime.team import team
from fastelm._selection.coverage import coverage_by_tenths
from fastelm._selection.metrics import Metric, Tested
from fastelm._tables import Encoding, Table
from fastelm._tools.cli.trial import Trial

COVERAGE = 0.9  # of the intervals that are judged
_SHUFFLED_ROWS, _MOST_SHUFFLED_COLUMNS = 500, 300
# Where one class is this many times as common as another, a model that knows something may still
# never find the rarer one the likelier. Its accuracy is then a constant's, but not its log loss.
_UNBALANCED = 1.25
_LEAST_GAIN = 1e-3  # of the constant's log loss; less is only a slightly different constant
# A refit is clearly worse if it loses this share of the constant's squared error, or has this many
# times the squared error itself, and if the loss is this many standard errors from none.
_CLEAR_SHARE, _CLEAR_FACTOR, _STANDARD_ERRORS = 0.01, 4, 2
_ROUNDING = 1e-12  # of a squared error, against the constant's
_RIVAL_PENALTIES = np.logspace(-3, 4, 8)  # for scaled features, from next to none to a flat fit


@dataclass(frozen=True)
class HeldOut:
    """`answers` maps "model", "linear" and "constant" to their probabilities or predictions for
    the test rows, (n, M), and `scores` maps them to a value, or None, for each metric.

    `class_factors`, (K,), are the factors that the class weights put on the training rows.
    `coverages`, (10,), are those of a model's intervals in each tenth of its predictions.
    """

    trial: Trial
    answers: dict[str, np.ndarray]
    scores: dict[str, dict[str, float | None]]
    class_factors: np.ndarray | None
    coverages: np.ndarray | None

    @property
    def confusion(self) -> np.ndarray | None:
        """The test rows' number or weight, by true class and then predicted class."""
        targets, weights = self.trial.test_targets, self.trial.test_weights
        if targets.classes is None:
            return None
        cells = targets.values * targets.n_outputs + self.answers["model"].argmax(axis=1)
        return np.bincount(cells, weights, targets.n_outputs**2).reshape(targets.n_outputs, -1)

    def useless_by(self, metric: str) -> str | None:
        """The name of the measure by which the model is no better than a constant, if it is not."""
        targets = self.trial.train_targets
        if self.class_factors is not None:
            sizes = np.bincount(targets.values, self.trial.train.weights, len(self.class_factors))
            if sizes.max() >= _UNBALANCED * sizes[sizes > 0].min():
                return None if self._beats_constant_odds(sizes * self.class_factors) else "log loss"
        score, constant = (self.scores[who][metric] for who in ("model", "constant"))
        return metric if score is not None and constant is not None and score <= constant else None

    def is_clearly_better_than(self, other: Model, n_threads: int | None) -> bool:
        """Compare with another model of the same targets, by the test rows' squared errors."""
        weights, T = self._fit_weights(), self.trial.test_targets.matrix()
        if not weights.any():
            return False
        shares = weights / weights.sum()
        unit = 1 if self.class_factors is not None else self.trial.test_targets.unit
        answers = self.answers["model"], _answers(other, self.trial, n_threads)
        own, others, constants = (
            (((each - T) / unit) ** 2).sum(axis=1) for each in (*answers, self.answers["constant"])
        )
        loss, matters = shares @ (others - own), _CLEAR_SHARE * (shares @ constants)
        if self.class_factors is None:  # the errors are shown too, however small they are
            matters = min(matters, shares @ ((_CLEAR_FACTOR - 1) * own + _ROUNDING * constants))
        standard_error = np.linalg.norm(shares * (others - own - loss))
        return bool(loss > max(matters, _STANDARD_ERRORS * standard_error))

    def _beats_constant_odds(self, class_totals: np.ndarray) -> bool:
        """Class weights shift the probabilities, so they weigh the rows and the constant too."""
        weights, codes = self._fit_weights(), self.trial.test_targets.values
        rows = np.flatnonzero(weights)
        if not len(rows):
            return True
        given = self.answers["model"][rows, codes[rows]].clip(np.finfo(float).eps)
        usual = class_totals[codes[rows]] / class_totals.sum()
        loss, constant_loss = -np.log([given, usual]) @ weights[rows]
        return bool(loss < (1 - _LEAST_GAIN) * constant_loss)

    def _fit_weights(self) -> np.ndarray:
        """The weights that a fit would give the test rows; none to a class that it never saw."""
        weights, targets = self.trial.test_weights, self.trial.test_targets
        weights = np.ones(len(targets.values)) if weights is None else weights
        return (
            weights if self.class_factors is None else weights * self.class_factors[targets.values]
        )


def assess(estimator: Predictor, trial: Trial, metrics: list[Metric]) -> HeldOut:
    """Score an estimator that was fitted to the trial's training rows, beside two simple rivals."""
    model, n_threads = estimator.__fastelm_model__(), estimator.n_threads
    weights = trial.train.weights
    # The rivals' penalties are meant for weights of about 1.
    weights = np.ones(len(trial.train.y)) if weights is None else weights / weights.mean()
    # The rivals take the file's own encoding, since AutoELM's has codes that are no quantities.
    rows = Rows(trial.train.X, trial.train_targets, weights, trial.train.encoding)
    factors, class_factors = rows.class_factors(estimator.get_params().get("class_weight")), None
    if rows.targets.classes is not None:
        class_factors = np.zeros(trial.test_targets.n_outputs)
        class_factors[rows.targets.values] = factors
    with warnings.catch_warnings(action="ignore"):  # of a rival's or a metric's own troubles
        answers = {"model": _answers(model, trial, n_threads)}
        answers |= _rivals(rows, factors, _matrix(rows.encoding, trial.test), trial, n_threads)
        scores = {
            name: {metric.name: _score(metric, outputs, trial) for metric in metrics}
            for name, outputs in answers.items()
        }
        coverages = _coverages(estimator, answers["model"], trial)
    return HeldOut(trial, answers, scores, class_factors, coverages)


def _coverages(estimator: Predictor, predictions: np.ndarray, trial: Trial) -> np.ndarray | None:
    """None if there are no finite intervals, or too few rows to fill each tenth."""
    if not isinstance(estimator, AutoELMRegressor) or predictions.shape[1] > 1:
        return None
    ends = estimator.predict_interval(replace(trial.test, quiet=True), COVERAGE)
    shares = coverage_by_tenths(trial.test_targets.values, predictions, ends, trial.test_weights)
    return shares if np.isfinite(ends).all() and np.isfinite(shares).all() else None


def _matrix(encoding: Encoding, table: Table) -> Matrix:
    return encoding.apply(replace(table, quiet=True))  # the file's faults have been told


def _answers(model: Model, trial: Trial, n_threads: int | None) -> np.ndarray:
    X, known = _matrix(model.encoding, trial.test), model.meaning.classes
    if known is None or (classes := trial.train_targets.classes) is None:
        return model.outputs(X, n_threads)
    return _for_every_class(model.probabilities(X, n_threads), classes.searchsorted(known), trial)


def _for_every_class(probabilities: np.ndarray, codes: np.ndarray, trial: Trial) -> np.ndarray:
    """Add zeros for the classes that a model never saw. `codes` are those of the others."""
    padded = np.zeros((len(probabilities), trial.test_targets.n_outputs))
    padded[:, codes] = probabilities
    return padded


def _rivals(
    rows: Rows, class_factors: np.ndarray, X_test: Matrix, trial: Trial, n_threads: int | None
) -> dict[str, np.ndarray]:
    """The probabilities or predictions of a linear model and of a constant, (test rows, M)."""
    X, y, weights = rows.X, rows.targets.values, rows.weights
    if sparse.issparse(X):
        scaler = MaxAbsScaler().fit(X)
    else:
        X_test = dense(X_test)
        with team(n_threads) as t:
            scaler = Scaler.fit(X, "robust", t, weights, rows.encoding.indicators)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    if rows.targets.classes is None:
        linear = Ridge() if sparse.issparse(X) else RidgeCV(_RIVAL_PENALTIES)
        return {
            name: each.fit(X, y, sample_weight=weights).predict(X_test).reshape(len(trial.test), -1)
            for name, each in {"linear": linear, "constant": DummyRegressor()}.items()
        }
    rivals = {
        "linear": LogisticRegression(max_iter=200).fit(X, y, weights * class_factors),
        "constant": DummyClassifier().fit(X, y, weights),
    }
    return {
        name: _for_every_class(each.predict_proba(X_test), each.classes_, trial)
        for name, each in rivals.items()
    }


def _score(metric: Metric, outputs: np.ndarray, trial: Trial) -> float | None:
    """None where the held-out rows leave a metric undefined, as by lacking a class."""
    targets, weights, formula = trial.test_targets, trial.test_weights, metric.formula
    only_counts = formula is not None and formula.is_additive and not formula.takes_probabilities
    if targets.classes is not None and not only_counts:  # an unseen class has no probability
        seen = np.isin(targets.values, trial.train_targets.values)
        targets = Targets(targets.values[seen], metric.targets.classes)
        outputs = outputs[seen, : targets.n_outputs]
        weights = None if weights is None else weights[seen]
    tested = Tested(np.arange(len(outputs)), np.array([len(outputs)]), weights)
    if not len(outputs):
        return None
    try:
        scores = replace(metric, targets=targets).scores(outputs[None], tested, None, [np.asarray])
    except ValueError:
        return None
    return scores.item() if np.isfinite(scores).all() else None


def reliance(model: Model, table: Table, seed: int) -> np.ndarray | None:
    """Each input column's share of the change in the outputs when one at a time is shuffled."""
    encoding, rng = model.encoding, np.random.default_rng(seed)
    if len(encoding.features) > _MOST_SHUFFLED_COLUMNS:
        return None
    X = _matrix(encoding, table)[rng.permutation(len(table))[:_SHUFFLED_ROWS]]
    others = X[np.roll(np.arange(X.shape[0]), 1)]
    usual, changes = model.outputs(X), np.zeros(len(encoding.inputs))
    for column in np.unique(encoding.sources):
        own = encoding.sources == column
        if sparse.issparse(X):
            shuffled = canonical_csr(X + (others - X) @ sparse.diags(1.0 * own))
        else:
            shuffled = np.where(own, others, X)
        changes[column] = np.abs(model.outputs(shuffled) - usual).mean()
    return changes / changes.sum() if changes.any() else None
