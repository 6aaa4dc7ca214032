"""The one way that gnnboost writes a file."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write a file that appears at `path` only once it is complete.

    A link at `path` is followed, and an earlier file's permissions are kept.
    """
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        new = Path(scratch) / path.name
        yield new
        if path.exists():
            shutil.copymode(path, new)
        new.replace(path)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as new:
        new.write_bytes(content.encode() if isinstance(content, str) else content)


def write_csv(columns: Mapping[str, Any], path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    def inert(column: Any) -> Any:
        if not pa.types.is_string(column.type):
            return column
        risky = pc.and_not(
            pc.match_substring_regex(column, r"^(\s*[=+\-@]|[\t\r])"),
            pc.match_substring_regex(column, r"^[+-]?\d*\.?\d+$"),
        )
        return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)

    names = inert(pa.array(list(columns))).to_pylist()
    table = pa.table(
        [inert(pa.array(column, from_pandas=True)) for column in columns.values()], names
    )
    with replacing(path) as new:
        pyarrow.csv.write_csv(table, new)
