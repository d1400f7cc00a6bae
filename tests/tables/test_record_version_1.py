"""Column record 1 keeps its meaning. The files in data/columns-v1 were made by commit 1b34cef."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm._tools.files import read_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FOLDER = Path(__file__).resolve().parents[1] / "data" / "columns-v1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def test_a_stored_model_predicts_as_it_did_from_a_file_or_a_frame(tmp_path):
    model, frame = fastelm.load(FOLDER / "model.elm"), pd.read_csv(FOLDER / "new.csv")
    predictions = model.predict(read_table(FOLDER / "new.csv"))
    assert_allclose(predictions, EXPECTED["predictions"], rtol=1e-10)
    assert_array_equal(model.predict(frame), predictions)
    dated = frame.assign(day=pd.to_datetime(frame.day, dayfirst=True))
    assert_array_equal(model.predict(dated), predictions)

    fastelm.save(model, tmp_path / "again.elm")
    assert_array_equal(fastelm.load(tmp_path / "again.elm").predict(frame), predictions)


def test_a_stored_model_takes_its_table_and_not_its_matrix():
    model, frame = fastelm.load(FOLDER / "model.elm"), pd.read_csv(FOLDER / "new.csv")
    assert model.n_features_in_ == len(model.feature_names_in_)
    assert not hasattr(model, "columns_")
    with pytest.raises(ValueError, match="the columns of the training table"):
        model.predict(model.__fastelm_model__().encoding.apply(frame))


def test_a_stored_model_goes_on_from_its_table():
    model, frame = fastelm.load(FOLDER / "model.elm"), pd.read_csv(FOLDER / "new.csv")
    before = model.predict(frame)
    assert (model.partial_fit(frame, before + 1).predict(frame) - before).mean() > 0
