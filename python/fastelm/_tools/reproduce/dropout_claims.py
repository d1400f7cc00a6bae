"""The dropout paper's claims, each judged by the run in hand."""

import pandas as pd

from fastelm._tools.reproduce.dropout_paper import CONTROL, SYNTHETIC, USUAL_RATE
from fastelm._tools.reproduce.dropout_results import DropoutResults
from fastelm._tools.reproduce.published import dropout_table
from fastelm._tools.reproduce.verdict import Verdict

HEADLINE = (0.19, 16.20)


def papers_claims(results: DropoutResults) -> list[Verdict]:
    """Dropout in these is the paper's sampled mask, at the rate tuned within the training rows."""
    return [_headline(results), _on_every_set(results), _across_sets(results), _gap(results)]


def further_questions(results: DropoutResults) -> list[Verdict]:
    """What the paper does not ask."""
    return [
        _rivals(results, "Expected dropout beats the plain ELM", "expected", "plain"),
        _rivals(results, "Sampled dropout beats ridge", "sampled", "ridge"),
        _rivals(results, "Expected dropout beats ridge", "expected", "ridge"),
        _usual_rate(results),
    ]


def _headline(results: DropoutResults) -> Verdict:
    paper, ours = dropout_table(), results.gains().by_setting()
    gains = paper["dropout_test"] - paper["elm_test"]
    gaps = pd.concat(
        {
            model: paper[f"{prefix}_train"] - paper[f"{prefix}_test"]
            for model, prefix in (("the plain ELM", "elm"), ("dropout", "dropout"))
        }
    )
    smallest, largest = (
        f"{gaps[model, name]:.2f} ({model} on {name})"
        for model, name in (gaps.abs().idxmin(), gaps.abs().idxmax())
    )
    are_gaps = tuple(gaps.abs().agg(["min", "max"]).round(2)) == HEADLINE
    source = (
        "The headline is instead the range of its" if are_gaps else "Nor is it the range of its"
    )
    reached = (ours["least"] >= HEADLINE[0]) & (ours["most"] >= HEADLINE[1])
    return Verdict(
        "Dropout gains {:.2f}% to {:.2f}%".format(*HEADLINE),
        _reproduced(reached) if len(results.paper) == len(paper) else "Not judged on a subset",
        f"In the paper's own table the gains in test accuracy run from {_span(gains, '+.2f')} "
        f"points. {source} train-test gaps, by size: from {smallest} to {largest}. Our gains in "
        f"test accuracy run from {_span(ours[['least', 'most']].stack(), '+.2f')} points.",
    )


def _on_every_set(results: DropoutResults) -> Verdict:
    gains, n_sets = results.gains(), len(results.paper)
    ahead, each = gains.by_setting()["ahead"], gains.by_dataset()
    found = each.loc[each["significant"], "mean"]
    return Verdict(
        "Dropout is better on every set",
        _reproduced(ahead == n_sets),
        f"Its mean is ahead on {_span(ahead, 'd')} of the {n_sets} sets run. Of {len(each)} "
        f"corrected intervals, {(each['mean'].abs() > each['corrected']).sum()} exclude zero. "
        f"Allowing for their number, it is significantly better in {_named(found > 0)} and worse "
        f"in {_named(found < 0)}.",
    )


def _across_sets(results: DropoutResults) -> Verdict:
    gains = results.gains()
    table, means = gains.by_setting(), gains.by_dataset()["mean"]
    evidence = (
        f"Its mean gain is {_span(table['mean'], '+.2f')} points, against the paper's "
        f"{(results.paper['dropout_test'] - results.paper['elm_test']).mean():+.2f}. "
        f"{_test_across_sets(table, 'better', 'worse')}"
    )
    real = [name for name in results.paper.index if name not in SYNTHETIC]
    if 0 < len(real) < len(results.paper):
        on_real = means.unstack("setting").loc[real].mean()
        evidence += (
            f" Our own draws from one generator make {len(results.paper) - len(real)} of the sets; "
            f"on the other {len(real)} the mean gain is {_span(on_real, '+.2f')}."
        )
    return Verdict(
        "Dropout is better across the sets", _shown(table["higher"], table["lower"]), evidence
    )


def _gap(results: DropoutResults) -> Verdict:
    table, paper = results.gap_changes().by_setting(), results.paper
    papers = paper.eval("(dropout_train - dropout_test) - (elm_train - elm_test)").mean()
    training = results.means["train", "sampled"] - results.means["train", "plain"]
    return Verdict(
        "Dropout narrows the train-test gap",
        _shown(table["lower"], table["higher"]),
        f"The mean gap changes by {_span(table['mean'], '+.2f')} points, against the paper's "
        f"{papers:+.2f}. {_test_across_sets(table, 'wider', 'narrower')} Training accuracy changes "
        f"by {_span(training.groupby('setting').mean(), '+.2f')}, against the paper's "
        f"{(paper['dropout_train'] - paper['elm_train']).mean():+.2f}.",
    )


def _rivals(results: DropoutResults, claim: str, method: str, rival: str) -> Verdict:
    table = results.gains((method, rival)).by_setting()
    return Verdict(
        claim,
        _shown(table["higher"], table["lower"]),
        f"The mean difference is {_span(table['mean'], '+.2f')} points. "
        f"{_test_across_sets(table, 'better', 'worse')}",
    )


def _usual_rate(results: DropoutResults) -> Verdict:
    costs = results.usual_rate_costs()
    expected = costs["expected"]
    ends = dict.fromkeys([expected.idxmin(), expected.idxmax()])
    return Verdict(
        f"The cost of the usual rate, {USUAL_RATE}",
        f"{_span(costs['sampled'], '.1f')} points when sampled",
        "Expected dropout costs "
        + " to ".join(f"{expected[setting]:.1f} ({setting})" for setting in ends)
        + f". With its penalty on each neuron's variance only, it costs "
        f"{_span(costs[CONTROL], '.1f')}.",
    )


def _test_across_sets(table: pd.DataFrame, higher: str, lower: str) -> str:
    return (
        f"Of the settings, it is significantly {higher} across the sets in "
        f"{_named(table['higher'])}, and {lower} in {_named(table['lower'])}."
    )


def _reproduced(agrees: pd.Series) -> str:
    return f"Reproduced {_in_settings(agrees)}" if agrees.any() else "Not reproduced"


def _shown(found: pd.Series, opposite: pd.Series) -> str:
    """A test that finds nothing leaves the claim open, and does not refute it."""
    outcomes = {"Shown": found, "Contradicted": opposite}
    said = (f"{word} {_in_settings(holds)}" for word, holds in outcomes.items() if holds.any())
    return "; ".join(said) or "Not shown"


def _in_settings(holds: pd.Series) -> str:
    return "in every setting run" if holds.all() else f"in {holds.sum()} of {len(holds)} settings"


def _named(holds: pd.Series) -> str:
    """How many of the rows hold, and which."""
    if not holds.any():
        return "none"
    if holds.index.nlevels == 1 and holds.all():
        return "all"
    names = (
        key if isinstance(key, str) else f"{key[1]} with {key[0]}" for key in holds.index[holds]
    )
    return f"{holds.sum()} ({'; '.join(names)})"


def _span(values: pd.Series, form: str) -> str:
    return " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))
