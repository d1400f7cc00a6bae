"""Column record 1 keeps its meaning. The files in data/columns-v1 were made by commit 1b34cef."""

import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm._tables import Encoding
from fastelm._tools.files import ReadOptions, learn_columns, read_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FOLDER = Path(__file__).resolve().parents[1] / "data" / "columns-v1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("file", EXPECTED["digests"])
def test_a_file_gives_the_very_numbers_that_a_study_was_begun_with(file):
    examples = learn_columns(read_table(FOLDER / file, ReadOptions(version=1)), version=1)
    facts = [examples.X.tolist(), examples.y.tolist(), examples.task, examples.record]
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
    assert digest[:16] == EXPECTED["digests"][file]


def test_a_stored_model_predicts_as_it_did_from_a_file_a_frame_or_its_matrix():
    model = fastelm.load(FOLDER / "model.elm")
    encoding = Encoding.from_record(model.columns_)
    X = encoding.apply(read_table(FOLDER / "new.csv"))
    assert_allclose(model.predict(X), EXPECTED["predictions"], rtol=1e-10)

    frame = pd.read_csv(FOLDER / "new.csv")
    assert_array_equal(encoding.apply(frame), X)
    assert_array_equal(
        encoding.apply(frame.assign(day=pd.to_datetime(frame.day, dayfirst=True))), X
    )
    assert_array_equal(encoding.apply(X), X)
