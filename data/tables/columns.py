"""Decides what each column of a table is: a label, the split, a feature, or none of them."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import InputError, listing
from ..features import Categories
from ..labels import Labels
from ..options import DataOptions
from ..splits import Split, names_a_recipe
from .numbers import read_numbers, without_gap_marks
from .table import LABEL_NAMES, Table, as_codes, plain

ROW_NUMBER_NAME = re.compile(r"index|level_0|__index_level_\d+__|_index_level_\d+_|unnamed.*")
_ID_NAME = re.compile(rf"(.*_)?(id|uuid|guid|key|idx)(_.*)?|{ROW_NUMBER_NAME.pattern}")
_PART_OF_WORD = {
    "train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1,
    "test": 2, "testing": 2,
}  # fmt: skip
_SURELY_CLASSES = 20
_ITEMS_IN_A_PLAUSIBLE_CLASS = 5


def split_column(table: Table, options: DataOptions) -> str | None:
    if options.split and not names_a_recipe(options.split):
        return table.require(options.split)
    if table.find(["split"]):
        return "split"
    for name in filter(table.columns.__contains__, ("set", "subset", "partition")):
        if set(as_codes(pc.utf8_lower(table.text(name)))[1]) <= _PART_OF_WORD.keys():
            return name
    return None


def read_split(table: Table, name: str, rows: Array) -> Split:
    """The split that a column spells out, over the items that are `rows` of the table."""
    codes, words = as_codes(pc.utf8_lower(table.text(name)))
    parts = np.array([*(_PART_OF_WORD.get(word, -2) for word in words), -1])[codes]
    table.refuse_any(parts == -2, name, "is not train, validation, test or empty")
    return Split.of(*(parts[rows] == part for part in range(3)))


def label_columns(table: Table, taken: Collection[str | None], options: DataOptions) -> list[str]:
    if options.label:
        return [table.require(name) for name in options.label]
    others = {*taken, *map(plain, (*options.ignore, *options.numeric, *options.categorical))}
    free = [n for n in table.columns if n not in others and not ROW_NUMBER_NAME.fullmatch(n)]
    likely = [name for name in free if name in LABEL_NAMES] or free
    if len(likely) != 1:
        raise InputError(
            f"{table.name}: say with --label which column to predict. "
            f"It has {listing(table.columns, 20)}."
        )
    return likely


def read_labels(table: Table, names: list[str], options: DataOptions) -> tuple[Labels, list[str]]:
    """The labels of every row, with notes on anything in them that looks like a slip."""
    if len(names) == 1 and _holds_classes(table, names[0], options):
        return _read_classes(table, names[0], as_typed=options.task is not None)
    if options.task == "classification":
        raise InputError("classification takes one label column.")
    values = np.column_stack([_required_numbers(table, name) for name in names])
    not_binary = (values != 0) & (values != 1) & ~np.isnan(values)
    task = options.task or ("regression" if not_binary.any() else "multitask")
    if task == "multitask":
        for name, wrong in zip(names, not_binary.T, strict=True):
            table.refuse_any(wrong, name, "is not 0, 1 or empty")
    return Labels.columns(task, values, names), []


def _required_numbers(table: Table, name: str) -> Array:
    values = read_numbers(table, name, required=True)
    assert values is not None
    return values


def _holds_classes(table: Table, name: str, options: DataOptions) -> bool:
    if options.task:
        return options.task == "classification"
    text = table.text(name)
    distinct = pc.count_distinct(text).as_py()
    try:
        values = read_numbers(table, name, required=False)
    except InputError:
        fractions = pc.any(pc.match_substring_regex(text, r"^[-(]?\d*[.,]\d")).as_py()
        if fractions or distinct > _SURELY_CLASSES:
            raise
        return True  # a few names, of which most happen to be whole numbers
    if values is None:
        return True
    known = values[~np.isnan(values)]
    if (known != np.round(known)).any():
        return False
    if _SURELY_CLASSES < distinct <= len(known) / _ITEMS_IN_A_PLAUSIBLE_CLASS:
        raise InputError(
            f"{table.name}: {name} holds {distinct:,} different whole numbers, which may be "
            "classes or amounts. Pass --task classification or --task regression."
        )
    return bool(distinct <= _SURELY_CLASSES)


def _read_classes(table: Table, name: str, *, as_typed: bool) -> tuple[Labels, list[str]]:
    # Among numbers, NA can only mean "unknown". Among words it may be a name.
    numbers = without_gap_marks(table, name)
    numbered = pc.all(pc.match_substring_regex(numbers, r"^-?\d+([.,]0*)?$")).as_py()
    codes, names = as_codes(numbers if numbered else table.text(name))
    if not names:
        raise InputError(f"{table.name}: no row has a {name}, so there is nothing to learn from.")
    if len(names) == 1:
        table.refuse_any(codes == 0, name, "is the only class; at least two are needed")
    if len(names) > max(_SURELY_CLASSES, (codes >= 0).sum() / 2):
        raise InputError(f"{table.name}: nearly every {name} is different, so it is not a class.")
    if not as_typed:
        _refuse_respellings(table, name, codes, names)
    notes = []
    if blanks := [each for each in names if each.casefold() in ("na", "n/a", "nan", "null", "?")]:
        notes.append(f"kept as classes, since only empty labels are unknown: {listing(blanks)}")
    return Labels("classification", codes.astype(np.int64), names), notes


def _refuse_respellings(table: Table, name: str, codes: Array, names: tuple[str, ...]) -> None:
    """`Red` beside `red` is one class typed two ways, or two classes, and only the user knows."""
    usual: dict[str, str] = {}
    for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"):
        bare = re.sub(r"\.0*$", "", unicodedata.normalize("NFKC", names[code]).casefold())
        if usual.setdefault(bare, names[code]) != names[code]:
            remedy = "Spell them alike, or pass --task classification to keep both"
            table.refuse_any(codes == code, name, f"is nearly {usual[bare]!r}. {remedy}")


@dataclass
class FeatureColumns:
    """Feature columns gathered from one or two tables, each with one value a node."""

    numeric: dict[str, Array] = field(default_factory=dict)
    categorical: list[Categories] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *(column.name for column in self.categorical)]

    def gather(
        self, table: Table, rows: Array, taken: Collection[str | None], options: DataOptions
    ) -> None:
        """Add the table's feature columns. Node `i` takes its values from row `rows[i]`."""
        numeric, categorical = (
            set(map(plain, options.numeric)),
            set(map(plain, options.categorical)),
        )
        unused = {*taken, *map(plain, options.ignore)}
        for name in sorted(table.columns):  # so that their order in the file changes nothing
            declared = name in numeric or name in categorical
            if name in unused or (options.predicting and not declared):
                continue
            if name in self.names:
                raise InputError(f"{table.name}: the node table has a column '{name}' too.")
            values = None
            if name not in categorical:
                values = read_numbers(table, name, required=name in numeric)
            if not declared and (reason := _reason_to_leave_out(table, name, values)):
                self.notes.append(f"column {name} left out: {reason}")
            elif values is not None and (declared or not _ID_NAME.fullmatch(name)):
                self.numeric[name] = values[rows].astype(np.float32)
            else:
                self.categorical.append(_categories(table, name, rows))


def _categories(table: Table, name: str, rows: Array) -> Categories:
    text = table.text(name)
    codes, values = as_codes(text)
    if {value.lower() for value in values} <= {"true", "false", "yes", "no"}:
        codes, values = as_codes(pc.utf8_lower(text))  # spreadsheets respell these
    return Categories(name, codes[rows], values)


def _reason_to_leave_out(table: Table, name: str, values: Array | None) -> str | None:
    if values is None or _ID_NAME.fullmatch(name):
        text = table.text(name).drop_null()
        distinct = pc.count_distinct(text).as_py()
        if distinct > min(max(len(text) / 2, _SURELY_CLASSES), len(text) - 1):
            return "it looks like ids or free text (--categorical or --numeric keeps it)"
        if values is None and pc.mean(pc.count_substring(text, " ")).as_py() >= 5:
            return "it looks like free text (--categorical keeps it)"
        return None
    known = values[~np.isnan(values)]
    if len(known) == 0:
        return "it is empty"
    if len(known) > 5 and (known == np.round(known)).all():
        distinct = len(np.unique(known))
        serial = np.ptp(known) < 2 * distinct or known.min() >= 1e7
        if distinct == len(known) and serial:
            return "it looks like ids (--numeric keeps it)"
    return None


def settled(options: DataOptions, columns: Mapping[str, object]) -> DataOptions:
    """The options with the columns that were found, and without a split that has been read."""
    recipe = options.split if options.split and names_a_recipe(options.split) else None
    return options.model_copy(update={**columns, "split": recipe})
