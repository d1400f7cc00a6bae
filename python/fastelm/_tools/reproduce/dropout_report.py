"""The tables, the terminal's text and the report of the dropout experiment."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from fastelm._tools.report import write_csv, write_page
from fastelm._tools.report.page import Folded, Picture, Section
from fastelm._tools.report.sections import environment_table
from fastelm._tools.report.tables import Cell, TextTable, number
from fastelm._tools.reproduce.dropout_claims import further_questions, papers_claims
from fastelm._tools.reproduce.dropout_paper import (
    CONTROL,
    INNER_FOLDS,
    METHODS,
    PENALTIES,
    RATES,
    USUAL_RATE,
)
from fastelm._tools.reproduce.dropout_results import PAPERS_CONTRAST, Contrast, DropoutResults
from fastelm._tools.reproduce.figures import rate_panels
from fastelm._tools.reproduce.published import DROPOUT_PAPER

_CONTRASTS = (
    PAPERS_CONTRAST,
    ("expected", "plain"),
    ("ridge", "plain"),
    ("sampled", "ridge"),
    ("expected", "ridge"),
)
_SPLIT_COLUMNS = ["dataset", "split", "method", "tuned", "value", "train", "test"]


def write(results: DropoutResults, folder: Path, command: str) -> None:
    """Write the report and all_splits.csv, and table.csv and splits.csv of the first setting."""
    records, first = results.records.round(4), results.settings[0]
    of_first = (records["setting"] == first) & (records["method"] != CONTROL)
    write_csv(folder / "table.csv", _ours(results, first).round(2).reset_index())
    write_csv(folder / "splits.csv", records.loc[of_first, _SPLIT_COLUMNS])
    write_csv(folder / "all_splits.csv", records.drop(columns="setting"))
    write_page(folder, "The dropout paper, reproduced", _sections(results, command))


def summary(results: DropoutResults) -> str:
    """The main tables and then the verdicts, for a terminal."""
    first = results.settings[0]
    tables = {
        f"Accuracy in percent with {first}: ours (the paper's)": beside_paper(results, first),
        "Test gain of tuned sampled dropout in points, with corrected 95% intervals\n"
        "(* significant, allowing for the number of comparisons)": intervals(results),
        "Mean test gain of tuned methods\n"
        "(* significant across the sets, allowing for the number of settings)": (
            mean_gains(results)
        ),
        f"Test accuracy lost at a rate of {USUAL_RATE}, in points": usual_rate(results),
    }
    shown = (f"{title}\n\n{table}" for title, table in tables.items())
    return "\n".join([*shown, "The paper's claims\n", *map(str, papers_claims(results))])


def _ours(results: DropoutResults, setting: str) -> pd.DataFrame:
    """Our figures in the shape of the paper's table."""
    columns = {
        f"{label}_{rows}": results.means.loc[setting][rows, method]
        for label, method in (("elm", "plain"), ("dropout", "sampled"))
        for rows in ("train", "test")
    }
    return results.paper[["n_hidden"]].assign(**columns)


def beside_paper(results: DropoutResults, setting: str) -> TextTable:
    ours, paper = (
        table.iloc[:, 1:].map("{:.1f}".format) for table in (_ours(results, setting), results.paper)
    )
    both = pd.concat([results.paper["n_hidden"], ours + " (" + paper + ")"], axis=1)
    header = ["L", "plain, train", "plain, test", "dropout, train", "dropout, test"]
    return TextTable(["dataset", *header], both.itertuples())


def _starred(text: str, significant: bool) -> Cell:
    return Cell(text + "*" * significant, best=significant)


def intervals(
    results: DropoutResults, contrast: Contrast = PAPERS_CONTRAST, corrected: bool = True
) -> TextTable:
    """Differences in test accuracy, datasets by settings. Only corrected ones can get a star."""
    table = results.gains(contrast).by_dataset()

    def cell(row: pd.Series) -> Cell:
        half = number(row["corrected" if corrected else "uncorrected"], ".2f")
        return _starred(f"{row['mean']:+.2f} ± {half}", corrected and bool(row["significant"]))

    rows = (
        [name, *(cell(table.loc[setting, name]) for setting in results.settings)]
        for name in results.paper.index
    )
    return TextTable(["dataset", *results.settings], rows)


def mean_gains(results: DropoutResults) -> TextTable:
    """By setting: the plain ELM's test accuracy, and each contrast's mean over the datasets."""
    columns = {"plain": _mean_by_setting(results, "plain").map("{:.2f}".format)}
    for contrast in _CONTRASTS:
        columns[" - ".join(contrast)] = (
            results.gains(contrast)
            .by_setting()
            .apply(
                lambda row: _starred(f"{row['mean']:+.2f}", row["higher"] or row["lower"]), axis=1
            )
        )
    return TextTable(["setting", *columns], pd.DataFrame(columns).itertuples())


def gain_ranges(results: DropoutResults) -> TextTable:
    """The range of sampled dropout's test gains over the datasets, in the paper and by setting."""
    papers = results.paper["dropout_test"] - results.paper["elm_test"]
    gains = ["least", "mean", "most"]
    rows = [
        [
            "the paper",
            *papers.agg(["min", "mean", "max"]).map("{:+.2f}".format),
            sum(papers > 0),
            "",
        ]
    ]
    for setting, row in results.gains().by_setting().iterrows():
        shown = row[gains].map("{:+.2f}".format)
        rows.append([setting, *shown, row["ahead"], f"{row['p_value']:.2g}"])
    return TextTable(["setting", *gains, f"sets ahead, of {len(papers)}", "p"], rows)


def usual_rate(results: DropoutResults) -> TextTable:
    table = results.usual_rate_costs()
    table["mean square / variance"] = results.square_to_variance()
    return TextTable(["setting", *table], table.map(number, form=".1f").itertuples())


def _mean_by_setting(results: DropoutResults, method: str) -> pd.Series:
    return results.means["test", method].groupby("setting", sort=False).mean()


def _accuracy(results: DropoutResults, setting: str) -> TextTable:
    """Each method's mean test accuracy, and the median rate or penalty that it chose."""
    accuracy = results.means.loc[setting]["test"][list(METHODS)].copy()
    accuracy.loc["mean"] = accuracy.mean()
    chosen = results.splits["value"].xs(setting)[list(METHODS[1:])].groupby("dataset")
    medians = chosen.quantile(0.5, interpolation="lower").map("{:g}".format)
    both = accuracy.map("{:.2f}".format).join(medians.add_suffix("_chosen")).fillna("")
    header = [*METHODS, "rate, sampled", "rate, expected", "penalty"]
    return TextTable(["dataset", *header], both.itertuples())


def _gaps(results: DropoutResults, setting: str) -> TextTable:
    """Training accuracy less test accuracy."""
    means, paper = results.means.loc[setting], results.paper
    gaps = (means["train"] - means["test"])[list(METHODS)].copy()
    for label, prefix in (("paper, plain", "elm"), ("paper, dropout", "dropout")):
        gaps[label] = paper[f"{prefix}_train"] - paper[f"{prefix}_test"]
    gaps.loc["mean"] = gaps.mean()
    return TextTable(["dataset", *gaps], gaps.map("{:.2f}".format).itertuples())


def _curves(results: DropoutResults) -> pd.DataFrame:
    """Mean test accuracy at the fixed rates: (setting, dataset, rate) by method."""
    fixed = results.records[~results.records["tuned"]]
    return fixed.pivot_table("test", index=["setting", "dataset", "value"], columns="method")


def settings_figure(results: DropoutResults) -> Figure:
    by_rate = _curves(results).groupby(["setting", "value"]).mean()
    return rate_panels(by_rate, _mean_by_setting(results, "ridge"), same_scale=True)


def _datasets_figure(results: DropoutResults, setting: str) -> Figure:
    return rate_panels(_curves(results).loc[setting], results.means.loc[setting]["test", "ridge"])


def _sections(results: DropoutResults, command: str) -> list[Section]:
    def listed(values: Sequence[float]) -> str:
        return ", ".join(f"{value:g}" for value in values)

    first, n_settings = results.settings[0], len(results.settings)
    opening = (
        f"The paper is {DROPOUT_PAPER}. It states no activation, scaling or rate, so its claims "
        f"are judged in each of these settings: {'; '.join(results.settings)}. The rate is "
        f"chosen within the training rows. Each set has {results.records['split'].nunique()} "
        "stratified 80/20 splits. Dropout is the paper's sampled mask, which zeroes each hidden "
        "output of each training row at random, once. Expected dropout is the exact average over "
        "all masks. A claim about the paper's means is reproduced if ours bear it out, and any "
        "other is shown if a test finds it. A test that finds nothing does not refute a claim."
    )
    corrected = (
        "Test accuracy of tuned sampled dropout less the plain ELM's, in points. The 95% intervals "
        "have Nadeau and Bengio's correction for splits that share rows, and so speak of fresh "
        "data from the same source. A star marks a difference that is significant at 5% after "
        f"Holm's adjustment for the {n_settings * len(results.paper)} in its table. There is no "
        "interval where every split gave the same difference."
    )
    uncorrected = (
        "Uncorrected intervals only say where a mean would settle over more splits and weights on "
        "these very rows. They shrink to nothing as splits are added, and no verdict rests on them."
    )
    across = (
        "The sets' mean gains in test accuracy, in points. The p-values are those of Wilcoxon's "
        "signed-rank test over the sets, after Holm's adjustment for the settings. The test takes "
        "the sets as independent samples of the problems that one may meet, but the sets A and B "
        "are our own draws from one generator. It can find nothing with fewer than six sets."
    )
    contrasts = "The plain ELM's test accuracy, and the same test of each pair, starred at 5%:"
    usual = (
        f"Test accuracy lost to the plain ELM at a fixed rate of {USUAL_RATE}, in points, averaged "
        "over the sets. Expected dropout penalises a neuron by its mean square, which is its "
        "variance plus the square of its mean, although only the variance tells rows apart. The "
        f"last column is the median ratio of the two. “{CONTROL.capitalize()}” is the control: "
        "expected dropout with the mean left out of that penalty."
    )
    by_setting = "Test accuracy at each fixed rate, averaged over the sets."
    by_dataset = f"The same for each set, with {first}. No rate was chosen from these curves."
    beside = (
        f"Accuracy in percent with {first}, and the paper's in brackets. The sets A and B only "
        "have the sizes that the paper gives, so their accuracies need not match."
    )
    method = (
        "All methods and settings have the same splits and hidden weights. The scaling is learnt "
        "from the training rows, weights and biases come from U(-1, 1), and there is no intercept. "
        f"{INNER_FOLDS}-fold cross-validation within the training rows of each split chooses "
        f"the rate from {listed(RATES)}, and the penalty from {listed(PENALTIES)}."
    )
    details = {
        "Beside the paper": beside_paper,
        "Test accuracy, and the median value chosen": _accuracy,
        "Training less test accuracy": _gaps,
    }
    claims = TextTable(["claim", "verdict", "evidence"], papers_claims(results), 3)
    questions = TextTable(["question", "verdict", "evidence"], further_questions(results), 3)
    others = (Folded(" - ".join(each), intervals(results, each)) for each in _CONTRASTS[1:])
    narrow = (
        Folded(f"{' - '.join(each)}, uncorrected", intervals(results, each, corrected=False))
        for each in _CONTRASTS
    )
    folded = (
        Folded(f"{title} ({setting})", table(results, setting))
        for title, table in details.items()
        for setting in results.settings
        if (table, setting) != (beside_paper, first)
    )
    figures = [
        Picture(partial(settings_figure, results), by_setting, "settings"),
        Picture(partial(_datasets_figure, results, first), by_dataset, "rates"),
    ]
    return [
        Section("The paper's claims", [opening, claims]),
        Section("Beyond the paper", [questions]),
        Section("Set by set", [corrected, intervals(results), *others, uncorrected, *narrow]),
        Section("Across the sets", [across, gain_ranges(results), contrasts, mean_gains(results)]),
        Section("Fixed rates", [usual, usual_rate(results), *figures]),
        Section("Beside the paper", [beside, beside_paper(results, first), *folded]),
        Section("Method and versions", [f"Command: {command}", method, environment_table()]),
    ]
