"""A table's feature columns: what each is found to be in training, and reading it as that."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import InputError, listing
from ..features import Categories, Features
from ..label_rules import SURELY_CLASSES
from ..labels import blurred_by_float32
from ..options import Column, DataOptions, Kind
from ..spelling import loosely, plain, without_zero_fraction
from .dates import holds_dates, read_dates
from .numbers import holds_numbers, read_numbers
from .table import LABEL_NAMES, ROW_NUMBER_NAME, WEIGHT_NAMES, Table, as_codes

_ID_NAME = re.compile(rf"(.*_)?(id|uuid|guid|key|idx)(_.*)?|{ROW_NUMBER_NAME.pattern}")
_TIME_NAME = re.compile(r"(.*_)?(time|timestamp|ts|epoch|date|created|at)")
_YES_OR_NO = {"true", "false", "yes", "no"}


@dataclass
class FeatureColumns:
    """Feature columns gathered from one or two tables, each with one value a node or an edge."""

    options: DataOptions
    of_edges: bool = False
    found: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _numeric: dict[str, Array] = field(default_factory=dict)
    _categorical: list[Categories] = field(default_factory=list)

    def gather(self, table: Table, rows: Array | None, taken: Collection[str | None]) -> None:
        """Add the table's feature columns. Entry `i` takes row `rows[i]`, or a gap for -1."""
        options = self.options
        stored = {each.name: each for each in options.columns if each.of_edges == self.of_edges}
        unused = {*taken, *map(plain, options.ignore)}
        for name in sorted(table.columns):  # so that their order in the file changes nothing
            if name not in stored if options.predicting else name in unused:
                continue
            if name in (each.name for each in self.found):
                raise InputError(f"{table.name}: the node table has a column '{name}' too.")
            values = self._read(table, name, stored[name] if options.predicting else None)
            if isinstance(values, Categories):
                codes = values.codes if rows is None else np.append(values.codes, [-1])[rows]
                self._categorical.append(Categories(name, codes.astype(np.int32), values.values))
            elif values is not None:
                values = values if rows is None else np.append(values, [np.nan])[rows]
                self._numeric[name] = values.astype(np.float32)

    def features(self, count: int, tables: Sequence[Table]) -> Features:
        """What was gathered. Refuses data to predict that lacks a column of the model's."""
        found = {each.name for each in self.found}
        needed = (c for c in self.options.columns if c.of_edges == self.of_edges)
        missing = [c.name for c in needed if c.name not in found and c.kind != "indices"]
        if missing and self.options.predicting:
            raise InputError(f"{tables[0].name} lacks the model's columns: {listing(missing)}.")
        numeric = np.stack(list(self._numeric.values()), axis=1) if self._numeric else None
        return Features.of(count, numeric, list(self._numeric), self._categorical)

    def _read(self, table: Table, name: str, known: Column | None) -> Array | Categories | None:
        options = self.options
        as_number, as_category = (
            name in map(plain, n) for n in (options.numeric, options.categorical)
        )
        named = known.named if known else as_number or as_category
        kind = (
            known.kind if known else "category" if as_category else self._kind(table, name, named)
        )
        values: Array | Categories
        if not (known or named) and (reason := self._why_unsuited(table, name, kind)):
            self._leave_out(name, reason)
            return None
        if kind == "category":
            values, column = self._categories(table, name), Column(name=name, kind=kind)
        elif kind == "date":
            values, column = read_dates(table, name, options, known)
        else:
            values, wrong, column = read_numbers(table, name, options, known)
            self._settle_text(table, name, wrong, lenient=named and options.rules > 1)
            if not (known or named) and (reason := self._numbers_to_leave_out(name, values)):
                self._leave_out(name, reason)
                return None
            if not (known or self.of_edges) and blurred_by_float32(values):
                self.notes.append(f"{name} varies too little for its size; subtract a constant")
        self.found.append(column.model_copy(update={"of_edges": self.of_edges, "named": named}))
        return values

    def _kind(self, table: Table, name: str, as_number: bool) -> Kind:
        if self.options.rules > 1 and holds_dates(table, name):
            return "date"
        if as_number or (not _ID_NAME.fullmatch(name) and holds_numbers(table, name, self.options)):
            return "number"
        return "category"

    def _why_unsuited(self, table: Table, name: str, kind: Kind) -> str | None:
        labels = {plain(label).replace("_", "") for label in self.options.label}
        if self.of_edges and name.replace("_", "") in labels - set(LABEL_NAMES):
            return "it has the label's name, so may give it away (--numeric keeps it)"
        return _text_to_leave_out(table, name) if kind == "category" else None

    def _settle_text(self, table: Table, name: str, wrong: Array, *, lenient: bool) -> None:
        if not wrong.any():
            return
        cells = table.text(name)
        if lenient and (self.options.predicting or wrong.sum() < len(cells) - cells.null_count):
            examples = listing(map(repr, pc.unique(cells.filter(wrong))[:4].to_pylist()), 3)
            self.notes.append(
                f"{name} has {wrong.sum():,} cells that are not numbers, read as gaps: {examples}"
            )
            return
        remedy = f"Pass --numeric {name} to read such cells as gaps, or --categorical {name}"
        table.reject_any(wrong, name, "is not a number", "" if lenient else remedy)

    def _categories(self, table: Table, name: str) -> Categories:
        text = table.text(name)
        codes, values = as_codes(text)
        if self.options.predicting:
            return Categories(name, codes, values)  # the model matches each to its own spelling
        if {value.lower() for value in values} <= _YES_OR_NO:
            return Categories(name, *as_codes(text, str.lower))
        if self.options.rules == 1:
            return Categories(name, codes, values)
        usual: dict[str, str] = {}
        for code, _ in Counter(dict(enumerate(np.bincount(codes + 1)[1:]))).most_common():
            usual.setdefault(_category_key(values[code]), without_zero_fraction(values[code]))
        if len(usual) < len(values):
            self.notes.append(f"{name} has values that differ only in spelling, read as one")
        return Categories(name, *as_codes(text, lambda value: usual[_category_key(value)]))

    def _numbers_to_leave_out(self, name: str, values: Array) -> str | None:
        known = values[~np.isnan(values)]
        if len(known) == 0:
            return "it is empty"
        timed = self.options.rules > 1 and _TIME_NAME.fullmatch(name)
        weight = self.of_edges and name in WEIGHT_NAMES
        if len(known) > 5 and not (timed or weight) and (known == np.round(known)).all():
            serial = np.ptp(known) < 2 * len(known) or known.min() >= 1e7
            if serial and len(np.unique(known)) == len(known):
                return "it looks like ids (--numeric keeps it)"
        return None

    def _leave_out(self, name: str, reason: str) -> None:
        if not (self.of_edges and ROW_NUMBER_NAME.fullmatch(name)):
            self.notes.append(f"{'edge ' * self.of_edges}column {name} left out: {reason}")


def _category_key(value: str) -> str:
    """Case tells short codes apart, as it does `Co` and `CO`, and leading zeros do numbers."""
    value = without_zero_fraction(value)
    wordy = sum(map(str.isalpha, value)) > 2 or value.lower() == "no"
    return f" {loosely(value)}" if wordy else value


def _text_to_leave_out(table: Table, name: str) -> str | None:
    text = table.text(name).drop_null()
    if pc.count_distinct(text).as_py() > min(max(len(text) / 2, SURELY_CLASSES), len(text) - 1):
        return "it looks like ids or free text (--categorical or --numeric keeps it)"
    if pc.mean(pc.count_substring(text, " ")).as_py() >= 5:
        return "it looks like free text (--categorical keeps it)"
    return None


def require_named_columns(tables: Sequence[Table], options: DataOptions) -> None:
    for name in (
        () if options.predicting else (*options.numeric, *options.categorical, *options.ignore)
    ):
        if not any(table.find([name]) for table in tables):
            tables[0].require(name)


def _identifying(table: Table, used: Collection[str | None]) -> tuple[str, ...]:
    """The titles of the columns, other than those `used`, that hold ids or names."""
    titles = {plain(title): title.strip() for title in table.header}
    return tuple(
        titles[name]
        for name in table.own_columns
        if name not in used and (_ID_NAME.fullmatch(name) or _is_distinct_text(table, name))
    )


def _is_distinct_text(table: Table, name: str) -> bool:
    text = table.text(name).drop_null()
    distinct = pc.count_distinct(text).as_py() > len(text) / 2
    return distinct and not (holds_dates(table, name) or holds_numbers(table, name, DataOptions()))


def described(
    columns: Sequence[Column], items: Table, taken: Collection[str | None], options: DataOptions
) -> dict[str, object]:
    """The options that say which features, and which identifying columns, were found."""
    if options.predicting:
        return {}
    numeric, categorical = (
        tuple(
            each.name for each in columns if each.kind == kind and (each.named or not each.of_edges)
        )
        for kind in ("number", "category")
    )
    names = _identifying(items, {*taken, *(each.name for each in columns if not each.of_edges)})
    kinds = {"numeric": numeric, "categorical": categorical, "identifying": names}
    return {"columns": tuple(columns), **kinds}
