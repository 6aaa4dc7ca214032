"""Numbers in a table's cells, with either decimal mark.

A cell that only one mark can read is read with that. One such as `1.234` needs the column's mark.
"""

from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..options import Column, DataOptions
from .table import Cells, Table, as_array, as_mask, matching

type Mark = Literal[".", ","]

GAP_MARKS = ("na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "?", "-", "\u2013", ".")
_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
_PATTERN = r"(?i)^[+-]?(((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?|inf(inity)?)$"  # noqa: E501
_GROUP_MARKS = {".": "[,'\u2019 \u00a0\u202f]", ",": "[.'\u2019 \u00a0\u202f]"}
_EITHER_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
# (1.5), $3, 12%, 4- and 2.5 kg.
_DECORATED = r"^(-?[($€£] ?-?\d[\d.,' ]*\)?|-?\d[\d.,' ]*[\pZ]?[%$€£-]|-?\d+[.,]\d+ \pL{1,4})$"
_CENSORED = r"^([<>≤≥~]=? ?-?[\d.,]+(e-?\d+)?|#[A-Z/0]+[!?])$"  # <0.3 and #DIV/0!
_MOST_WORDS = 0.2
_MANY_VALUES = 20


def without_gap_marks(table: Table, name: str) -> Cells:
    text = table.text(name)
    gaps = pc.is_in(pc.utf8_lower(text), value_set=pa.array(GAP_MARKS))
    return pc.replace_substring(pc.if_else(gaps, None, text), "\u2212", "-")


def holds_numbers(table: Table, name: str, options: DataOptions) -> bool:
    """Whether a column is meant as numbers, though some of its cells may not be."""
    if _is_typed(table.columns[name]):
        return True
    text = pc.value_counts(without_gap_marks(table, name).drop_null())
    values, counts = text.field("values"), np.asarray(text.field("counts"))
    if matching(values, r"^0\d+$").any():
        return False  # leading zeros mark a code, such as a postcode
    plain = _fits(values, ".") | _fits(values, ",")
    words = ~plain & ~matching(values, _DECORATED)
    if options.rules == 1 or not plain.any():
        return bool(counts[words].sum() <= _MOST_WORDS * counts.sum())
    words &= ~matching(values, _CENSORED)
    measured = plain.sum() > _MANY_VALUES or matching(values.filter(plain), r"[.,]\d*[1-9]").any()
    few_words = counts[words].sum() <= _MOST_WORDS * counts.sum()
    return bool(few_words or (measured and plain.sum() > words.sum()))


def read_numbers(
    table: Table, name: str, options: DataOptions, known: Column | None = None
) -> tuple[Array, Array, Column]:
    """The column as float64 with NaN in its gaps, which cells are no numbers, and how it was read.

    `known` is how training read it. Nothing in this table then changes what a cell means.
    """
    cells, wrong = table.columns[name], np.zeros(table.rows, bool)
    mark: Mark = options.decimal or "."
    grouped = False
    if _is_typed(cells):
        values = as_array(pc.cast(cells, pa.float64(), safe=False))
    else:
        text = without_gap_marks(table, name)
        either = matching(text, _EITHER_MARK)
        mark = options.decimal or _mark(table, name, text, either, options, known)
        values, wrong = _parsed(text, mark, both=known is not None)
        grouped = bool(either.any() and matching(text.filter(either), f"[{_OTHER[mark]}]").any())
    too_large = np.abs(values) > np.finfo(np.float32).max
    table.reject_any(too_large, name, "is infinite or too large")
    values[too_large] = np.nan
    fractions = bool(np.nan_to_num(values % 1).any())
    found = Column(name=name, kind="number", decimal=mark, fractions=fractions, grouped=grouped)
    return values, wrong, known or found


def _is_typed(cells: Cells) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def _fits(text: Cells, mark: Mark) -> Array:
    return matching(text, _PATTERN.format(group=_GROUP_MARKS[mark], mark=f"[{mark}]"))


def _parsed(text: Cells, mark: Mark, *, both: bool) -> tuple[Array, Array]:
    """With `both`, cells that `mark` cannot read may use the other mark, or be true or false."""
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return as_array(pc.cast(text, pa.float64())), np.zeros(len(text), bool)
    values, left = np.full(len(text), np.nan), as_mask(text.is_valid())
    for each in (mark, _OTHER[mark])[: 1 + both]:
        fitting = left & _fits(text, each)
        ungrouped = pc.replace_substring_regex(text.filter(fitting), _GROUP_MARKS[each], "")
        values[fitting] = pc.cast(pc.replace_substring(ungrouped, each, "."), pa.float64())
        left = left & ~fitting
    for value, word in enumerate(("false", "true") * bool(both and left.any())):
        values[spelled := matching(text, f"(?i)^{word}$")] = value
        left = left & ~spelled
    return values, left


def _mark(
    table: Table, name: str, text: Cells, either: Array, options: DataOptions, known: Column | None
) -> Mark:
    """The column's decimal mark. Asks where cells such as `1.234` could mean two things."""
    marks: list[Mark]
    if known and known.decimal:
        marks = _marks_like_training(table, text.filter(either), known) if either.any() else ["."]
    elif len(marks := _marks_proved(text)) == 2:
        marks = marks[:1]  # the most used, so that the others are reported as slips
    elif not marks:
        marks = list(_marks_shown(table)) if either.any() else ["."]
        if len(marks) != 1 and _plainly_decimal(table, text, either, options):
            marks = ["."]
    if len(marks) != 1:
        question = "may hold decimals or thousands. Pass --decimal , or --decimal '.'"
        table.refuse_any(either, name, question)
    return marks[0]


def _plainly_decimal(table: Table, text: Cells, either: Array, options: DataOptions) -> bool:
    """Points in a comma-separated file are decimal, unless `9.810` stands beside `346`."""
    if matching(text.filter(either), ",").any():
        return False
    padded = matching(text.filter(either), "0$").any() and matching(text, r"^\d+$").any()
    return options.rules == 1 or not (table.commas_occur or padded)


def _marks_like_training(table: Table, cells: Cells, known: Column) -> list[Mark]:
    """Training's mark, or the other where the file shows it and only it gives training's form."""
    assert known.decimal
    mark, shown = known.decimal, _marks_shown(table)

    def as_in_training(mark: Mark) -> Array:
        thousands = known.grouped or not known.fractions
        return np.where(matching(cells, f"[{mark}]"), known.fractions, thousands)

    if mark in shown or (not shown and as_in_training(mark).all()):
        return [mark]
    switched = shown and as_in_training(_OTHER[mark]).all() and not as_in_training(mark).any()
    return [_OTHER[mark]] if switched else []


def _marks_proved(text: Cells) -> list[Mark]:
    """The marks that some cell can only be read with, the most used first."""
    marked = text.filter(matching(text, "[.,]"))
    fits = {mark: _fits(marked, mark) for mark in _OTHER}
    counts = {mark: int((fits[mark] & ~fits[other]).sum()) for mark, other in _OTHER.items()}
    return sorted(filter(counts.__getitem__, counts), key=lambda mark: -counts[mark])


def _marks_shown(table: Table) -> set[Mark]:
    if table.marks_shown is None:
        texts = (table.text(name) for name, cells in table.columns.items() if not _is_typed(cells))
        table.marks_shown = {mark for text in texts for mark in _marks_proved(text)}
    return table.marks_shown
