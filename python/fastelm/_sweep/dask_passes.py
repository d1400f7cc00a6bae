"""The core's passes over the rows, run on the blocks that Dask holds.

The core plans the passes and says what each must do. Here each goes to every block, and the
answers are merged. Dask runs as many tasks at once as a worker has threads, so each keeps to one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from fastelm import _core
from fastelm._model.blocks import Caller
from fastelm._model.dask_blocks import DaskBlocks, computed, parcel
from fastelm._model.features import FeatureMap
from fastelm._runtime.team import team
from fastelm._sweep.scoreboard import Scoreboard, SplitRows, Tallier, Tally

Plain = dict[str, object]  # a pass or a summary, as the core hands them out
Advance = Callable[[float], None]

_TASK_BYTES = 250e6  # of the summaries that one task returns; more of them take more passes


def cross_validate_on_dask(
    X: DaskBlocks,
    features: FeatureMap,
    rows: SplitRows,
    shape: _core.Shape,
    request: _core.Request,
    board: Scoreboard,
    caller: Caller,
) -> list[_core.PathStep]:
    parts = [parcel(rows.within(block)) for block in X.bounds]
    firsts = np.searchsorted(np.sort(rows.rows), X.starts).tolist()

    def first_summary(step: Plain) -> Plain:
        for block in X.mapped(partial(_summaries, features, [step]), parts, firsts).pieces:
            [[summary]] = computed([block], caller.for_share(0))
            if summary["weight"]:
                break
        return summary

    def summaries(steps: list[Plain], bytes_each: float, advance: Advance) -> list[Plain]:
        totals, count = [], max(int(_TASK_BYTES / bytes_each), 1)
        for some in (steps[first : first + count] for first in range(0, len(steps), count)):
            root = X.mapped(partial(_summaries, features, some), parts, firsts).merged(_merged)
            watcher = caller._replace(advance=advance).for_share(len(some) / len(steps))
            totals += computed([root], watcher)[0]
        return totals

    def hold_out(step: Plain, advance: Advance) -> list[float]:
        blocks = X.mapped(partial(_held_out, features, step, board.tallier), parts)
        largest, tallies = zip(
            *computed(blocks.pieces, caller._replace(advance=advance)), strict=True
        )
        for own in tallies:
            for tally in own:
                board.add(tally)
        return np.max(largest, axis=0).tolist()

    passes = first_summary, summaries, hold_out
    return _core.cross_validate_blocks(caller.team, shape, request, *passes, caller.advance)


def _summaries(
    features: FeatureMap, steps: list[Plain], X: object, part: SplitRows, first: int
) -> list[Plain]:
    block = part.under(features, X), part.rows, part.fold_ids, first
    with team(1) as one:
        return [_core.summarise_block(one, *block, step) for step in steps]


def _merged(first: list[Plain], second: list[Plain]) -> list[Plain]:
    with team(1) as one:
        return [_core.merge_summaries(one, *pair) for pair in zip(first, second, strict=True)]


def _held_out(
    features: FeatureMap, step: Plain, tallier: Tallier, X: object, part: SplitRows
) -> tuple[list[float], list[Tally]]:
    tallies = []

    def receive(penalties: list[int], chosen: np.ndarray, values: np.ndarray, fold: int) -> None:
        tallies.append(tallier.tally(part, penalties, chosen, values, fold))

    with team(1) as one:
        source = part.under(features, X)
        return _core.hold_out_block(one, source, part.rows, part.fold_ids, step, receive), tallies
