"""A table's labels. Those that are numbers follow the same rule as an array's."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import InputError, listing
from ..label_rules import SURELY_CLASSES, class_or_gap, notes_on_whole_floats, task_of
from ..labels import Labels
from ..options import DataOptions
from ..spelling import find_spellings, loosely, plain, without_zero_fraction
from .numbers import GAP_MARKS, holds_numbers, read_numbers
from .table import LABEL_NAMES, Table, as_codes, matching

_UNKNOWN = {*GAP_MARKS, "unknown", "unlabeled", "unlabelled", "missing", "tbd", "??"}
_MAY_BE_A_CLASS = {"none", "-", "\u2013"}
_TRUTH = {"true": "True", "false": "False"}
_YES_OR_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def label_columns(table: Table, taken: Collection[str | None], options: DataOptions) -> list[str]:
    if options.predicting:
        return []
    if options.label:
        return [table.require(name) for name in options.label]
    others = {*taken, *map(plain, (*options.ignore, *options.numeric, *options.categorical))}
    free = [name for name in table.own_columns if name not in others]
    likely = [name for name in free if name in LABEL_NAMES] or free
    if len(likely) != 1:
        raise InputError(
            f"{table.name}: say with --label which column to predict. "
            f"It has {listing(table.columns, 20)}."
        )
    return likely


def read_labels(table: Table, names: list[str], options: DataOptions) -> tuple[Labels, list[str]]:
    """The labels of every row, with notes on how they were read."""
    if not names:
        return Labels.unknown(table.rows), []
    if options.task == "classification" and len(names) > 1:
        raise InputError("classification takes one label column.")
    notes: list[str] = []
    cells = [_known_cells(table, name, options, notes, several=len(names) > 1) for name in names]
    columns = table.columns | dict(zip(names, cells, strict=True))
    table = replace(table, header=list(columns), cells=list(columns.values()))
    if len(names) == 1 and not _are_numbers(table, names[0], options):
        return _classes(table, names[0], options, notes), notes
    values = np.column_stack([_numbers(table, name, options) for name in names])
    task = task_of(values, f"{table.name}: {names[0]}", options)
    if task == "classification":
        labels = _classes(table, names[0], options, notes)
        floats = matching(table.text(names[0]), "[.,]").any()
        return labels, notes + notes_on_whole_floats(labels, bool(floats), options)
    for name, column in zip(names, values.T, strict=True):
        if task == "multitask":
            table.refuse_any(~np.isin(np.nan_to_num(column), (0, 1)), name, "is not 0, 1 or empty")
    return Labels.columns(task, values if options.rules > 1 else values.astype("f4"), names), notes


def _known_cells(
    table: Table, name: str, options: DataOptions, notes: list[str], *, several: bool
) -> pa.Array:
    """The column, emptied where it says that the label is unknown."""
    text = table.text(name)
    distinct = pc.unique(text).drop_null()
    # Only words and the user's own marks need a look, which a million amounts would make slow.
    values = distinct.to_pylist() if options.unlabelled else _words(distinct)
    marked = find_spellings(values, options.unlabelled) >= 0
    gaps = [value for value, mark in zip(values, marked, strict=True) if mark]
    words = [value for value in _words(distinct) if value not in gaps]
    unknown = [v for v in words if v.casefold() in (_UNKNOWN if options.rules > 1 else GAP_MARKS)]
    names = [value for value in words if value not in unknown]
    binary = options.rules > 1 and all(value.casefold() in _YES_OR_NO for value in names)
    classes_as_typed = options.task == "classification" and options.rules > 1
    if not names or binary or several or options.task == "regression":
        kept = [v for v in unknown if classes_as_typed and v.casefold() not in GAP_MARKS]
        gaps += [value for value in unknown if value not in kept]
        if said := [v for v in gaps if v in unknown and v.casefold() not in GAP_MARKS]:
            notes.append(f"labels read as unknown, and so to be predicted: {listing(said)}")
    cells = table.columns[name]
    if gaps:
        cells = pc.if_else(pc.is_in(text, pa.array(gaps)), None, cells)
    if names and binary and (several or options.task == "multitask"):
        codes, spelled = as_codes(pc.cast(cells, pa.string()), lambda v: v.strip().casefold())
        cells = pa.array(np.array([*(_YES_OR_NO.get(v, v) for v in spelled), None])[codes])
    return cells


def _words(distinct: pa.Array) -> list[str]:
    return list(distinct.filter(matching(distinct, r"^\pL|^\D*$")).to_pylist())


def _are_numbers(table: Table, name: str, options: DataOptions) -> bool:
    if options.task:
        return options.task != "classification"
    if not holds_numbers(table, name, options):
        return False
    # A few names, of which most happen to be whole numbers, are classes.
    text = table.text(name)
    few = pc.count_distinct(text).as_py() <= SURELY_CLASSES
    whole = not matching(text, r"^[-(<>]?\d*[.,]\d*[1-9]").any()
    return not (few and whole and read_numbers(table, name, options)[1].any())


def _numbers(table: Table, name: str, options: DataOptions) -> Array:
    values, wrong, _ = read_numbers(table, name, options)
    table.refuse_any(wrong, name, "is not a number. Replace it with one, or leave it empty")
    return values


def _classes(table: Table, name: str, options: DataOptions, notes: list[str]) -> Labels:
    def spell(value: str) -> str:
        """As a frame's values are spelled, so that output columns have one name."""
        return _TRUTH.get(value.lower()) or without_zero_fraction(value)

    codes, names = as_codes(table.text(name), spell if options.rules > 1 else str)
    if not names:
        raise InputError(f"{table.name}: no row has a {name}, so there is nothing to learn from.")
    if len(names) == 1:
        table.refuse_any(codes == 0, name, "is the only class; at least two are needed")
    if len(names) > max(SURELY_CLASSES, (codes >= 0).sum() / 2):
        raise InputError(
            f"{table.name}: nearly every {name} is different, so it is not a class."
            + _other_label(table)
        )
    if options.task is None:
        _refuse_respellings(table, name, codes, names)
    if doubtful := [each for each in names if each.casefold() in _UNKNOWN]:
        # Among codes such as EU and AS, NA is one more.
        codes_only = all(re.fullmatch(r"[A-Z]{2,5}", each) for each in names)
        asked = [each for each in doubtful if each.casefold() not in _MAY_BE_A_CLASS]
        if asked and not (options.task or codes_only or options.rules == 1):
            raise InputError(f"{table.name}: {class_or_gap(name, asked[0])}")
        notes.append(f"kept as classes (--unlabelled marks them as unknown): {listing(doubtful)}")
    return Labels("classification", codes.astype(np.int64), names)


def _other_label(table: Table) -> str:
    counts = {each: pc.count_distinct(table.text(each)).as_py() for each in table.own_columns}
    fitting = [each for each, count in counts.items() if 1 < count <= SURELY_CLASSES]
    return f" Did you mean {' or '.join(f'--label {each}' for each in fitting[:3])}?" * bool(
        fitting
    )


def _refuse_respellings(table: Table, name: str, codes: Array, names: tuple[str, ...]) -> None:
    """`Red` beside `red` is one class typed two ways, or two classes, and only the user knows."""
    usual: dict[str, str] = {}
    for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"):
        bare = names[code] if re.fullmatch(r"-?\d+", names[code]) else loosely(names[code])
        bare = bare.rstrip(".")
        if usual.setdefault(bare, names[code]) != names[code]:
            remedy = "Spell them alike, or pass --task classification to keep both"
            table.refuse_any(codes == code, name, f"is nearly {usual[bare]!r}. {remedy}")
