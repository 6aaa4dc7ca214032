"""What a table says about the items themselves: their split, their groups and their rows."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from ..arrays import Array
from ..dataset import Dataset
from ..errors import listing
from ..groups import joined_groups
from ..options import DataOptions
from ..rows import Rows
from ..spelling import loosely
from ..splits import DEFAULT_SHARES, Split, by_time, names_a_recipe
from .dates import holds_dates, read_dates
from .numbers import read_numbers
from .table import Cells, Table, as_codes

_PART_OF_WORD = {
    "train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1,
    "test": 2, "testing": 2,
}  # fmt: skip
_BY_TIME = "time:"


@dataclass(frozen=True)
class SplitColumns:
    """The columns that say which part an item is in, when it arose, and what it stays with."""

    part: str | None = None
    time: str | None = None
    group: str | None = None

    @classmethod
    def of(cls, table: Table, options: DataOptions) -> "SplitColumns":
        if options.predicting:
            return cls()
        group, asked = options.group and table.require(options.group), options.split or ""
        if asked.lower().startswith(_BY_TIME):
            return cls(_usual_part_column(table), table.require(asked[len(_BY_TIME) :]), group)
        if asked and not names_a_recipe(asked):
            return cls(table.require(asked), None, group)
        return cls(_usual_part_column(table), None, group)

    @property
    def taken(self) -> list[str | None]:
        return [self.part, self.group]

    def applied(self, dataset: Dataset, table: Table, rows: Array) -> Dataset:
        """The dataset with its split and groups. Item `i` is row `rows[i]`, or none for -1."""
        options, splits, notes = dataset.options, dataset.splits, dataset.notes
        groups = [] if dataset.groups is None else [dataset.groups]
        if self.group:
            groups.append(np.append(as_codes(table.text(self.group), loosely)[0], [-1])[rows])
        if self.time:
            times = np.append(_times(table, self.time, options), [np.nan])[rows]
            splits = (by_time(times, dataset.labels, DEFAULT_SHARES[dataset.level]),)
            if undated := (np.isnan(times) & dataset.labels.known).sum():
                notes += (f"labelled items without a {self.time}, in no part: {undated:,}",)
        elif self.part:
            splits = (_parts(table, self.part, rows),)
        recipe = options.split if options.split and names_a_recipe(options.split) else None
        spent = options.model_copy(update={"split": recipe})
        return replace(
            dataset, splits=splits, groups=joined_groups(groups), notes=notes, options=spent
        )


def _usual_part_column(table: Table) -> str | None:
    for name in filter(table.columns.__contains__, ("split", "set", "subset", "partition")):
        if name == "split" or set(as_codes(table.text(name), str.lower)[1]) <= _PART_OF_WORD.keys():
            return name
    return None


def _parts(table: Table, name: str, rows: Array) -> Split:
    codes, words = as_codes(table.text(name), str.lower)
    parts = np.array([*(_PART_OF_WORD.get(word, -2) for word in words), -1])[codes]
    table.refuse_any(parts == -2, name, "is not train, validation, test or empty")
    return Split.of(*(np.append(parts, [-1])[rows] == part for part in range(3)))


def _times(table: Table, name: str, options: DataOptions) -> Array:
    if holds_dates(table, name):
        return read_dates(table, name, options)[0]
    values, wrong, _ = read_numbers(table, name, options)
    table.refuse_any(wrong, name, "is neither a date nor a number")
    return values


def with_rows(
    dataset: Dataset,
    table: Table,
    ids: Cells,
    rows: Array,
    doubts: list[str],
    *,
    outsiders: bool = False,
) -> Dataset:
    """A dataset to predict, knowing its table's rows. Item `i` is row `rows[i]`, or none for -1.

    `doubts` are those of its notes that cast doubt on a prediction. With `outsiders`, the items
    that have no row are predicted too, after those that have.
    """
    if table.reasons is None:
        return dataset
    items = np.full(table.rows, -1)
    items[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    unreadable = np.flatnonzero(table.reasons.astype(bool))
    items[unreadable] = -1
    notes = []
    if len(unreadable):
        examples = [f"{table.place(int(row))} ({table.reasons[row]})" for row in unreadable[:3]]
        more = f" and {len(unreadable) - 3:,} more" * (len(unreadable) > 3)
        notes.append(f"rows that cannot be read have no prediction: {listing(examples)}{more}")
    more_items = np.flatnonzero((rows < 0) & outsiders)
    blanks = np.full(len(more_items), None)
    answers = Rows(
        np.append(np.asarray(pc.fill_null(ids, ""), object), dataset.item_ids[more_items]),
        np.append(items, more_items),
        np.append(table.reasons, blanks),
        {
            title: np.append(np.asarray(table.text(name), object), blanks)
            for title in dataset.options.identifying
            if (name := table.find([title]))
        },
        (*doubts, *notes),
    )
    return replace(dataset, rows=answers, notes=(*dataset.notes, *notes))
