"""Neurons that are centred on or near training rows do not give those rows away in a file."""

from pathlib import Path

import numpy as np
import pytest

import fastelm

OLD_FILES = Path(__file__).parents[1] / "data" / "models-v2"


def kernel_elm(n_centers):
    X = np.random.default_rng(0).normal(size=(50, 3))
    return fastelm.KernelELMRegressor(n_centers=n_centers, random_state=0).fit(X, X[:, 0])


MADE_OF_ROWS = {
    "kernel": lambda: kernel_elm(None),
    "some centres": lambda: kernel_elm(10),
    "old kernel": lambda: fastelm.load(OLD_FILES / "kernel.elm"),
    "old auto": lambda: fastelm.load(OLD_FILES / "auto.elm"),
}


@pytest.mark.parametrize("write", [fastelm.save, fastelm.to_onnx])
@pytest.mark.parametrize("kind", MADE_OF_ROWS)
def test_a_model_that_holds_rows_is_written_only_with_leave(kind, write, tmp_path):
    model = MADE_OF_ROWS[kind]()
    with pytest.raises(ValueError, match=r"training rows.*keep_rows=True"):
        write(model, tmp_path / "refused")
    assert not list(tmp_path.iterdir())

    fastelm.save(model, tmp_path / "kept", keep_rows=True)
    again = fastelm.load(tmp_path / "kept")
    with pytest.raises(ValueError, match="keep_rows=True"):
        write(again, tmp_path / "refused")
    write(again, tmp_path / "allowed", keep_rows=True)
