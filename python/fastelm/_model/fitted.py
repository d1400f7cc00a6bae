"""A fitted model: encoding, feature map and readout. Predicting, saving and export take this."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastelm import _core
from fastelm._backend.layer import HiddenOverflowError
from fastelm._backend.types import Floats, Matrix
from fastelm._backend.validation import check_flag, check_penalty, user_matrix
from fastelm._model.features import FeatureMap
from fastelm._model.record import Record, require
from fastelm._model.response import Response
from fastelm._model.targets import Meaning
from fastelm._runtime.resources import require_memory
from fastelm._runtime.team import ONE_THREAD, team
from fastelm._tables import Encoding
from fastelm._tables.record import are_texts

# float32 rounds H by about 1e-7. A model that would magnify that by more than this, against the
# spread of its targets, predicts in float64 whatever the type of X.
_MOST_AMPLIFICATION = 1e3


@dataclass(frozen=True)
class Link:
    """From class outputs o to probabilities: a softmax of `linear o + logarithmic asinh(10 o)`.

    If a class is rare, there are `slopes` and `offsets`, which are zero for the common classes. A
    rare one's logit is `slope o + offset` plus the log-sum-exp of theirs. All logits z are then
    capped at `z[w] - 0.001 (o[w] - o)`, where w is the class of the largest output.

    Labels of a multilabel model have only `slopes` and `offsets`. A label's log-odds are
    `slope o + offset`, held on the side of `0.001 o` that is away from zero.
    """

    linear: float = 0.0
    logarithmic: float = 1.0
    slopes: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()

    @classmethod
    def of(cls, link: _core.Link) -> Link:
        return cls(link.linear, link.logarithmic, tuple(link.slopes), tuple(link.offsets))

    def __call__(self, outputs: Floats, t: _core.Team = ONE_THREAD) -> np.ndarray:
        link = _core.Link(self.linear, self.logarithmic, self.slopes, self.offsets)
        return _core.probabilities(t, link, outputs.T).T

    def write(self, record: Record) -> None:
        record.fields["link"] = [self.linear, self.logarithmic]
        if self.slopes:
            record.fields["rare_classes"] = True
            record.put(link_terms=np.array([self.slopes, self.offsets]))

    @classmethod
    def read(cls, record: Record, n_outputs: int) -> Link:
        linear, logarithmic = (check_penalty(v, "link") for v in record.fields.get("link", (0, 1)))
        if not record.fields.get("rare_classes"):
            return cls(linear, logarithmic)
        slopes, offsets = record.take("link_terms", 2, n_outputs).tolist()
        return cls(linear, logarithmic, tuple(slopes), tuple(offsets))


@dataclass(frozen=True, eq=False)
class Readout:
    """The outputs are `H @ weights + intercept`, with `weights` (L, M) and `intercept` (M,).

    `alpha` is one penalty for all the outputs, or an array (M,) if each target chose its own.
    """

    weights: Floats
    intercept: Floats
    alpha: float | Floats
    link: Link
    float32_safe: bool

    @classmethod
    def of(cls, solved: _core.Readout) -> Readout:
        safe = solved.amplification <= _MOST_AMPLIFICATION
        alpha = alphas[0] if len(alphas := solved.alphas) == 1 else np.array(alphas)
        return cls(solved.weights, solved.intercept, alpha, Link.of(solved.link), safe)

    def write(self, record: Record) -> None:
        record.fields |= {
            "alpha_used": np.asarray(self.alpha).tolist(),
            "float32_safe": self.float32_safe,
        }
        self.link.write(record)
        record.put(output_weights=self.weights, intercept=self.intercept)

    @classmethod
    def read(cls, record: Record, n_neurons: int) -> Readout:
        fields, intercept = record.fields, record.take("intercept", None)
        require(len(intercept), "it has no outputs")
        alpha = fields["alpha_used"]
        each = isinstance(alpha, list) and len(alpha) == len(intercept)
        return cls(
            record.take("output_weights", n_neurons, len(intercept)),
            intercept,
            np.array(list(map(check_penalty, alpha))) if each else check_penalty(alpha),
            Link.read(record, len(intercept)),
            check_flag(fields["float32_safe"], "float32_safe"),
        )


@dataclass(frozen=True, eq=False)
class Model:
    """Its methods take the X that `encoding.apply` gives: a float array or a CSR matrix, (N, d)."""

    features: FeatureMap
    readout: Readout
    meaning: Meaning
    encoding: Encoding
    response: Response | None = None

    def outputs(self, X: Matrix, n_threads: int | None = None) -> Floats:
        """H B + c through any response, (N, M). Classes that tie up to rounding are made equal."""
        single = X.dtype == np.float32 and self.readout.float32_safe and self.meaning.fit_float32
        try:
            outputs = self._compute(X, single, n_threads)
        except HiddenOverflowError:
            if not single:
                raise
            outputs = self._compute(X, False, n_threads)
        if self.meaning.classes is not None:
            _core.level_ties(outputs.T)
        return outputs if self.response is None else self.response(outputs)

    def predict(self, X: Matrix, n_threads: int | None = None) -> np.ndarray:
        """Labels, or numbers shaped like the training targets.

        Numbers have the float type of X, unless that would round away what the targets say.
        """
        answers = self.meaning.answers(self.outputs(X, n_threads))
        follows_x = not self.meaning.classifies and self.meaning.fit_float32
        return answers.astype(X.dtype, copy=False) if follows_x else answers

    def probabilities(self, X: Matrix, n_threads: int | None = None) -> Floats:
        """(N, K). The largest in each row is that of the predicted class."""
        outputs = self.outputs(X, n_threads)
        if len(outputs) <= _core.block_rows:
            return self.readout.link(outputs)
        with team(n_threads) as t:
            return self.readout.link(outputs, t)

    def _compute(self, X: Matrix, single: bool, n_threads: int | None) -> Floats:
        weights, intercept = self.readout.weights.T, self.readout.intercept
        call = user_matrix(X), self.features.core(), weights, intercept, single
        if X.shape[0] <= _core.block_rows:  # one thread's work, which needs no team
            return _core.predict(ONE_THREAD, *call).T
        require_memory(
            8 * X.shape[0] * (2 * len(intercept) + 1), "the outputs", "predict fewer rows at a time"
        )
        with team(n_threads) as t:
            return _core.predict(t, *call).T

    def write(self, record: Record) -> None:
        for part in (self.features, self.readout, self.meaning):
            part.write(record)
        write_encoding(self.encoding, record)
        if self.response is not None:
            self.response.write(record)

    @classmethod
    def read(cls, record: Record) -> Model:
        features = FeatureMap.read(record)
        readout = Readout.read(record, features.n_neurons)
        meaning = Meaning.read(record, len(readout.intercept))
        response = Response.read(record, len(readout.intercept))
        return cls(features, readout, meaning, read_encoding(record, features), response)


def write_encoding(encoding: Encoding, record: Record) -> None:
    """Of one that takes plain numbers just as they are, only the names are worth keeping."""
    has_record = encoding.version > 1 or encoding.targets
    record.fields["encoding"] = encoding.to_record() if has_record else None
    if encoding.header and not has_record:
        record.fields["feature_names"] = encoding.names


def read_encoding(record: Record, features: FeatureMap) -> Encoding:
    if record.fields["encoding"] is None:
        names = record.fields.get("feature_names")
        require(names is None or are_texts(names), "its feature names are not text")
        encoding = Encoding.of_numbers(features.n_inputs if names is None else names)
    else:
        encoding = Encoding.from_record(record.fields["encoding"])
    require(encoding.n_outputs == features.n_inputs, "its columns do not match its features")
    return encoding
