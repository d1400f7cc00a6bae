"""Learning a column of text: its categories, or that it is an id."""

import re

import numpy as np

from fastelm._tables.categories import (
    FEW_VALUES,
    GAP,
    RARE_ROWS,
    UNSEEN,
    Categories,
    learn_categories,
)
from fastelm._tables.features import Feature, Text, Values
from fastelm._tables.messages import count, listing, quote
from fastelm._tables.numerals import looks_numeric
from fastelm._tables.table import Table

_INDICATORS_BESIDE_CODES = 16  # of the commonest categories; the others have only their code
_RARE_SHARE = 0.05  # a category is small if it falls short of this and of RARE_ROWS
# Small categories are rare, unless they are many and this share of their rows has company.
_RECURRING_SHARE = 0.25
_FREE_TEXT_SHARE = 0.95  # of the rows, that have a value of their own
_SHOWN_ROWS = 1000  # among which cells are sought for a message


def learn_text(
    table: Table, index: int, counts: np.ndarray | None, coded: bool
) -> tuple[Feature, Values] | None:
    name = table.names[index]
    found = learn_categories(table.column(index), table.missing, counts)
    if not found.names:
        table.notes.append(f"left out {quote(name)}, which is empty")
        return None
    sizes = np.bincount(found.codes + 1, counts)[1:]
    if name not in table.categorical and _is_free_text(table, index, found, sizes.sum()):
        return None
    note_spellings(table, index, found)
    is_common = sizes >= min(RARE_ROWS, _RARE_SHARE * sizes.sum())
    is_known = is_common | _small_but_not_rare(table, index, found, sizes, is_common, coded)
    kept = np.flatnonzero(is_known)
    if coded:
        commonest = np.argsort(-sizes, kind="stable")[:_INDICATORS_BESIDE_CODES]
        kept = np.sort(commonest[is_common[commonest]])
    known = np.append(kept, np.setdiff1d(np.flatnonzero(is_known), kept))
    recoded = np.append(np.full(len(sizes), UNSEEN), GAP)
    recoded[known] = np.arange(len(known))
    codes = recoded[found.codes]
    n_pooled, gaps = len(sizes) - len(known), bool((codes == GAP).any())
    if len(known) + bool(n_pooled) + gaps == 1:
        reason = "has only rare values" if n_pooled else "never varies"
        table.notes.append(f"left out {quote(name)}, which {reason}")
        return None
    if n_pooled:
        table.notes.append(f"in {quote(name)}, pooled {count(n_pooled, 'rare value')}")
    names, fill = [found.names[at] for at in known], found.names[sizes.argmax()]
    others = names[len(kept) :] if coded else None
    feature = Text(
        name, "text", fill, names[: len(kept)], bool(n_pooled), gaps, others, found.exact
    )
    return feature, Values(codes=codes)


def _small_but_not_rare(
    table: Table,
    index: int,
    found: Categories,
    sizes: np.ndarray,
    is_common: np.ndarray,
    coded: bool,
) -> np.ndarray:
    """Which recur, if such are usual. In a column that is kept anyway, codes come free."""
    recurs, none = ~is_common & (sizes > 1), np.zeros_like(is_common)
    if not (are_usual(sizes[~is_common]) or (coded and is_common.any() and recurs.any())):
        return none
    name = table.names[index]
    declared = name in table.categorical or table.column(index).declared
    if declared or not _are_copied_records(table, index, found.codes, recurs):
        return recurs
    if not is_common.any():
        fix = f"add --categorical {index + 1}" if table.source else "give it the type 'category'"
        table.warn(
            f"{quote(name)} looks like a row id, since its values recur only in rows that are "
            f"equal throughout; to learn from it, {fix}"
        )
    return none


def are_usual(sizes: np.ndarray) -> bool:
    """Tell whether small categories of these sizes are so usual that only single rows are rare."""
    recurring = sizes[sizes > 1]
    return len(recurring) > FEW_VALUES and recurring.sum() >= _RECURRING_SHARE * sizes.sum()


def _are_copied_records(table: Table, index: int, codes: np.ndarray, chosen: np.ndarray) -> bool:
    """Tell whether the `chosen` categories are ids that recur only with their whole record.

    The rows of each are then equal in all other columns, and the numbers tell most records apart.
    """

    def refined(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        ranks = np.unique(values, return_inverse=True)[1]
        return np.unique(groups * len(groups) + ranks, return_inverse=True)[1]

    rows, n_chosen = np.flatnonzero(np.append(chosen, False)[codes]), np.count_nonzero(chosen)
    records, by_numbers = codes[rows].astype(np.int64), np.zeros(len(rows), np.int64)
    for at in range(len(table.names)):
        if at == index or not table.may_be_feature(at):
            continue
        column = table.column(at)
        records = refined(records, column.values[rows])
        if _FREE_TEXT_SHARE * (records.max() + 1) > n_chosen:
            return False
        if column.kind != "text":
            by_numbers = refined(by_numbers, column.values[rows])
    return bool(2 * by_numbers.max() >= n_chosen)


def _is_free_text(table: Table, index: int, found: Categories, n_present: float) -> bool:
    """Tell whether nearly every cell differs. Warn if so, and of amounts that cannot be read."""
    n_values = len(found.names)
    free = n_present >= FEW_VALUES and n_values > _FREE_TEXT_SHARE * n_present
    amounts = n_values > FEW_VALUES and 2 * sum(map(looks_numeric, found.names)) > n_values
    amounts &= not table.column(index).declared and not all(map(str.isdecimal, found.names))
    if free or amounts:
        rows = np.flatnonzero(found.codes >= 0)[:_SHOWN_ROWS].tolist()
        by_marks = {re.sub(r"[\d.,]", "", found.names[found.codes[r]]): r for r in rows[::-1]}
        cells = " and ".join(table.cell(index, row) for row in sorted(by_marks.values())[:2])
        table.warn(
            f"{quote(table.names[index])} looks like a row id or free text ({n_values:,} different "
            f"values, such as {cells}), and is {'left out' if free else 'read as categories'}"
            + "; if it holds amounts or times, write them all in one unit and form"
            * amounts
        )
    return free


def note_spellings(table: Table, index: int, categories: Categories) -> None:
    """Note the spellings that were read as one."""
    if categories.merged:
        pairs = listing(categories.merged, show=lambda p: f"{quote(p[0])} as {quote(p[1])}")
        table.notes.append(f"in {quote(table.names[index])}, read {pairs}")
