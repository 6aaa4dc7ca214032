"""Dates and times in a table's cells, as days since 1970 in UTC."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..options import Column, DataOptions, DateOrder
from .numbers import without_gap_marks
from .table import Cells, Table, as_mask, matching, positions

_TIME = r"(,?[ T]+\d{1,2}:\d\d.*)?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = rf"^\d{{4}}([-/.]\d\d?[-/.]\d\d?|-(0\d|1[012])){_TIME}"
_YEAR_LAST = rf"^(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d){_TIME}"
_IN_WORDS = rf"(?i)^(\d\d?\.?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -](\d{{4}}|\d\d){_TIME}"
_DATE = f"{_YEAR_FIRST}|{_YEAR_LAST}|{_IN_WORDS}"
_SAMPLED, _MOSTLY = 1000, 0.8
_MICROSECONDS_A_DAY = 86_400e6


def holds_dates(table: Table, name: str) -> bool:
    kind = table.columns[name].type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return True
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return False
    sample = table.text(name).drop_null()[:_SAMPLED]
    dated = matching(sample, _DATE)
    return bool(dated.any() and dated.mean() >= _MOSTLY * _filled_share(sample))


def read_dates(
    table: Table, name: str, options: DataOptions, known: Column | None = None
) -> tuple[Array, Column]:
    """The column in days with NaN in its gaps, and how it was read."""
    found = known or Column(name=name, kind="date")
    for zone in (None, "UTC"):
        with suppress(pa.ArrowException):  # typed times, and ISO 8601 throughout
            cells = table.columns[name]
            cells = cells if pa.types.is_temporal(cells.type) else table.text(name)
            return _days(pc.cast(cells, pa.timestamp("us", zone), safe=False)), found
    import pandas as pd

    text = without_gap_marks(table, name)
    distinct = pc.unique(text).drop_null()
    rows, open_order = positions(text, distinct), matching(distinct, _YEAR_LAST)
    order = options.dates or _order(table, name, distinct.filter(open_order), found.date_order)
    # With its month in words, a date cannot be taken for another.
    cells = np.array(distinct.to_pylist(), object)
    cells[~matching(distinct, _DATE)] = None
    parts = pc.split_pattern_regex(distinct.filter(open_order), "[-/.]", max_splits=2).to_pylist()
    cells[open_order] = [_in_words(first, second, rest, order) for first, second, rest in parts]
    times = pd.to_datetime(
        pd.Series(cells, dtype=object), format="mixed", utc=True, errors="coerce"
    )
    days = np.append(_days(pa.array(times)), [np.nan])[rows]
    table.reject_any(np.isnan(days) & as_mask(text.is_valid()), name, "is not a date")
    return days, known or found.model_copy(update={"date_order": order})


def _filled_share(sample: Cells) -> float:
    return float(matching(sample, r"\d").mean())


def _days(times: Cells) -> Array:
    microseconds = pc.cast(
        pc.cast(times, pa.timestamp("us", times.type.tz), safe=False), pa.int64()
    )
    return np.asarray(
        pc.divide(pc.cast(microseconds, pa.float64(), safe=False), _MICROSECONDS_A_DAY)
    )


def _in_words(first: str, second: str, rest: str, order: DateOrder | None) -> str | None:
    day, month = (second, first) if order == "month-first" else (first, second)
    if not 1 <= int(month) <= 12:
        return None
    return f"{day} {'JanFebMarAprMayJunJulAugSepOctNovDec'[3 * int(month) - 3 :][:3]} {rest}"


def _order(table: Table, name: str, dates: Cells, trained: DateOrder | None) -> DateOrder | None:
    """Whether day or month comes first. Asks where the column, and training, leave it open."""
    if len(dates) == 0:
        return trained
    first, second = (
        np.asarray(pc.cast(pc.replace_substring_regex(dates, _YEAR_LAST, part), pa.int64()))
        for part in (r"\1", r"\2")
    )
    dotted = matching(dates, r"^\d+\.")  # no one puts the month first between points
    proofs: dict[DateOrder, int] = {
        "day-first": int(((first > 12) | dotted).sum()),
        "month-first": int(((second > 12) & ~dotted).sum()),
    }
    proved = max(proofs, key=proofs.__getitem__) if any(proofs.values()) else None
    doubtful = (first <= 12) & (second <= 12) & (first != second) & ~dotted
    if trained and (proofs[trained] or not proved):
        return trained
    if doubtful.any() and (trained or not proved):
        question = "may have its day or its month first. Pass --dates day-first or month-first"
        table.refuse_any(pc.is_in(table.text(name), dates.filter(doubtful)), name, question)
    return proved
