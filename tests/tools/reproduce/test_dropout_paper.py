import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import train_test_split

import fastelm
from fastelm._tools.cli import main
from fastelm._tools.reproduce import dropout_paper, dropout_report
from fastelm._tools.reproduce.dropout_claims import further_questions, papers_claims
from fastelm._tools.reproduce.dropout_results import Differences, DropoutResults, signed_rank_test
from fastelm._tools.reproduce.published import dropout_table


def reproduce(out, *flags):
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", "dropout", "--out", str(out), *flags])
    return stop.value.code


def invented(**gains):
    """Ten splits in which sampled dropout gains these points on each set, by activation."""
    rng, records = np.random.default_rng(0), []
    for (activation, by_set), split in product(gains.items(), range(10)):
        for name, gain in zip(dropout_table().index, by_set, strict=True):
            job = {"activation": activation, "scale": "minmax", "dataset": name, "split": split}
            job |= {"tuned": True, "value": 0.0, "train": 100.0}
            records.append(job | {"method": "plain", "test": 70.0})
            records.append(job | {"method": "sampled", "test": 70 + gain + rng.normal(0, 0.1)})
    return DropoutResults(pd.DataFrame(records))


def differences(values):
    """From an array (setting, dataset, split)."""
    names = ["setting", "dataset", "split"]
    index = pd.MultiIndex.from_product(list(map(range, values.shape)), names=names)
    return Differences(pd.Series(values.ravel(), index))


def test_the_verdicts_follow_the_run():
    gains = np.linspace(1, 17, 13)
    good, bad, mixed = (
        papers_claims(invented(**each))
        for each in ({"a": gains}, {"a": -gains}, {"a": gains, "b": gains - 9})
    )
    assert all(each.verdict.endswith("in every setting run") for each in good)
    assert [each.verdict for each in bad] == 2 * ["Not reproduced"] + 2 * [
        "Contradicted in every setting run"
    ]
    assert all(each.verdict.endswith("in 1 of 2 settings") for each in mixed)
    assert "better in none and worse in 13 (A1_2 with a, minmax;" in bad[1].evidence


def test_the_headline_is_the_range_of_the_papers_gaps_and_not_of_its_gains():
    headline = papers_claims(invented(a=np.linspace(1, 8, 13)))[0]
    assert headline.verdict == "Not reproduced"
    assert "from +0.07 to +8.33 points. The headline is instead" in headline.evidence
    assert "-0.19 (dropout on A3_2) to 16.20 (the plain ELM on B1_3)" in headline.evidence
    ours = re.search(r"Our gains .* from (\S+) to (\S+)", headline.evidence).groups()
    assert list(map(float, ours)) == pytest.approx([1, 8], abs=0.1)


def test_significance_needs_the_correction_and_allows_for_the_number_of_comparisons():
    noise = np.tile([-1.0, 1.0], 50)
    overlapping = differences((0.5 + noise)[None, None]).by_dataset().iloc[0]
    assert overlapping["uncorrected"] < overlapping["mean"] < overlapping["corrected"]
    assert not overlapping["significant"]

    values = np.tile(noise, (2, 13, 1))
    values[0, 0] += 1.2
    assert differences(values[:1, :1]).by_dataset()["significant"].all()
    assert not differences(values).by_dataset()["significant"].any()


@pytest.mark.parametrize("n_splits", [1, 2])
def test_splits_that_happen_to_agree_prove_nothing(n_splits):
    table = differences(np.full((1, 2, n_splits), 5.0)).by_dataset()
    assert table["corrected"].isna().all()
    assert not table["significant"].any()


def test_the_test_across_sets_is_wilcoxons_and_points_where_the_ranks_do():
    means = np.array([[*range(1, 13), -200.0], np.zeros(13)])
    table = differences(means[..., None]).by_setting()
    assert list(table["p_value"]) == pytest.approx([2 * stats.wilcoxon(means[0]).pvalue, 1])
    alone = differences(means[:1, :, None]).by_setting().iloc[0]
    assert alone["mean"] < 0
    assert (alone["higher"], alone["lower"]) == (True, False)
    # Three tied ranks of 2 sum to 6 or -6 under two of the eight choices of signs.
    assert signed_rank_test(pd.Series([0.0, 5, 5, 5])) == (6, 0.25)


def test_each_record_is_an_estimators_score():
    X, y = dropout_paper.load("B1_3", 0)
    records = pd.DataFrame(dropout_paper.run_split(X, y, 20, "tanh", "standard", 3, 1))
    split_seed, layer_seed = np.random.SeedSequence([3, 1]).generate_state(2).tolist()
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.2, stratify=y, random_state=split_seed
    )
    for record in records[records["method"] != dropout_paper.CONTROL].itertuples():
        model = fastelm.ELMClassifier(20, "tanh", alpha=0, fit_intercept=False)
        if record.method == "ridge":
            model.set_params(alpha=record.value)
        elif record.method != "plain":
            model.set_params(dropout=record.value, dropout_method=record.method)
        model.set_params(random_state=layer_seed).fit(X_train, y_train)
        scores = 100 * model.score(X_train, y_train), 100 * model.score(X_test, y_test)
        assert (record.train, record.test) == pytest.approx(scores)


def test_the_control_is_expected_dropout_without_the_means():
    rng, train = np.random.default_rng(0), np.arange(60)
    H, y = rng.normal(2, 1, (200, 8)) * rng.uniform(0.1, 10, 8), rng.integers(3, size=200)
    penalty = np.diag(len(train) * H[train].var(axis=0))
    weights = np.linalg.solve(H[train].T @ H[train] + penalty, H[train].T @ np.eye(3)[y[train]])
    with_dead_neuron = np.column_stack([H, np.zeros(200)])
    predicted, ratio = dropout_paper.penalise_variance_only(with_dead_neuron, y, train)
    assert np.array_equal(predicted, (H @ weights).argmax(axis=1))
    assert ratio == pytest.approx(np.median((H[train] ** 2).mean(axis=0) / H[train].var(axis=0)))


def test_the_command_judges_each_setting_and_advises_nothing(tmp_path, capsys):
    flags = ["--activation", "sigmoid,Sigmoid", "--scale", "minmax,None"]
    assert reproduce(tmp_path, "--datasets", "b1_3", "--repeats", "2", *flags) == 0
    printed, page = capsys.readouterr().out, (tmp_path / "report.html").read_text("utf-8")
    records = pd.read_csv(tmp_path / "all_splits.csv")
    results = DropoutResults(records)
    assert results.settings == ["sigmoid, minmax", "sigmoid, none"]
    assert str(dropout_report.intervals(results)) in printed
    assert str(dropout_report.intervals(results, corrected=False)) not in printed
    assert page.index("Nadeau and Bengio") < page.index("Uncorrected")
    assert papers_claims(results)[0].verdict == "Not judged on a subset"
    assert all(f"{claim}?\n  {verdict}." in printed for claim, verdict, _ in papers_claims(results))
    assert all(each.verdict in page for each in papers_claims(results) + further_questions(results))
    words = re.sub(r'src="[^"]*"', "", page.partition("<body>")[2]) + printed
    assert not re.search(r"\b(use|avoid|try|advice|recommend|clearly)\b", words, re.IGNORECASE)

    usual = records.query("scale == 'minmax' and method == 'sampled' and not tuned")
    by_rate = usual.groupby("value")["test"].mean()
    cost = results.usual_rate_costs().at["sigmoid, minmax", "sampled"]
    assert cost == pytest.approx(by_rate[0] - by_rate[0.5])

    table = pd.read_csv(tmp_path / "table.csv", index_col="dataset")
    splits = pd.read_csv(tmp_path / "splits.csv")
    assert list(table) == list(dropout_table())
    assert list(splits) == ["dataset", "split", "method", "tuned", "value", "train", "test"]
    tuned = splits[splits["tuned"]].pivot(index="split", columns="method", values="test")
    assert table.at["B1_3", "dropout_test"] == pytest.approx(tuned["sampled"].mean())


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--scale", "zscore", "choose from standard, minmax"),
        ("--scale", ",", "choose from standard, minmax"),
        ("--activation", "sigmoid,tanhh", "tanhh"),
        ("--activation", ",", "name at least one"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(tmp_path, capsys, flag, value, message):
    assert reproduce(tmp_path / "out", flag, value) != 0
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
