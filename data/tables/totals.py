"""Rows that sum up a table, as a spreadsheet has at its foot, and are no items."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import InputError
from ..options import DataOptions
from .numbers import read_numbers
from .table import Cells, Table, as_mask, matching

_TOTAL = r"(?i)^((grand |sub-? ?)?totals?|sum|average|mean|median|count|gesamt|summe)( .*|:)?$"
_FOOT, _FEWEST_ROWS, _MOST_COLUMNS = 5, 10, 30


def without_totals(
    table: Table,
    key: str,
    in_use: Callable[[Cells], Array],
    options: DataOptions,
    *,
    only_foot: bool = False,
) -> Table:
    """The table without its total rows; one to predict keeps them, unanswered.

    Such a row is called a total or holds the sums of the others. `in_use` says which cells of the
    column `key` another table refers to, since those are items whatever they are called.
    """
    if options.rules == 1 or table.rows == 0:
        return table
    keys = table.text(key)
    foot, suspect = np.arange(max(table.rows - _FOOT, 0), table.rows), np.zeros(table.rows, bool)
    start = int(foot[0]) if only_foot else 0
    suspect[start:] = matching(keys[start:], _TOTAL)
    for row in foot[as_mask(keys.take(foot).is_null())]:
        cells = [column[int(row)].as_py() for column in table.columns.values()]
        suspect[row] = any(_is_called_total(cell) for cell in cells)
    last = table.rows - 1
    if not suspect[last] and not in_use(keys[last:])[0]:
        suspect[last] = _sums_the_rest(table, key, options)
    rows = np.flatnonzero(suspect)
    if len(rows) == 0 or len(rows := rows[~in_use(keys.take(rows))]) == 0:
        return table
    if table.reasons is not None:
        table.reasons[rows] = "it is a total of other rows"
        return table
    table.notes.append(
        f"total rows left out: {len(rows):,}, from {table.name}, {table.place(int(rows[0]))}"
    )
    return table.take(np.delete(np.arange(table.rows), rows))


def _is_called_total(cell: object) -> bool:
    return isinstance(cell, str) and bool(pc.match_substring_regex(cell.strip(), _TOTAL).as_py())


def _sums_the_rest(table: Table, key: str, options: DataOptions) -> bool:
    """Whether the last row has sums that chance would not give, under whatever name."""
    if table.rows < _FEWEST_ROWS:
        return False
    scratch = replace(table)  # so that a bad cell is not yet held against its row
    for name in [each for each in table.own_columns if each != key][:_MOST_COLUMNS]:
        if not matching(table.text(name)[-1:], r"^-?[\d.,' ]+$")[0]:
            continue
        try:
            values = read_numbers(scratch, name, options)[0]
        except InputError:  # which is reported if the column is used
            continue
        rest = values[:-1][np.nan_to_num(values[:-1]) != 0]
        apart = len(rest) >= _FEWEST_ROWS - 1 and abs(values[-1]) > 3 * np.abs(rest).max()
        if apart and np.isclose(values[-1], rest.sum(), rtol=1e-3):
            return True
    return False
