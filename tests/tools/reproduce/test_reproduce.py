import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import normalize

import fastelm
from fastelm._tools.cli import main
from fastelm._tools.reproduce import activation_paper
from fastelm._tools.reproduce.protocols import PROTOCOLS, Published, choose_protocol
from fastelm._tools.reproduce.published import activation_table
from fastelm._tools.study import run_study


def reproduce(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", *map(str, arguments)])
    return stop.value.code


def thin_run(out, *more):
    grid = ["--activation", "mish,cosine,elu(a=0.5)", "--sizes", "40,100", "--repeats", 1]
    return reproduce("activations", "--out", out, "--datasets", "Breast_Cancer", *grid, *more)


def test_published_layer_has_one_bias_per_row_and_none_per_neuron():
    X = np.random.default_rng(0).normal(size=(200, 3))
    W, b = fastelm.random_layer(3, 7, 0)
    X_new, W_new, b_new = Published().layer(X, W, b, np.random.default_rng(1))
    biases = X_new @ W_new + b_new - X @ W
    assert np.ptp(biases, axis=1).max() < 1e-14
    assert -1 < biases.min() < -0.9 < 0.9 < biases.max() < 1


@pytest.mark.parametrize("activation", ["mish", "cosine"])
def test_the_published_protocol_scores_as_a_plain_refit(activation):
    class Watched(Published):
        def layer(self, *given):
            self.given, self.made = given, super().layer(*given)
            return self.made

    X, y = fastelm.load_dataset("breast_cancer")
    protocol, scale = Watched(), PROTOCOLS["published"][1]
    protocol.name, sizes = "published", [40, 100]
    splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    settings = {"cv": splits, "protocol": protocol, "scale": scale, "random_state": 0}
    scores = run_study({"data": (X, y)}, activation, sizes, **settings)["data"].scores

    assert np.allclose(protocol.given[0], normalize(X))
    (X, W, b), labels = protocol.made, np.unique(y, return_inverse=True)[1]
    H, T = fastelm.activate(X @ W + b, activation), np.eye(2)[labels]
    for size, row in zip(sizes, scores[0, :, 0], strict=True):
        for (train, test), score in zip(splits, row, strict=True):
            outputs = H[test, :size] @ np.linalg.lstsq(H[train, :size], T[train])[0]
            chosen = fastelm.activate(outputs, activation).argmax(axis=1)
            assert score == pytest.approx(np.mean(chosen == labels[test]))


def test_published_protocol_nears_the_paper_and_textbook_rescues_cosine(tmp_path, capsys):
    assert thin_run(tmp_path / "published") == 0
    printed = capsys.readouterr()
    assert "60 fits" in printed.err
    assert "Estimated time" in printed.err
    published = pd.read_csv(tmp_path / "published/table.csv", index_col="activation")
    assert list(published) == ["breast_cancer"]
    assert f"{published.at['mish', 'breast_cancer']:.1f} (95)" in printed.out
    assert published.at["mish", "breast_cancer"] == pytest.approx(95, abs=2)
    assert published.at["cosine", "breast_cancer"] < 20
    assert "rank correlation" in (tmp_path / "published/report.html").read_text("utf-8")

    assert thin_run(tmp_path / "textbook", "--protocol", "textbook") == 0
    textbook = pd.read_csv(tmp_path / "textbook/table.csv", index_col="activation")
    assert textbook.at["cosine", "breast_cancer"] > 50


def test_a_run_resumes_but_not_under_the_other_protocol(tmp_path, monkeypatch, capsys):
    assert thin_run(tmp_path) == 0
    table = (tmp_path / "table.csv").read_bytes()
    (tmp_path / "table.csv").unlink()
    monkeypatch.setattr(Published, "layer", lambda *_: pytest.fail("finished work was repeated"))
    assert thin_run(tmp_path) == 0
    assert (tmp_path / "table.csv").read_bytes() == table
    capsys.readouterr()
    assert thin_run(tmp_path, "--protocol", "textbook") == 1
    assert "protocol" in capsys.readouterr().err.splitlines()[-1]


def test_comparison_with_a_shifted_copy_of_the_paper():
    comparison = activation_paper.Comparison((activation_table() - 2) / 100)
    for row in comparison.agreement().rows:
        assert [cell.text for cell in row[1:4]] == ["2.00", "-2.00", "1.00"]
    counts = {row[0].text: [cell.text for cell in row[1:]] for row in comparison.counts().rows}
    assert counts["mish"] == ["9", "9", "0", "0"]
    assert counts["cosine"] == ["0", "0", "10", "10"]


def test_eye_state_loses_exactly_its_spikes(shared_data, monkeypatch):
    monkeypatch.setenv("FASTELM_DATA", str(shared_data))
    X, y = activation_paper.load("eye_state")
    assert len(X) == len(y) == 14976
    assert 3000 < X.min() < X.max() < 6000


@pytest.mark.parametrize("paper", ["activations", "dropout"])
def test_a_dataset_outside_the_paper_is_refused(tmp_path, capsys, paper):
    assert reproduce(paper, "--out", tmp_path, "--datasets", "mnist") == 1
    assert "no dataset 'mnist'. Choose from" in capsys.readouterr().err


def test_random_rbf_is_seeded_and_clustered():
    X, y = fastelm.make_random_rbf(400, 100, 3, random_state=0)
    assert X.shape == (400, 100)
    assert set(y) == {0, 1, 2}
    assert np.array_equal(X, fastelm.make_random_rbf(400, 100, 3, random_state=0)[0])
    assert not np.array_equal(X, fastelm.make_random_rbf(400, 100, 3, random_state=1)[0])
    distances = np.linalg.norm(X[:, None] - X, axis=2) + np.diag(np.full(400, np.inf))
    assert np.mean(y[distances.argmin(axis=1)] == y) > 0.95
    with pytest.raises(ValueError, match="n_centroids"):
        fastelm.make_random_rbf(n_classes=3, n_centroids=2)
    with pytest.raises(MemoryError, match="lower n_samples"):
        fastelm.make_random_rbf(10**13)


def test_report_rewrites_the_comparison_with_a_row_for_each_name(tmp_path):
    assert thin_run(tmp_path, "--activation", "swish,silu", "--protocol", "textbook") == 0
    written = {name: (tmp_path / name).read_text("utf-8") for name in ("report.html", "table.md")}
    assert "| swish |" in written["table.md"]
    assert "| silu |" in written["table.md"]
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(tmp_path)])
    assert {name: (tmp_path / name).read_text("utf-8") for name in written} == written


def test_a_protocol_is_chosen_by_name_or_by_its_changes():
    assert choose_protocol(["Textbook"]) == "textbook"
    assert choose_protocol(["row-bias", "unit-rows"]) == "unit-rows,row-bias"
    assert choose_protocol(["row-bias", "output-activation", "unit-rows"]) == "published"
    for asked in ([], ["bias"], ["textbook", "row-bias"]):
        with pytest.raises(ValueError, match="unit-rows, row-bias, output-activation"):
            choose_protocol(asked)


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_protocol_makes_just_the_changes_in_its_name(name):
    (protocol, scale), X = PROTOCOLS[name], np.ones((4, 3))
    _, _, biases = protocol.layer(X, *fastelm.random_layer(3, 7, 0), np.random.default_rng(0))
    made = {
        "unit-rows": scale == "l2",
        "row-bias": not biases.any(),
        "output-activation": (protocol.outputs(X, fastelm.Activation("cosine")) != X).all(),
    }
    assert protocol.name == name
    assert made == {change: change in name or name == "published" for change in made}


def test_a_run_gives_verdicts_and_marks_what_shuffled_folds_flatter(tmp_path, monkeypatch, capsys):
    stand_in = fastelm.load_dataset("breast_cancer")
    monkeypatch.setattr(activation_paper, "load", lambda _: stand_in)
    assert thin_run(tmp_path, "--datasets", "musk", "--protocol", "output-activation") == 0
    printed = capsys.readouterr().out
    page, *tables = (
        (tmp_path / name).read_text("utf-8") for name in ("report.html", "table.md", "table.tex")
    )
    for text in (printed, page, *tables):
        assert "musk†" in text.replace(r"$^\dagger$", "†")
        assert "musk: shuffled folds flatter it" in text
        assert "eye_state:" not in text
    for text in (printed, page):
        assert "1 of its 10 datasets, 2 of its 36 activations" in text
        assert "down to cosine on musk" in " ".join(text.split())
    assert list(pd.read_csv(tmp_path / "table.csv")) == ["activation", "musk"]
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(tmp_path)])
    assert capsys.readouterr().out == printed
