"""AutoELM's file: small, without loss, and refused if its parts do not fit together."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastelm
from fastelm._model.packing import packed, unpacked
from fastelm._model.record import Record
from fastelm._model.storage import read_file

RANDOM = np.random.default_rng(0)
ARRAYS = {
    "knots": RANDOM.normal(size=(300, 128)),
    "again.knots": None,
    "odd": np.array([-0.0, 5e-324, -1.7e308, np.inf, np.nan]),
    "indices": np.array([[0, -1], [2**62, 3]]),
    "empty": np.empty((0, 3)),
    "flags": np.array([1, 0], np.uint8),
    "centres": np.array([[0.5, 3.0]]),
    "fine.centres": np.array([[0.1, 1e-30]]),
}
ARRAYS["again.knots"] = ARRAYS["knots"].copy()


def test_packing_keeps_every_bit_and_stores_equal_arrays_once():
    small = packed(Record({"kind": "any"}, dict(ARRAYS)))
    assert small.tensors["packed"].nbytes < ARRAYS["knots"].nbytes
    assert small.tensors["centres"].dtype == np.float32
    back = unpacked(small)
    assert back.fields == {"kind": "any"}
    assert back.tensors.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        assert_array_equal(back.tensors[name], array, strict=True)
        assert back.tensors[name].tobytes() == array.tobytes()


@pytest.mark.parametrize(
    ("shape", "error"),
    [([3], ValueError), ([1], ValueError), ([-2], ValueError), ([2**30, 2**30], MemoryError)],
)
def test_a_wrong_shape_is_refused(shape, error):
    small = packed(Record({}, {"biases": np.ones(2)}))
    small.fields["packed"][0][2] = shape
    with pytest.raises(error):
        unpacked(small)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_a_small_file_predicts_the_same_bits_in_any_unit(unit, tmp_path):
    random = np.random.default_rng(1)
    X = np.c_[random.normal(size=(400, 4)), random.integers(2, size=(400, 12))]
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 4] + 0.1 * random.normal(size=400)
    model = fastelm.AutoELMRegressor(effort=0.3, random_state=0, n_threads=1)
    fastelm.save(model.fit(unit * X, unit * y), path := tmp_path / "model.elm")
    assert_array_equal(fastelm.load(path).predict(unit * X), model.predict(unit * X))
    arrays = read_file(path, lambda record: record.tensors.values())
    assert path.stat().st_size < sum(array.nbytes for array in arrays) / 3
