"""Which files hold tables. This imports no reader."""

from pathlib import Path

SURE_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".sdf")
LISTS = (".txt", ".edges", ".edgelist", ".labels", ".cites", ".content")


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "~"))


def is_table(path: Path) -> bool:
    return suffix_of(path) in (*SURE_TABLES, *LISTS) and not is_hidden(path)
