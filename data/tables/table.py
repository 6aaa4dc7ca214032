"""A table whose columns are found whatever their spelling, and whose rows know their line."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import InputError, suggestion
from ..options import DataOptions
from ..spelling import find_spellings, plain

type Cells = Any  # an Arrow array

ID_NAMES = ("id", "node_id", "nodeid", "node")
GRAPH_NAMES = ("graph", "graph_id", "graphid")
LABEL_NAMES = ("label", "labels", "class", "target", "y")
SMILES_NAMES = ("smiles", "canonical_smiles", "mol")
WEIGHT_NAMES = ("weight", "weights", "w", "amount", "value", "count")
END_NAMES = (
    ("source", "target"), ("src", "dst"), ("from", "to"), ("source_id", "target_id"),
    ("id_1", "id_2"), ("node_1", "node_2"), ("node1", "node2"), ("u", "v"),
)  # fmt: skip
ROW_NUMBER_NAME = re.compile(r"index|level_0|__index_level_\d+__|_index_level_\d+_|unnamed.*")


@dataclass
class Table:
    """`place` words where a row is, with -1 for the header.

    `commas_occur` says that the source is one in which decimal commas are usual.
    """

    name: str
    header: list[str]
    cells: list[Cells]
    place: Callable[[int], str]
    commas_occur: bool = False
    notes: list[str] = field(default_factory=list)
    columns: dict[str, Cells] = field(init=False)
    # Why each row cannot be predicted. While it is None, such a row is an error.
    reasons: Array | None = field(default=None, init=False)
    marks_shown: set[Any] | None = field(default=None, init=False)  # found when first needed
    _texts: dict[str, Cells] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.columns = {}
        for index, (title, cells) in enumerate(zip(self.header, self.cells, strict=True)):
            name = plain(title) or f"unnamed_{index + 1}"
            if name in self.columns:
                raise InputError(f"{self.name}: two columns are named '{title.strip()}'.")
            self.columns[name] = cells
            if not plain(title) and self.text(name).null_count == len(cells):
                del self.columns[name]  # a separator at the end of each line

    @classmethod
    def from_frame(cls, frame: Any, name: str, options: DataOptions) -> "Table":
        answered = options.predicting and name != "edges"  # so that even an empty row gets one
        if frame.shape[1] and not answered:
            frame = frame.dropna(how="all")
        labels = frame.index
        if not set(ID_NAMES) & {plain(str(title)) for title in frame.columns}:
            frame = frame.reset_index(allow_duplicates=True)
        cells = [_from_series(series) for _, series in frame.items()]
        header = [str(title) for title in frame.columns]
        return cls(name, header, cells, lambda row: f"row {labels[row]}" if row >= 0 else "header")

    @property
    def rows(self) -> int:
        return len(self.cells[0]) if self.cells else 0

    @property
    def own_columns(self) -> list[str]:
        """The columns other than the row numbers that pandas writes."""
        return [name for name in self.columns if not ROW_NUMBER_NAME.fullmatch(name)]

    def take(self, rows: Array) -> "Table":
        """Only these rows, which still know their lines."""
        cells = [each.take(rows) for each in self.cells]
        return replace(self, cells=cells, place=lambda r: self.place(r if r < 0 else int(rows[r])))

    def find(self, names: Iterable[str]) -> str | None:
        """The first of these columns that the table has."""
        return next((plain(name) for name in names if plain(name) in self.columns), None)

    def require(self, name: str) -> str:
        if plain(name) not in self.columns:
            hint = suggestion(plain(name), self.columns)
            raise InputError(f"{self.name} has no column '{name}'. {hint}")
        return plain(name)

    def chosen(self, name: str | None, usual: Sequence[str], options: DataOptions) -> str | None:
        """The column that the user named, or else one with a usual name."""
        if name and not options.predicting:
            return self.require(name)
        return self.find([name, *usual] if name else usual)

    def text(self, name: str) -> Cells:
        """The column as typed, without surrounding spaces, and null where it is empty."""
        if name not in self._texts:
            trimmed = pc.utf8_trim_whitespace(pc.cast(self.columns[name], pa.string()))
            empty = pc.equal(trimmed, "")
            self._texts[name] = pc.if_else(empty, None, trimmed) if any_of(empty) else trimmed
        return self._texts[name]

    def filled_text(self, name: str) -> Cells:
        text = self.text(name)
        self.refuse_any(text.is_null(), name, "is empty")
        return text

    def refuse_any(self, wrong: Cells | Array, name: str, complaint: str) -> None:
        """Fail at the first row that `wrong` marks, quoting its cell in column `name`."""
        if len(rows := np.flatnonzero(as_mask(wrong))):
            self.fail(int(rows[0]), f"{self._quoted(name, int(rows[0]))} {complaint}.")

    def reject_any(self, wrong: Cells | Array, name: str, complaint: str, remedy: str = "") -> None:
        """As `refuse_any`, except that in a table to predict those rows alone go unanswered."""
        if self.reasons is None:
            self.refuse_any(wrong, name, f"{complaint}. {remedy}" if remedy else complaint)
            return
        for row in np.flatnonzero(as_mask(wrong)).tolist():
            self.reasons[row] = self.reasons[row] or f"{self._quoted(name, row)} {complaint}"

    def keep_unreadable_rows(self) -> None:
        self.reasons = np.full(self.rows, None, object)

    def fail(self, row: int, message: str) -> NoReturn:
        raise InputError(f"{self.name}, {self.place(row)}: {message}")

    def _quoted(self, name: str, row: int) -> str:
        cell = self.text(name)[row].as_py()
        return name if cell is None else f"{name} {cell[:60]!r}"


def as_array(cells: Cells) -> Array:
    """An array that may be written to, which `np.array` does not give for Arrow's."""
    return np.asarray(cells).copy()


def as_mask(flags: Cells | Array) -> Array:
    return flags if isinstance(flags, np.ndarray) else np.asarray(pc.fill_null(flags, False))


def any_of(flags: Cells) -> bool:
    return bool(pc.any(flags).as_py())


def matching(text: Cells, pattern: str) -> Array:
    return as_mask(pc.match_substring_regex(text, pattern))


def as_codes(text: Cells, spell: Callable[[str], str] = str) -> tuple[Array, tuple[str, ...]]:
    """Each cell's index into the sorted distinct values as `spell` writes them, -1 if empty."""
    typed = pc.unique(text).drop_null()
    # An accent may be stored with its letter or after it, and looks the same either way.
    spelled = [spell(unicodedata.normalize("NFC", value)) for value in typed.to_pylist()]
    composed = pa.array(spelled, pa.string())
    values = pc.unique(composed).sort()
    codes = np.append(positions(composed, values), np.int32(-1))
    return codes[positions(text, typed)], tuple(values.to_pylist())


def positions(text: Cells, within: Cells) -> Array:
    """Where each cell first occurs in `within`, or -1."""
    return as_array(pc.fill_null(pc.index_in(text, value_set=within, skip_nulls=True), -1))


def respelled_positions(text: Cells, within: Cells) -> Array:
    """As `positions`, and a cell that is not there may be another spelling of one that is."""
    found = positions(text, within)
    if len(others := pc.unique(text.filter(found < 0)).drop_null()):
        respelled = find_spellings(others.to_pylist(), pc.fill_null(within, "").to_pylist())
        found[found < 0] = np.append(respelled, [-1])[positions(text.filter(found < 0), others)]
    return found


def _from_series(series: Any) -> Cells:
    try:
        cells = pa.array(series, from_pandas=True)
        pc.cast(cells[:1], pa.string())
    except pa.ArrowException:  # mixed or nested objects are read as their text
        cells = pa.array(series.astype("string"), from_pandas=True)
    return plainly_typed(cells)


def plainly_typed(cells: Cells) -> Cells:
    """Typed cells whose text is what a CSV file of them would hold."""
    if pa.types.is_dictionary(cells.type):
        cells = pc.cast(cells, cells.type.value_type)
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        try:
            return pc.cast(cells, pa.int64())  # or long ids would be written as 1.2e+10
        except pa.ArrowException:
            return cells
    return cells
