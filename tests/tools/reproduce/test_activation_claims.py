import numpy as np
import pytest

from fastelm._sweep import SweepResult
from fastelm._tools.reproduce.activation_claims import PAPER_WIDTHS, Claims
from fastelm._tools.reproduce.published import activation_table
from fastelm._tools.study import StudyResult

PAPER = activation_table().astype(float)


def claims(table, widths=(100,), n_repeats=1):
    """Of a run that scores `table` in every fold, on datasets that grow from first to last."""
    shape = (len(table), len(widths), n_repeats, 10)
    results = {
        name: SweepResult(
            activations=tuple(table.index),
            n_hidden=np.array(widths),
            scores=np.broadcast_to(table[name].to_numpy()[:, None, None, None] / 100, shape),
            scoring="accuracy",
            task="classification",
            n_rows=100 * place,
            n_features=5,
            n_train=90 * place,
            n_test=10 * place,
        )
        for place, name in enumerate(table, 1)
    }
    return Claims(StudyResult(results))


def verdicts(table):
    return [each.verdict for each in claims(table).verdicts()]


def test_the_papers_own_table_bears_out_its_claims():
    assert verdicts(PAPER) == ["Holds"] * 4 + ["No link found"]
    gap = claims(PAPER).verdicts()[0].evidence
    assert "90.0 points, from sigmoid down to cosine on dry_bean" in gap
    assert "ours is 30.0 and the paper's 30" in gap


def test_every_verdict_can_go_the_other_way():
    table = 80 - PAPER / 10
    table.loc["identity"] = 99
    table.loc["sine"] = np.linspace(60, 90, 10)
    table.loc[["relu", "tanh", "elu", "gelu", "isru", "sqnl", "asin", "belu", "selu"]] = (
        np.linspace(61, 89, 9)[:, None] + np.zeros(10)
    )
    assert verdicts(table) == ["Does not hold"] * 3 + ["Not shown", "Does not hold"]
    assert "-1.00, of sine's rank with the number of rows" in claims(table).verdicts()[-1].evidence


def test_the_gap_is_not_refuted_while_a_dataset_that_may_show_it_is_missing():
    assert verdicts(PAPER[["dna", "wine_red"]] / 2)[0] == "Not on these datasets"


def test_a_claim_may_hold_for_some_of_its_activations():
    table = PAPER.copy()
    table.loc[["mish", "scelu"]] = PAPER.loc[["scelu", "mish"]].to_numpy()
    assert verdicts(table)[1:3] == ["Holds only for sexp", "Holds only for binary_step and cosine"]


@pytest.mark.parametrize(
    ("table", "judged"),
    [
        (PAPER[["sonar"]], [1, 2]),
        (PAPER.loc[["mish", "cosine"], ["dna", "sonar"]], [0, 3]),
        (PAPER.loc[["mish"]], []),
        (PAPER.loc[["mish"]].rename({"mish": "elu(a=0.5)"}), []),
        (PAPER * np.nan, []),
    ],
)
def test_a_partial_run_judges_only_what_it_can(table, judged):
    assert [k for k, verdict in enumerate(verdicts(table)) if verdict != "Not judged"] == judged


def test_the_scope_names_what_a_run_lacks():
    assert "the whole of" in claims(PAPER, PAPER_WIDTHS, 50).scope()
    scope = claims(PAPER[["sonar"]], (40, 100), 50).scope()
    assert "design: 1 of its 10 datasets, 1 of its 50 widths." in scope
