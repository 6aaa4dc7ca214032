"""A table whose columns are found whatever their spelling, and whose rows know their line."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import InputError, suggestion
from ..options import DataOptions

Column: TypeAlias = Any  # an Arrow array

ID_NAMES = ("id", "node_id", "nodeid", "node")
GRAPH_NAMES = ("graph", "graph_id", "graphid")
LABEL_NAMES = ("label", "labels", "class", "target", "y")
SMILES_NAMES = ("smiles", "canonical_smiles", "mol")
END_NAMES = (
    ("source", "target"), ("src", "dst"), ("from", "to"), ("source_id", "target_id"),
    ("id_1", "id_2"), ("node_1", "node_2"), ("node1", "node2"), ("u", "v"),
)  # fmt: skip


def plain(name: str) -> str:
    """A column's name without the differences of case and spacing that files introduce."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def usual_names(options: DataOptions) -> set[str]:
    """Names that mark a row as the header."""
    named = [options.id, options.source, options.smiles, *options.label]
    ends = [name for pair in END_NAMES for name in pair]
    usual = {*ID_NAMES, *GRAPH_NAMES, *LABEL_NAMES, *SMILES_NAMES, *ends}
    return usual | {plain(name) for name in named if name}


@dataclass
class Table:
    """`place` words where a row is. `decimal` is the decimal mark, if the source settles it."""

    name: str
    header: list[str]
    cells: list[Column]
    place: Callable[[int], str]
    decimal: str | None
    columns: dict[str, Column] = field(init=False)
    marks_shown: set[str] | None = None  # filled in when a column leaves the mark open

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
        filled = frame.dropna(how="all") if frame.shape[1] else frame
        if not set(ID_NAMES) & {plain(str(title)) for title in frame.columns}:
            filled = filled.reset_index(allow_duplicates=True)
        cells = [_from_series(series) for _, series in filled.items()]
        labels = frame.index[frame.notna().any(axis=1)] if frame.shape[1] else frame.index
        header = [str(title) for title in filled.columns]
        return cls(name, header, cells, lambda row: f"row {labels[row]}", options.decimal or ".")

    @property
    def rows(self) -> int:
        return len(self.cells[0]) if self.cells else 0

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

    def text(self, name: str) -> Column:
        """The column as typed, without surrounding spaces, and null where it is empty."""
        trimmed = pc.utf8_trim_whitespace(pc.cast(self.columns[name], pa.string()))
        return pc.if_else(pc.equal(trimmed, ""), None, trimmed)

    def filled_text(self, name: str) -> Column:
        text = self.text(name)
        self.refuse_any(text.is_null(), name, "is empty")
        return text

    def refuse_any(self, wrong: Column | Array, name: str, complaint: str) -> None:
        """Fail at the first row that `wrong` marks, quoting its cell in column `name`."""
        rows = np.flatnonzero(wrong if isinstance(wrong, np.ndarray) else as_mask(wrong))
        if len(rows):
            cell = self.text(name)[int(rows[0])].as_py()
            quoted = "" if cell is None else f" {cell[:60]!r}"
            self.fail(int(rows[0]), f"{name}{quoted} {complaint}.")

    def fail(self, row: int, message: str) -> NoReturn:
        raise InputError(f"{self.name}, {self.place(row)}: {message}")


def as_mask(flags: Column) -> Array:
    return np.asarray(pc.fill_null(flags, False))


def as_codes(text: Column) -> tuple[Array, tuple[str, ...]]:
    """Each cell's index into the sorted distinct values, with -1 for an empty cell."""
    typed = pc.unique(text).drop_null()
    # An accent may be stored with its letter or after it, and looks the same either way.
    composed = pa.array([unicodedata.normalize("NFC", v) for v in typed.to_pylist()], pa.string())
    values = pc.unique(composed).sort()
    codes = np.append(positions(composed, values), np.int32(-1))
    return codes[positions(text, typed)], tuple(values.to_pylist())


def positions(text: Column, within: Column) -> Array:
    """Where each cell first occurs in `within`, or -1."""
    return np.asarray(pc.fill_null(pc.index_in(text, value_set=within, skip_nulls=True), -1))


def _from_series(series: Any) -> Column:
    try:
        cells = pa.array(series, from_pandas=True)
        pc.cast(cells[:1], pa.string())
    except pa.ArrowException:  # mixed or nested objects are read as their text
        cells = pa.array(series.astype("string"), from_pandas=True)
    return cells
