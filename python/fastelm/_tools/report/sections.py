"""The sections of a study's page."""

from __future__ import annotations

import json
import platform
import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from operator import attrgetter

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import fastelm
from fastelm._selection import statistics
from fastelm._sweep import SweepResult
from fastelm._sweep.figures.comparison import heat_map, rank_chart
from fastelm._sweep.figures.curves import N_COLOURED, curve_panels
from fastelm._sweep.figures.style import new_figure
from fastelm._sweep.grid import AXIS_NOUNS, setting_text
from fastelm._sweep.result import grid_of, ranked_curves
from fastelm._sweep.standings import Standing, constant_score, unscored_scales
from fastelm._tools.report import gaps
from fastelm._tools.report.conclusion import conclusion, on_dataset
from fastelm._tools.report.findings import PERCENT, Findings, listed, score_text, unit_of
from fastelm._tools.report.main_table import COUNTS
from fastelm._tools.report.page import Element, Folded, Picture, Section
from fastelm._tools.report.tables import Cell, TextTable, number

_CROSS_SELECTED = "score, setting from other folds"
_MOST_OPEN_ROWS = 12  # a longer table is folded
_REPRODUCTION = (
    "These scores reproduce a paper's experiment, or follow a protocol that no estimator does, so "
    "this page gives no advice. For a reproduction, `fastelm report` on its folder writes the "
    "agreement with the paper."
)


def sections_of(findings: Findings, opening: Sequence[Section] = ()) -> list[Section]:
    """Every section of the page, in order. A page without advice starts with the `opening`."""
    test, stems = findings.rank_test, _file_stems(list(findings.study))
    if findings.advises:
        opening = [Section("Conclusion", conclusion(findings)), _summary(findings)]
    return [
        *(opening or [Section("About these scores", [_REPRODUCTION])]),
        Section("Best score of each activation", [_heat_map(findings), *findings.footnotes()]),
        *([] if test is None else [_across_datasets(findings, test)]),
        *(_dataset(findings, name, stem) for name, stem in stems.items()),
        _settings(findings),
    ]


def environment_table() -> TextTable:
    """The versions and the build that wrote the report."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    facts = {"fastelm": fastelm.__version__, "Python": platform.python_version(), **libraries}
    facts |= {"platform": platform.platform(), **fastelm.build_info()}
    return TextTable(["component", "version or value"], facts.items(), n_labels=2)


def _file_stems(names: list[str]) -> dict[str, str]:
    """For each dataset, a start for its files' names that is safe and its own on any system."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:60] or "dataset"
        taken = [other for other in stems.values() if other.partition("-")[0] == stem]
        stems[name] = f"{stem}-{len(taken) + 1}" if taken else stem
    return stems


def _summary(findings: Findings) -> Section:
    rows = []
    for name in findings.scored:
        result, board = findings.study[name], findings.boards[name]
        winner = board.index[0]
        scores = board.at[winner, "score"], result.expected_score, constant_score(result)
        n_tied = board["standing"].isin([Standing.EQUAL, Standing.TIED]).sum()
        rows.append(
            [
                name,
                unit_of(result.scoring),
                winner,
                *findings.setting(winner, name),
                *(score_text(score, result.scoring) for score in scores),
                *findings.training(winner, name),
                n_tied if board["p_value"].notna().any() else "n/a",
            ]
        )
    header = ["dataset", "metric", "best activation", *findings.setting_header()]
    header += ["best score, biased", "expected on new rows", "a constant"]
    header += [*findings.training_header(), "others statistically tied"]
    chosen = listed(["activation", *findings.setting_header()])
    caution = (
        "The best score over a grid is biased upward: it is picked for doing well on the very "
        f"rows that score it. The next column scores each held-out fold at the {chosen} that did "
        "best on the other folds of its repeat, so no row's own score helps in that choice. That "
        "removes most of the bias but not all: those rows did train the other folds' models. "
        "The estimate needs two or more "
        "folds that share no test rows."
    )
    return Section("Summary", [TextTable(header, rows, n_labels=3), caution])


def _heat_map(findings: Findings) -> Picture:
    best = findings.best
    if all(result.scoring in PERCENT for result in findings.study.values()):
        shades, meaning = 100 * (best.max() - best), "points behind the best"
    else:
        shades, meaning = statistics.ranks(best) - 1, "places behind the best"
    shades = shades.where(best.notna()).rename(index=findings.title)
    shades.columns = pd.Index(findings.headings())
    cells = pd.DataFrame(
        {name: [findings.cell(each, name) for each in best.index] for name in best}
    )
    labels, bold = cells.map(attrgetter("marked")), cells.map(attrgetter("best"))
    return Picture(
        partial(heat_map, shades, labels, bold, meaning),
        f"{findings.legend()} Colours compare within a dataset.",
        "scores",
    )


def _across_datasets(findings: Findings, test: statistics.RankTest) -> Section:
    k, n = findings.best.shape
    differ = "differ" if test.p_value < statistics.LEVEL else "are not shown to differ"
    behind = findings.overall.isin([Standing.WORSE, Standing.MIXED])
    if test.p_value < statistics.LEVEL and not behind.any():
        differ += ", though no single one is shown to be behind the best"
    rows = [
        [
            findings.title(each),
            Cell(f"{test.mean_ranks[each]:.2f}", each == findings.leader, bool(behind[each])),
            *findings.counts.loc[each],
        ]
        for each in findings.best.index
    ]
    unjudged = findings.having(Standing.INCOMPLETE)
    band = "The dots in the band are statistically tied with the best. It " + (
        "is one critical difference wide."
        if test.p_value < statistics.LEVEL
        else "holds them all, since Friedman's test finds no difference."
    )
    band = "" if findings.leader is None else band
    if unjudged:
        band += " A cross lacks a score on some dataset, ranks last there, and is not judged."
    blocks: list[Element] = [
        f"Friedman's test of {k} activations on {n} datasets gives χ² = {test.statistic:.1f}, "
        f"p = {test.p_value:.2g}: at the 5% level their ranks {differ}. Nemenyi's critical "
        f"difference is {test.critical_difference:.1f} ranks. With few datasets these tests are "
        "approximate and find only large differences.",
        Picture(partial(rank_chart, test, findings.leader, unjudged), band.strip(), "ranks"),
        Folded(
            f"Mean ranks as a table. {COUNTS}",
            TextTable(["activation", "mean rank", "best five", "worst five"], rows),
        ),
    ]
    return Section("Ranks across datasets", blocks)


def _on_one_axes(plot: Callable[[Axes], object], height: float) -> Figure:
    figure = new_figure(height)
    plot(figure.subplots())
    return figure


def _dataset(findings: Findings, name: str, stem: str) -> Section:
    result, board = findings.study[name], findings.boards[name]
    n_repeats, n_folds = result.scores.shape[-2:]
    size = f" on {result.n_rows:,} rows and {result.n_features:,} features" if result.n_rows else ""
    blocks: list[Element] = [
        f"{result.task.capitalize()}{size}. Each point is the mean of {n_repeats} x {n_folds} fits "
        "(repeats x folds)."
    ]
    if findings.advises and len(findings.study) > 1:
        blocks.append(" ".join(on_dataset(findings, name)))
    failures = {
        f"{findings.first_name[label]} failed": why for label, why in result.failures.items()
    }
    failures |= {
        f"{findings.first_name[label]} failed at weight scale {setting_text(scale)}": why
        for (label, scale), why in result.failed_scales.items()
    }
    blocks += [f"{what}: {why}" for what, why in failures.items()]
    if board.empty:
        return Section(name, blocks)

    _, *others = grid_of(result).axes
    overview = "Score against L; a band is ± one standard deviation of its curve's fits."
    if others:
        overview += f" Each activation has its own best {listed(AXIS_NOUNS[a] for a in others)}."
    if not (result.alphas.any() or result.dropouts.any()):
        overview += " Without a penalty, scores dip where L nears the number of training rows."
    overview += " Deep dips run off the plot."
    blocks.append(Picture(partial(_on_one_axes, result.plot, 4.2), overview, f"{stem}-widths"))
    blocks += [_surface(result, axis, stem) for axis in others]
    if len(board) > N_COLOURED + 1:
        panels = (
            "Each activation, ± one standard deviation, best first. The dot is its best L, and "
            f"the grey line is {board.index[0]}."
        )
        draw = partial(curve_panels, ranked_curves(result))
        blocks.append(Picture(draw, panels, f"{stem}-panels"))
    ranking = Folded(
        f"Every activation, ranked by {unit_of(result.scoring)}", _ranking(findings, name)
    )
    return Section(name, [*blocks, *_gaps(result), ranking])


def _surface(result: SweepResult, axis: str, stem: str) -> Picture:
    n_values = len(grid_of(result).axes[axis])
    height = min(3.8, 1.4 + 0.35 * n_values)
    return Picture(
        partial(_on_one_axes, partial(result.plot_surface, against=axis), height),
        f"Mean score by width and {AXIS_NOUNS[axis]}, for "
        f"{gaps.at_the_best(result, 'n_hidden', axis)}. The best is framed."
        + " A blank has no score."
        * bool(unscored_scales(result)),
        f"{stem}-surface-{axis}",
    )


def _gaps(result: SweepResult) -> list[Element]:
    if result.train_scores is None:
        return []
    blocks: list[Element] = []
    for axis in grid_of(result).axes:
        title, table = gaps.gap_table(result, axis)
        is_long = len(table.rows) > _MOST_OPEN_ROWS
        blocks += [Folded(title, table)] if is_long else [f"{title}:", table]
    return [*blocks, gaps.CAUTION]


def _ranking(findings: Findings, name: str) -> TextTable:
    metric, *others = findings.study[name].metrics
    rows = [
        [
            findings.title(each),
            *findings.setting(each, name),
            findings.cell(each, name),
            score_text(row["std"], metric),
            score_text(row["cross_selected"], metric),
            *findings.training(each, name),
            number(row["p_value"], ".2g"),
            row["standing"].value,
            *(score_text(row[other], other) for other in others),
        ]
        for each, row in findings.boards[name].iterrows()
    ]
    header = ["activation", *findings.setting_header(), "best score", "std", _CROSS_SELECTED]
    header += [*findings.training_header(), "p (Holm)", "standing"]
    return TextTable([*header, *map(unit_of, others)], rows)


def _settings(findings: Findings) -> Section:
    """Each setting once, with the datasets it applies to where they differ."""
    datasets: dict[str, dict[str, list[str]]] = {}
    for name, result in findings.study.items():
        for key in sorted(result.settings.keys() - {"command"}):  # that has its own section
            text = json.dumps(result.settings[key], ensure_ascii=False)
            datasets.setdefault(key, {}).setdefault(text, []).append(name)
    rows = [
        [key, text, "all" if len(names) == len(findings.study) else ", ".join(names)]
        for key, values in datasets.items()
        for text, names in values.items()
    ]
    settings = TextTable(["setting", "value", "datasets"], rows, n_labels=3)
    return Section("Settings and versions", [settings, environment_table()])
