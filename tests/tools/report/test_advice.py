"""The advice on random results, read back from its sentences and checked against the scores."""

import json
import re
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import LeaveOneOut

import fastelm
from fastelm._tools.cli import ranking
from fastelm._tools.report.conclusion import conclusion, on_dataset
from fastelm._tools.report.findings import Findings

pytestmark = pytest.mark.filterwarnings("error")

FUNCTIONS = ["mish", "relu", "tanh", "sine", "swish"]
NAMES = re.compile(rf"\b({'|'.join(FUNCTIONS)})\b")
CLAIMS = {
    "use": r"^Use |\buse its own best|^on d\d, ",
    "avoid": "^Avoid ",
    "tied": "tied with it",
    "equal": "same mean score",
    "untested": "allow no test",
    "erratic": "erratic",
    "failed": "^Failed",
    "best": "^That best is|^Overall",
    "mixed": "yet the best",
    "incomplete": "^Not judged",
}


def random_result(rng, skill, shape):
    """Scores with exact ties, wild folds, failures and synonyms, on a grid of their own."""
    labels = [name for name in skill if rng.random() > 0.03] or list(skill)
    grid = {
        "n_hidden": np.array([10, 20])[: rng.integers(1, 3)],
        "alphas": np.array([0, 10**-0.5])[: rng.integers(1, 3)],
        "weight_scales": (0.5, "auto")[: rng.integers(1, 3)],
        "dropouts": np.array([0, 0.25])[: rng.integers(1, 3)],
    }
    sizes = [len(values) for values in grid.values()]
    means = np.array([skill[name] for name in labels]) + rng.normal(0, 0.01, len(labels))
    if rng.random() < 0.15:
        means = rng.permutation(means)
    noise = rng.normal(0, rng.choice([0.003, 0.05]), (len(labels), *sizes, *shape))
    scores = means.reshape(-1, *[1] * 6) + noise
    if rng.random() < 0.3:
        scores = scores.round(1)
    for own in scores:
        match rng.integers(25):
            case 0:
                own[:] = np.nan
            case 1:
                own[:, :, 0] = np.nan
            case 2:
                own[..., 0, 0] = -1e6
    if "swish" in labels and rng.random() < 0.5:
        labels, scores = (
            [*labels, "silu"],
            np.concatenate([scores, scores[[labels.index("swish")]]]),
        )
    failed = [name for name, own in zip(labels, scores, strict=True) if np.isnan(own).all()]
    return fastelm.SweepResult(
        activations=tuple(labels),
        scores=scores.reshape(len(labels), sizes[0], *(n for n in sizes[1:] if n > 1), *shape),
        failures=dict.fromkeys(failed, "H overflows"),
        constant_scores=np.full(shape, rng.choice([0.3, 0.85], p=[0.85, 0.15])),
        disjoint_folds=shape[1] > 1 and rng.random() > 0.1,
        scoring="r2",
        task="regression",
        n_rows=100,
        n_features=3,
        n_train=80.0,
        n_test=20.0,
        settings={"protocol": "textbook", "random_state": 0, "fit_intercept": True},
        **grid,
    )


def random_study(seed):
    rng = np.random.default_rng(seed)
    functions = rng.permutation(FUNCTIONS)[: rng.choice([1, 2, 3, 3, 5])].tolist()
    skill = {name: 0.8 - rng.choice([0.01, 0.3]) * rng.random() for name in functions}
    shape = [(1, 1), (3, 1), (1, 5), (2, 4), (2, 4)][rng.integers(5)]
    n_datasets = rng.choice([1, 2, 3, 7], p=[0.6, 0.2, 0.08, 0.12])
    return {f"d{k}": random_result(rng, skill, shape) for k in range(n_datasets)}


def claims_in(paragraphs, scope, everyone=()):
    """{(dataset or None, activation): kinds of claim}. A sentence may name its own dataset."""
    claims = defaultdict(list)
    for paragraph in paragraphs:
        where = scope
        for sentence in re.split(r"(?<=[.;]) ", paragraph):
            where = next(iter(re.findall(r"\b[Oo]n (d\d)\b", sentence)), where)
            names = everyone if "all the others" in sentence else NAMES.findall(sentence)
            for kind in (kind for kind, words in CLAIMS.items() if re.search(words, sentence)):
                for name in names:
                    claims[where, name].append(kind)
    return claims


def best_fits(result):
    """Each function's folds at its best setting, of which the smoothest wins a tie."""
    fits = {}
    for name, scores in zip(result.activations, result.scores, strict=True):
        own = scores.reshape(-1, scores.shape[-2] * scores.shape[-1])
        if name != "silu" and np.isfinite(means := own.mean(axis=1)).any():
            fits[name] = own[np.isclose(means, np.nanmax(means), rtol=1e-12, atol=0)]
    return fits


def least_p_value(winner, rival):
    """Nadeau and Bengio's, at whichever of their equally good settings gives the least."""
    differences = (winner[:, None] - rival).reshape(-1, rival.shape[1])
    n = differences.shape[1]
    errors = differences.std(axis=1, ddof=1) * np.sqrt(1 / n + 20 / 80) + 1e-300
    return 2 * stats.t.sf(differences.mean(axis=1) / errors, n - 1).min()


def check_sentences(study, findings):
    """What a reader is told must hold together, and follow from the scores."""
    paragraphs = {name: on_dataset(findings, name) for name in study}
    opening = {}
    if len(study) > 1:
        opening = claims_in(conclusion(findings), None, findings.best.index[1:])
    told = {key: kinds for key, kinds in opening.items() if key[0] is None}
    for name in study:
        told |= claims_in(paragraphs[name], name)
    for (where, name), kinds in told.items():
        assert len(kinds) == 1, "two verdicts on one activation"
        if where is None and kinds == ["avoid"]:
            assert all(told.get((d, name)) != ["use"] for d in study), "avoided, and recommended"
            assert findings.rank_test.p_value < 0.05, "avoided without a significant test"
        if where is None and kinds == ["use"]:
            assert all(told.get((d, name)) != ["avoid"] for d in study), "recommended, and avoided"
    assert all(told[key] == kinds for key, kinds in opening.items())

    for name, result in study.items():
        own = {each: kind for (where, each), [kind] in told.items() if where == name}
        fits, text = best_fits(result), " ".join(paragraphs[name])
        if not fits:
            assert not own
            continue
        built = result.best_estimator().get_params()
        winner = built["activation"]
        avoided = [each for each in own if own[each] == "avoid"]
        assert set(avoided) <= set(fits), "avoided for failing"
        p_values = sorted(least_p_value(fits[winner], fits[each]) for each in avoided)
        assert all(p * (len(fits) - 1 - k) < 0.05 for k, p in enumerate(p_values)), (
            "not significant"
        )
        expected = result.expected_score
        if own.get(winner) == "use":
            score = result.best.score if np.isnan(expected) else expected
            assert score > result.constant_scores.mean(), "no better than a constant"
        quoted = re.findall(r"(?:new rows:|mean r2 is) (\S+?)\.(?: |$)", text)
        wanted = [] if np.isnan(expected) else [pytest.approx(expected, rel=1e-3, abs=1e-4)]
        assert list(map(float, quoted)) == wanted, "not the expected score"
        assert np.isnan(expected) == ("is not known" in text)
        assert own[winner] in ("use", "best")
        assert set(own) == set(result.activations) - {"silu"}

        # The winner's setting and what was held fixed are, between them, the whole estimator.
        said = dict(re.findall(r"(\w+)=(\S+?)[.,]?(?= |$)", text))
        assert f"{winner} with {built['n_hidden']} neurons" in text
        for keyword in ("alpha", "weight_scale", "dropout", "fit_intercept"):
            assert said.get(keyword) == str(built[keyword]).removesuffix(".0"), "setting not named"
    return told


def check_structure(findings, told):
    """The standings, and so the marks of the tables, are what the sentences say."""
    words = {"use": "best", "avoid": "worse"}
    for (where, name), [kind] in told.items():
        standing = findings.overall[name] if where is None else findings.standings.at[name, where]
        assert standing.value == words.get(kind, kind)
        if where is not None:
            cell = findings.cell(name, where)
            assert (cell.best, cell.worse) == (kind in ("use", "best", "equal"), kind == "avoid")
    if findings.rank_test is not None and findings.scored:
        assert {name for where, name in told if where is None} == set(findings.names)


def test_the_advice_on_random_results_holds_together():
    seen = Counter()
    for seed in range(200):
        study = random_study(seed)
        findings = Findings(study)
        told = check_sentences(study, findings)
        check_structure(findings, told)
        seen.update((where is None, kind) for (where, _), [kind] in told.items())
    overall = {"use", "best", "tied", "avoid", "mixed", "incomplete"}
    assert {kind for is_overall, kind in seen if is_overall} == overall
    assert {kind for is_overall, kind in seen if not is_overall} == set(CLAIMS) - {
        "mixed",
        "incomplete",
    }


@pytest.mark.parametrize("seed", range(8))
def test_the_terminal_shows_the_same_findings(seed, capsys):
    result = random_study(seed)["d0"]
    findings, y = Findings({"d0": result}), np.zeros(3)
    ranking.show("d0", result, y, as_json=False)
    table = capsys.readouterr().out.splitlines()
    assert table[-len(conclusion(findings)) :] == conclusion(findings)
    ranking.show("d0", result, y, as_json=True)
    line = json.loads(capsys.readouterr().out)
    rows = [re.search(r"[a-z]+", row)[0] for row in table[4 : 4 + len(result.activations)]]
    assert (
        dict(zip(rows, (row.split()[-1] for row in table[4:]), strict=False)) == line["standings"]
    )
    assert line["standings"][line["activation"]] == "best"


@pytest.mark.parametrize("n_folds", [2, 3])
def test_on_noise_a_few_folds_seldom_show_anything_to_avoid(n_folds):
    avoided = 0
    for seed in range(12):
        X, y = np.random.default_rng(seed).normal(size=(60, 5)), np.arange(60) % 2
        result = fastelm.sweep(X, y, "all", [5, 10], cv=n_folds, random_state=seed, n_threads=1)
        avoided += "Avoid" in " ".join(conclusion(Findings({"noise": result})))
    assert avoided <= 1


def test_a_grid_without_a_range_has_no_edges_to_speak_of():
    X, y = fastelm.load_dataset("iris")
    result = fastelm.sweep(X, y, "tanh", 10, weight_scale=[1, "auto"], cv=3, random_state=0)
    assert "edge" not in " ".join(conclusion(Findings({"iris": result})))


@pytest.mark.filterwarnings("ignore:Class")
@pytest.mark.parametrize(("n_classes", "cv"), [(2, LeaveOneOut()), (3, LeaveOneOut()), (2, 60)])
def test_leaving_a_row_out_does_not_make_the_constant_easy_to_beat(n_classes, cv):
    X, y = np.random.default_rng(0).normal(size=(60, 5)), np.arange(60) % n_classes
    said = []
    for features in (X, X + 3 * y[:, None]):
        result = fastelm.sweep(features, y, "tanh", 10, cv=cv, random_state=0)
        assert result.constant_scores.mean() == 0
        said.append(conclusion(Findings({"data": result}))[0])
    assert f"no better than a constant, which scores {100 / n_classes:.2f}%" in said[0]
    assert said[1].startswith("Use tanh")
