"""A column read as numbers, dates or durations, and what the user must hear of it.

Each reader works in two steps. Training `settles` what the cells leave open, from the whole column,
and the feature stores that. A cell's value then follows from that cell and from what was settled.
The other cells of a batch can have it refused, but never read otherwise.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastelm._tables.column import MISSING, Column
from fastelm._tables.messages import listing, quote
from fastelm._tables.table import Table

Known: TypeAlias = Any  # a model's feature for the column, or None in training

# These could be categories, so they stand for a missing value only among numbers or dates.
_BLANK = re.compile(r"(?i)-+|–|—|\.|n\.?/?a\.?|nan|nat|null")  # noqa: RUF001
CLEAR_LEAD = 5  # cells that show one way settle a column if they are this many times the others
_OUT_OF_SCALE = 10  # times larger or smaller, a bare number is in another unit
_LEAST_CONTRARY = 5  # so many different cells against the model are no slips


class Remark(NamedTuple):
    """What is said of the first of some rows, after its cell. A `flag` mends that in a file."""

    rows: np.ndarray
    text: str
    refuses: bool = False
    flag: str = ""


@dataclass
class Reading:
    """The arrays have one entry for each row."""

    values: np.ndarray  # float64; NaN where missing or unread
    unread: np.ndarray  # the cell holds something else
    settled: dict[str, Any] = field(default_factory=dict)  # fields of the feature
    remarks: list[Remark] = field(default_factory=list)
    note: str = ""  # an assumption that the user should know of
    # In training, the cells that are no stray words if they are unread: 12A among 12 and 13.
    foreign: np.ndarray | bool = False

    @classmethod
    def of_cells(cls, table: Table, column: Column, values: np.ndarray, **settled: Any) -> Reading:
        """From the value of each distinct cell of a text column."""
        cells, values = column.text()[0], np.where(np.isfinite(values), values, np.nan)
        unread = np.isnan(values)
        for at in np.flatnonzero(unread):
            cell = cells[at]
            unread[at] = not (cell in table.missing or cell in MISSING or _BLANK.fullmatch(cell))
        return cls(np.append(values, np.nan)[column.values], column.rows_with(unread), settled)

    @classmethod
    def of_nothing(cls, column: Column) -> Reading:
        """Of a typed column that is of another kind than the one wanted."""
        return cls(np.full(len(column), np.nan), ~column.gaps())

    def fill_in(self, values: np.ndarray) -> None:
        """Give the unread rows their values from another reading, where it has any."""
        self.values = np.where(self.unread, values, self.values)
        self.unread = self.unread & np.isnan(values)

    def remark(self, rows: np.ndarray, text: str, refuses: bool = False, flag: str = "") -> None:
        if rows.any():
            self.remarks.append(Remark(rows, text, refuses, flag))

    def judge_ways(
        self, column: Column, ways: np.ndarray, way: str, undecided: np.ndarray, flags: str
    ) -> None:
        """Name the cells that go against `way`, and refuse the `undecided` ones.

        `ways` has the one way in which each cell reads: "?" if it reads in two, and "" if all ways
        agree. Where most cells go against it, `way` cannot be trusted with those that read in two.
        """
        against = ~np.isin(ways, ["", "?", way]) & bool(way)
        if against.sum() >= max(_LEAST_CONTRARY, np.count_nonzero(ways == way) + 1):
            undecided = ways == "?"
        self.remark(column.rows_with(undecided), "can be read in two ways", True, flags)
        text = "is not written as the column's cells are, and is read in the one way that it can be"
        self.remark(column.rows_with(against), text, False, flags)

    def judge_bare(self, bare: np.ndarray, usual: np.ndarray, how: str, may_refuse: bool) -> None:
        """Name the `bare` rows, which lack the mark of the `usual` values, or refuse far ones."""
        if not bare.any() or not len(usual := np.abs(usual[~np.isnan(usual)])):
            return
        sizes, lacks = np.abs(self.values), "lacks a mark that other cells have"
        far = (sizes > _OUT_OF_SCALE * usual.max()) | (_OUT_OF_SCALE * sizes < usual.min())
        if may_refuse and usual.min() < usual.max():
            self.remark(bare & far, f"{lacks}, and is far from them; write it as they are", True)
        self.remark(bare, f"{lacks}, and is read {how}")

    def check(self, table: Table, index: int, kind: str, outcome: str) -> None:
        """Refuse or name the cells that have a remark, and report those that do not read at all."""
        name = quote(table.names[index])
        if self.note:
            table.notes.append(f"in {name}, {self.note}")
        for rows, text, refuses, flag in self.remarks:
            message = f"in {name}, {table.cell(index, int(rows.argmax()))} {text}"
            if flag:
                message += f"; {flag if table.source else f'convert the column to {kind}s first'}"
            if refuses:
                raise ValueError(message)
            table.warn(message)
        if self.unread.any():
            rows = np.flatnonzero(self.unread)
            if not table.source and kind == table.column(index).kind == "number":
                where = f"{name}, {table.place(rows[0])}"
                raise ValueError(f"X contains infinity, in {where}; make it NaN, or drop the row")
            cells = listing(rows.tolist(), 5, lambda row: table.cell(index, row))
            table.warn(
                f"{name} holds {kind}s, except for {cells}: {outcome}. "
                "To keep such a cell, write it as the others are"
            )


def way_shown(ways: np.ndarray, *choices: str, lead: int = CLEAR_LEAD) -> str | None:
    """The way that cells insist on: None if none insists, and empty if they disagree."""
    (fewer, _), (more, way) = sorted((np.count_nonzero(ways == each), each) for each in choices)
    return None if not more else way if more >= max(lead * fewer, fewer + 1) else ""
