"""Reads CSV and TSV files as people save them, and lists without a header as SNAP has them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import InputError
from ..options import DataOptions
from ..spelling import plain
from .table import END_NAMES, GRAPH_NAMES, ID_NAMES, LABEL_NAMES, SMILES_NAMES, Table, as_mask

type Record = tuple[int, list[str]]  # a row's cells, after the line on which it ends

_SEPARATORS = "\t;|,"  # the comma is last because it also occurs in numbers and prose
_SAMPLED_ROWS, _MOST_TITLE_ROWS = 50, 10
_NUMBER = re.compile(r"[+-]?[\d.,]+(e[+-]?\d+)?")


def read_delimited(name: str, content: bytes, options: DataOptions, *, listed: bool) -> Table:
    """A `listed` file may have comments, spaces between its cells, and no header."""
    if listed:
        content = _as_delimited(content)
    samples = {mark: list(islice(_records(content, mark), _SAMPLED_ROWS)) for mark in _SEPARATORS}
    if not samples[","]:
        raise InputError(f"{name} is empty.")
    usual = _usual_names(options)
    separator = max(_SEPARATORS, key=lambda mark: _evidence(samples[mark], usual))
    sample = samples[separator]
    header_line, header = _header(sample, usual)
    if listed and _is_a_row(header, sample, usual):
        header_line, header = header_line - 1, [""] * len(header)
    # In a table of one column, a pair of quotes is a row whose only cell is empty.
    keep_empty = len(header) == 1 and options.predicting

    def body() -> Iterator[Record]:
        records = _records(content, separator, keep_empty=keep_empty)
        return (record for record in records if record[0] > header_line)

    start = sum(len(line.encode()) for line in islice(_lines(content, "utf-8"), header_line))
    try:
        cells = _cells(memoryview(content)[start:], len(header), separator, keep_empty=keep_empty)
    except pa.ArrowInvalid as error:
        for line, record in body():
            if len(record) != len(header):
                cause = "Is the file cut short?" if len(record) < len(header) else "Quote text."
                raise InputError(
                    f"{name}, line {line}: the header has {len(header)} cells, "
                    f"and this {len(record)}. {cause}"
                ) from None
        raise InputError(f"{name}: {error}") from None
    _refuse_open_quote(name, content, cells[-1])

    def place(row: int) -> str:
        return f"line {header_line if row < 0 else next(islice(body(), row, None))[0]}"

    titles = [line for line, row in sample if line < header_line and _filled(row) == len(header)]
    notes = [f"{name}: line {header_line} is the header, and those above it are left out"]
    return Table(name, header, cells, place, separator != ",", notes if titles else [])


def _as_delimited(content: bytes) -> bytes:
    """The list without its comments, and with tabs for the spaces that part its cells."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    if b"#" in content or b"%" in content:
        content = re.sub(rb"(?m)^[#%][^\r\n]*", b"", content)
    if re.search(rb"[,;|]", content[:4096]) or b" " not in content:
        return content
    first = content.lstrip()[:4096].splitlines()[:_SAMPLED_ROWS]
    if len({len(line.split()) for line in first[:-1] if line.strip()}) > 1:
        return content  # the spaces are within cells
    if re.search(rb"[ \t][ \t\r\n]|\n[ \t]", content) or content[:1] == b" ":
        content = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=[ \t\r\n]|\Z)", b"", content)
    return content.replace(b" ", b"\t")


def _usual_names(options: DataOptions) -> set[str]:
    """Names that mark a row as the header. A single letter may as well be a node's id."""
    ends = [name for pair in END_NAMES for name in pair]
    usual = {*ID_NAMES, *GRAPH_NAMES, *LABEL_NAMES, *SMILES_NAMES, *ends}
    named = [options.id, options.source, options.target, options.smiles, *options.label]
    return {name for name in usual | {plain(name or "") for name in named} if len(name) > 1}


def _lines(content: bytes, encoding: str = "utf-8-sig") -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding, newline="")


def _records(content: bytes, separator: str, *, keep_empty: bool = False) -> Iterator[Record]:
    """Each row that is not blank."""
    reader = csv.reader(_lines(content), delimiter=separator)
    try:
        for cells in reader:
            if _filled(cells) or (keep_empty and cells == [""]):
                yield reader.line_num, cells
    except csv.Error:  # a cell past the module's limit, which only a stray quote gives
        yield reader.line_num, [""]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _usual_width(sample: list[Record]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    counts = Counter(len(cells) for _, cells in sample)
    return max(counts.items(), key=lambda item: item[::-1], default=(1, 0))


def _names_among(cells: list[str], usual: set[str]) -> int:
    return len(usual & set(map(plain, cells)))


def _evidence(sample: list[Record], usual: set[str]) -> tuple[bool, int]:
    width, rows = _usual_width(sample)
    first = (cells for _, cells in sample[:_MOST_TITLE_ROWS] if len(cells) > 1)
    return any(_names_among(cells, usual) for cells in first), rows if width > 1 else 0


def _header(sample: list[Record], usual: set[str]) -> Record:
    """The first row that names every column that has values; a title above it does not.

    pandas leaves its row numbers unnamed. A title as wide as the table is known only by a row
    below it that has usual names and no numbers, where it has none.
    """
    width, _ = _usual_width(sample)
    wide = [row for row in sample if len(row[1]) == width]
    used = [i for i in range(width) if any(cells[i].strip() for _, cells in wide)]
    needed = used[1:] if len(used) > 2 else used
    for index, (line, cells) in enumerate(sample[:_MOST_TITLE_ROWS]):
        if _names_among(cells, usual) and _filled(cells) >= min(2, width):
            return line, cells
        if len(cells) == width and all(cells[i].strip() for i in needed):
            below = sample[index + 1 : _MOST_TITLE_ROWS]
            return next((row for row in below if _surely_names(row[1], usual)), (line, cells))
    return (wide or sample)[0]


def _surely_names(cells: list[str], usual: set[str]) -> bool:
    enough = _names_among(cells, usual) >= 2 or _names_among(cells, {"smiles", "node_id", "id"})
    return bool(enough) and not any(_NUMBER.fullmatch(cell.strip()) for cell in cells)


def _is_a_row(first: list[str], sample: list[Record], usual: set[str]) -> bool:
    """Whether a list's first line is no header: it has a number, or a cell that recurs."""
    below = {cell for _, cells in sample if cells is not first for cell in cells if cell}
    like_rows = any(_NUMBER.fullmatch(cell) or cell in below for cell in first)
    return like_rows and not _names_among(first, usual)


def _cells(body: memoryview, width: int, separator: str, *, keep_empty: bool) -> list[Any]:
    """Every column as text, without the rows that are blank."""
    names = [str(index) for index in range(width)]
    if not body.nbytes:
        return [pa.array([], pa.string()) for _ in names]

    def on_uneven_row(row: Any) -> str:
        return "error" if row.text.replace(separator, "").strip() else "skip"

    table = pyarrow.csv.read_csv(
        pa.py_buffer(body),
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**24, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=on_uneven_row
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    blank = as_mask(pc.not_equal(table[0], "")) if keep_empty else np.ones(table.num_rows, bool)
    for column in table.columns:
        if blank.any():
            blank = blank & as_mask(pc.equal(pc.utf8_trim_whitespace(column), ""))
    return list((table.filter(~blank) if blank.any() else table).columns)


def _refuse_open_quote(name: str, content: bytes, last_column: Any) -> None:
    """An unclosed quote would swallow the rest of the file into one cell."""
    if len(last_column) and content.count(b'"') % 2:
        last = last_column[-1].as_py()
        if last and content.endswith(b'"' + last.replace('"', '""').encode()):
            line = content.count(b"\n") - last.count("\n") + 1
            raise InputError(f"{name}, line {line}: a quote is never closed. Is it cut short?")
