"""Reads CSV, TSV and Parquet files as people save them."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ..errors import InputError
from ..limits import read_unpacked, require_memory
from ..options import DataOptions
from .table import Table, as_mask, plain, usual_names

_SEPARATORS = "\t;|,"  # the comma is last because it also occurs in numbers and prose
_SAMPLED_ROWS = 50


def read_table(path: Path, options: DataOptions) -> Table:
    if path.suffix.lower() == ".parquet":
        return _read_parquet(path, options)
    try:
        return _read_delimited(path.name, read_unpacked(path), options)
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.") from None


def _read_parquet(path: Path, options: DataOptions) -> Table:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            require_memory(32 * file.metadata.num_rows * file.metadata.num_columns, path.name)
            content = file.read()
    except pa.ArrowException as error:
        raise InputError(f"{path.name} is cut short or is not Parquet ({error}).") from None
    header, cells = content.column_names, content.columns
    return Table(path.name, header, cells, lambda row: f"row {row + 1}", options.decimal or ".")


def _read_delimited(name: str, content: bytes, options: DataOptions) -> Table:
    samples = {mark: list(islice(_records(content, mark), _SAMPLED_ROWS)) for mark in _SEPARATORS}
    if not samples[","]:
        raise InputError(f"{name} is empty.")
    usual = usual_names(options)
    separator = max(_SEPARATORS, key=lambda mark: _evidence(samples[mark], usual))
    header_line, header = _header(samples[separator], usual)

    def body() -> Iterator[tuple[int, list[str]]]:
        return (record for record in _records(content, separator) if record[0] > header_line)

    start = sum(len(line.encode()) for line in islice(_lines(content, "utf-8"), header_line))
    try:
        cells = _cells(memoryview(content)[start:], len(header), separator)
    except pa.ArrowInvalid as error:
        for line, record in body():
            if len(record) != len(header):
                cause = "Is the file cut short?" if len(record) < len(header) else "Quote text."
                raise InputError(
                    f"{name}, line {line}: the header has {len(header)} cells, "
                    f"and this {len(record)}. {cause}"
                ) from None
        raise InputError(f"{name}: {error}") from None
    # An unclosed quote would swallow the rest of the file into one cell.
    if len(cells[-1]) and content.count(b'"') % 2:
        last = cells[-1][-1].as_py()
        if content.endswith(b'"' + last.replace('"', '""').encode()) and last:
            line = content.count(b"\n") - last.count("\n") + 1
            raise InputError(f"{name}, line {line}: a quote is never closed. Is it cut short?")

    def place(row: int) -> str:
        return f"line {header_line if row < 0 else next(islice(body(), row, None))[0]}"

    return Table(name, header, cells, place, options.decimal)


def _lines(content: bytes, encoding: str = "utf-8-sig") -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding, newline="")


def _records(content: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it ends."""
    csv.field_size_limit(2**30)
    reader = csv.reader(_lines(content), delimiter=separator)
    return ((reader.line_num, cells) for cells in reader if any(cell.strip() for cell in cells))


def _usual_width(sample: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    counts = Counter(len(cells) for _, cells in sample)
    return max(counts.items(), key=lambda item: item[::-1], default=(1, 0))


def _evidence(sample: list[tuple[int, list[str]]], usual: set[str]) -> tuple[bool, int]:
    width, rows = _usual_width(sample)
    headed = any(len(cells) > 1 and usual & set(map(plain, cells)) for _, cells in sample[:10])
    return headed, rows if width > 1 else 0


def _header(sample: list[tuple[int, list[str]]], usual: set[str]) -> tuple[int, list[str]]:
    """The first row that fills the table's width; a title above it does not."""
    width, _ = _usual_width(sample)
    least = min(width, max(2, width // 2))
    filled = [row for row in sample if sum(bool(cell.strip()) for cell in row[1]) >= least]
    named = [row for row in filled[:10] if len(usual & set(map(plain, row[1]))) > 0]
    return (named or [row for row in filled if len(row[1]) == width] or sample)[0]


def _cells(body: memoryview, width: int, separator: str) -> list[Any]:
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
    blank = np.ones(table.num_rows, bool)
    for column in table.columns:
        if blank.any():
            blank &= as_mask(pc.equal(pc.utf8_trim_whitespace(column), ""))
    return list((table.filter(~blank) if blank.any() else table).columns)
