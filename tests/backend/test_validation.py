import array

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import fastelm
from fastelm._backend.validation import as_float_array, require_finite
from fastelm._estimators.data import check_numbers

LAYOUTS = {
    "rows": lambda a: a,
    "columns": lambda a: a.T,
    "strided": lambda a: a[::-1, ::3],
    "repeated": lambda a: np.broadcast_to(a[-1], a.shape),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_value_that_is_not_finite_is_found_in_any_layout(layout, dtype):
    values = np.full((301, 100), np.finfo(dtype).max)
    require_finite(LAYOUTS[layout](values), "X")
    for column, bad, kind in [(0, np.nan, "NaN"), (51, np.inf, "infinity"), (99, -np.inf, "inf")]:
        spoilt = values.copy()
        spoilt[-1, column] = bad
        with pytest.raises(ValueError, match=f"X contains {kind}"):
            require_finite(LAYOUTS[layout](spoilt), "X")


class Tensor:
    """Offers DLPack, and nothing else."""

    def __init__(self, values, device=1):
        self._values, self._device = values, device

    def __dlpack__(self, **options):
        return self._values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._device, 0


class TensorWithGradient(Tensor):
    def __dlpack__(self, **_):
        raise BufferError("Can't export tensors that require gradient")

    def __array__(self, *_, **__):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad")


def evidence_of(*rows):
    evidence = fastelm.Evidence()
    evidence.add(*rows)
    return evidence


foreign = pytest.mark.parametrize("wrap", [Tensor, memoryview])
X = np.random.default_rng(0).normal(size=(40, 3))
y, weights, folds = (X[:, 0] > 0).astype(np.int64), 1.0 + np.arange(40) % 2, np.arange(40) % 4


@foreign
@pytest.mark.parametrize("values", [X, np.asfortranarray(X, np.float32), X[::2, 1:]])
def test_a_foreign_array_is_not_copied(wrap, values):
    for read in (
        as_float_array(wrap(values), "X", 2, keep_float32=True),
        check_numbers(fastelm.ELMRegressor(), wrap(values), reset=True),
    ):
        assert np.shares_memory(read, values)
        assert_array_equal(read, values, strict=True)


def test_the_standard_librarys_array_is_read_and_written_in_place():
    z = array.array("f", [-1, 2])
    assert np.shares_memory(as_float_array(z, "z", keep_float32=True), np.frombuffer(z, "f"))
    assert fastelm.activate(z, "relu", out=z) is z
    assert z.tolist() == [0, 2]


@foreign
@pytest.mark.parametrize(
    "call",
    [
        lambda a: fastelm.activate(a(X), "mish"),
        lambda a: fastelm.hidden(a(X), a(X.T), a(weights), "rrelu", slopes=a(weights)),
        lambda a: fastelm.pinv(a(X)),
        lambda a: fastelm.solve(a(X), a(y), a(weights[:2]), sample_weight=a(weights)),
        lambda a: evidence_of(a(X), a(y), a(weights)).solve(1.0)[0],
        lambda a: fastelm.cv_path(a(X), a(y), [2, 3], a(folds)),
        lambda a: fastelm.sweep(a(X), a(y), "relu", [5], cv=2, random_state=0).scores,
        lambda a: fastelm.RandomLayer(5, random_state=0).fit_transform(a(X)),
        lambda a: fastelm.TableEncoder().fit_transform(a(X)),
        lambda a: fastelm.ELMRegressor(init=(a(X.T), a(weights))).fit(X, y).predict(X),
        lambda a: fastelm.ReadoutClassifier().partial_fit(a(X), a(y), a(folds[:2])).predict(a(X)),
    ],
)
def test_functions_take_foreign_arrays(call, wrap):
    assert_array_equal(call(wrap), call(np.asarray), strict=True)


@foreign
@pytest.mark.parametrize(
    "model",
    [
        fastelm.ELMClassifier(5, random_state=0),
        fastelm.ELMRegressorCV([3, 5], "relu", cv=2, random_state=0),
        fastelm.KernelELMRegressor(),
        fastelm.ReadoutRegressor(),
        fastelm.AutoELMClassifier(random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimators_take_foreign_arrays(model, wrap):
    expected = model.fit(X, y, sample_weight=weights).predict(X), model.score(X, y)
    model.fit(wrap(X), wrap(y), sample_weight=wrap(weights))
    np.testing.assert_equal((model.predict(wrap(X)), model.score(wrap(X), wrap(y))), expected)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [(Tensor(X, device=2), r"X is on a GPU.*X\.cpu"), (TensorWithGradient(X), r"gradient.*detach")],
)
def test_a_tensor_that_cannot_be_read_is_explained(tensor, message):
    model = fastelm.ELMRegressor(5).fit(X, y)
    for call in (
        model.predict,
        lambda X: model.fit(X, y),
        lambda X: fastelm.hidden(X, [[1]], None, "relu"),
    ):
        with pytest.raises(ValueError, match=message):
            call(tensor)


def test_arrows_labels_need_no_dlpack():
    labels = np.array(["no", "yes"])[y]
    assert_array_equal(fastelm.ReadoutClassifier().fit(X, pa.array(labels)).classes_, ["no", "yes"])
