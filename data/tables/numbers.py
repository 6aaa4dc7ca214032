"""Numbers in a table's cells, with either decimal mark."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from .table import Column, Table, as_mask

_MISSING = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", "\u2013", "."])
_PATTERN = r"(?i)^[+-]?(((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?|inf(inity)?)$"  # noqa: E501
_GROUP_MARKS = {".": "[,' \u00a0\u202f]", ",": "[.' \u00a0\u202f]"}
_DECORATED = r"^([($€£] ?-?\d[\d.,' ]*\)?|-?\d[\d.,' ]*[%$€£-])$"  # (1.5), $3, 12%, 4-
_MOSTLY = 0.8


def read_numbers(table: Table, name: str, *, required: bool) -> Array | None:
    """The column as float64 with NaN in its gaps, or None if it is text and not `required`.

    A column that is nearly all numbers is neither, and is refused at its first other cell.
    """
    kind = table.columns[name].type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        values = np.asarray(pc.cast(table.columns[name], pa.float64(), safe=False))
    elif (parsed := _parsed(table, name, required)) is None:
        return None
    else:
        values = parsed
    table.refuse_any(np.abs(values) > np.finfo(np.float32).max, name, "is infinite or too large")
    return values


def without_gap_marks(table: Table, name: str) -> Column:
    text = table.text(name)
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), value_set=_MISSING), None, text)
    return pc.replace_substring(text, "\u2212", "-")


def _misfits(text: Column, mark: str) -> Array:
    pattern = _PATTERN.format(group=_GROUP_MARKS[mark], mark=f"[{mark}]")
    return as_mask(pc.invert(pc.match_substring_regex(text, pattern)))


def _values(text: Column, mark: str) -> Array:
    ungrouped = pc.replace_substring_regex(text, _GROUP_MARKS[mark], "")
    return np.asarray(pc.cast(pc.replace_substring(ungrouped, mark, "."), pa.float64()))


def _parsed(table: Table, name: str, required: bool) -> Array | None:
    text = without_gap_marks(table, name)
    if not required and pc.any(pc.match_substring_regex(text, r"^0\d+$")).as_py():
        return None  # leading zeros mark a code, such as a postcode
    if table.decimal != ",":
        with suppress(pa.ArrowInvalid):
            values = np.asarray(pc.cast(text, pa.float64()))
            if table.decimal or not _may_be_thousands(text) or _marks_shown(table) != {","}:
                return values

    misfits = {mark: _misfits(text, mark) for mark in table.decimal or ".,"}
    fitting = [mark for mark, wrong in misfits.items() if not wrong.any()]
    if len(fitting) == 2:
        differing = np.nan_to_num(_values(text, ".") - _values(text, ",")) != 0
        if differing.any() and len(fitting := list(_marks_shown(table))) != 1:
            question = "may hold decimals or thousands. Pass --decimal , or --decimal '.'"
            table.refuse_any(differing, name, question)
    if fitting:
        return _values(text, fitting[0])
    wrong = min(misfits.values(), key=np.count_nonzero)
    words = wrong & ~as_mask(pc.match_substring_regex(text, _DECORATED))
    mostly_numbers = words.sum() <= (1 - _MOSTLY) * (len(text) - text.null_count)
    if required or mostly_numbers:
        remedy = "" if required else f". Write it as a plain one, or pass --categorical {name}"
        table.refuse_any(wrong, name, f"is not a number{remedy}")
    return None


def _may_be_thousands(text: Column) -> bool:
    dotted = text.filter(pc.match_substring(text, "."))
    return len(dotted) > 0 and not _misfits(dotted, ",").any()


def _marks_shown(table: Table) -> set[str]:
    """The decimal marks that some column can only be read with."""
    if table.marks_shown is None:
        columns = (without_gap_marks(table, name) for name in table.columns)
        fits = [[mark for mark in ".," if not _misfits(text, mark).any()] for text in columns]
        table.marks_shown = {marks[0] for marks in fits if len(marks) == 1}
    return table.marks_shown
