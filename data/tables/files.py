"""Reads a file into tables, through the library for its format."""

import csv
import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from ..errors import InputError
from ..limits import read_unpacked, require_memory, require_modest_expansion
from ..options import DataOptions
from .delimited import read_delimited
from .formats import suffix_of
from .table import Table, plainly_typed


def read_tables(path: Path, options: DataOptions) -> list[Table]:
    """One table, or a workbook's sheets."""
    suffix = suffix_of(path)
    if suffix in _READERS:
        return _READERS[suffix](path, options)
    try:
        listed = suffix not in (".csv", ".tsv")
        return [read_delimited(path.name, read_unpacked(path), options, listed=listed)]
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.") from None


def _read_parquet(path: Path, options: DataOptions) -> list[Table]:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            require_memory(32 * file.metadata.num_rows * file.metadata.num_columns, path.name)
            content = file.read()
    except pa.ArrowException as error:
        raise InputError(f"{path.name} is cut short or is not Parquet ({error}).") from None
    cells = list(map(plainly_typed, content.columns))
    return [Table(path.name, content.column_names, cells, lambda row: f"row {row + 1}")]


def _read_workbook(path: Path, options: DataOptions) -> list[Table]:
    """Each sheet goes the way of a CSV file, so that titles and blank rows are read alike."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        require_modest_expansion(path, sum(each.file_size for each in archive.infolist()))
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # about its styles
        sheets = {}
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            rows = [list(map(_cell_text, row)) for row in sheet.iter_rows(values_only=True)]
            if sheet.sheet_state == "visible" and any(map(any, rows)):
                width, text = max(map(len, rows)), io.StringIO()
                csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
                sheets[sheet.title] = text.getvalue().encode()
    if not sheets:
        raise InputError(f"{path.name} is empty.")
    names = [f"{path.name}, sheet {title}" for title in sheets] if len(sheets) > 1 else [path.name]
    pairs = zip(names, sheets.values(), strict=True)
    return [read_delimited(name, content, options, listed=False) for name, content in pairs]


def _cell_text(value: Any) -> str:
    text = "" if value is None else " ".join(str(value).splitlines())
    # A fourth decimal shows that the point is no thousands separator.
    return (
        f"{text}0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
    )


def _read_sdf(path: Path, options: DataOptions) -> list[Table]:
    from rdkit import Chem, rdBase

    records: list[dict[str, str]] = []
    with rdBase.BlockLogs():
        for molecule in Chem.ForwardSDMolSupplier(io.BytesIO(read_unpacked(path))):
            records.append({})
            if molecule is not None:
                fields = {name: molecule.GetProp(name) for name in molecule.GetPropNames()}
                own = {"name": molecule.GetProp("_Name"), "smiles": Chem.MolToSmiles(molecule)}
                kept = {name: text for name, text in fields.items() if name.lower() not in own}
                named = next((text for name, text in fields.items() if name.lower() == "name"), "")
                records[-1] = own | kept | ({"name": named} if named else {})
    header = list(dict.fromkeys(["smiles", *(n for row in records for n in row if row[n].strip())]))
    cells = [pa.array([row.get(name) for row in records], pa.string()) for name in header]
    return [Table(path.name, header, cells, lambda row: f"record {row + 1}")]


_READERS = {".parquet": _read_parquet, ".xlsx": _read_workbook, ".sdf": _read_sdf}
