"""The report, the tables and the model: written beside users' files, and never over one."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from pydantic import BaseModel

from ..data import InputError
from ..data.files import replacing, write_whole
from ..data.versioned import read_versioned

LEDGER_FORMAT = 1
REPORT, TABLES = "report.html", "tables"
# How the files of a folder that has no ledger yet are known: by their names and their first words.
_UNLISTED = re.compile(
    r"report\.html:<!doctype html>.*<title>gnnboost: "
    r'|tables/items-[^:]*\.csv:"id","size",'
    r"|tables/(models|differences|boosting|parts|by_class|by_size|edges_removed|jaccard)\."
    r'(csv|md|tex):("|\| |\\begin\S*\s+\\hline\s+)(dataset\W+model|model\W+other)\b',
    re.DOTALL,
)


class _Ledger(BaseModel):
    """The hashes that each file of ours may have: two of them while it is being replaced."""

    format: int = LEDGER_FORMAT
    files: dict[str, list[str]]


class Outputs:
    """The report and tables in a folder. A file is ours for as long as it is as we wrote it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._ledger = folder, folder / ".gnnboost-files.json"
        self.ours = {
            name: [found]
            for name, hashes in self._listed().items()
            if (found := _hash(self._read(name))) in hashes
        }

    def require_free(self, names: Iterable[str]) -> None:
        for name in names:
            path = self.folder / name
            in_the_way = [parent for parent in path.parents if parent.is_file()]
            if in_the_way or (path.exists() and name not in self.ours):
                raise InputError(
                    f"{[*in_the_way, path][0]} would be overwritten, and gnnboost did not write it "
                    "as it is now. Move it, or choose another --out."
                )

    def replace(self, files: Mapping[str, bytes], keep: Iterable[str] = ()) -> None:
        """Write these files, and delete all others of ours but those to `keep`."""
        self.require_free(files)
        new = {name: [_hash(content)] for name, content in files.items()}
        new = {name: self.ours[name] for name in keep if name in self.ours} | new
        (self.folder / TABLES).mkdir(parents=True, exist_ok=True)
        self._list({n: self.ours.get(n, []) + new.get(n, []) for n in self.ours | new})
        for name in self.ours.keys() - new.keys():
            (self.folder / name).unlink(missing_ok=True)
        for name, content in files.items():
            write_whole(self.folder / name, content)
        self._list(new)
        self.ours = new

    def _listed(self) -> dict[str, list[str]]:
        present = [self.folder / REPORT, *self.folder.glob(f"{TABLES}/*")]
        names = [path.relative_to(self.folder).as_posix() for path in present if path.is_file()]
        if self._ledger.exists():
            listed = read_versioned(self._ledger, _Ledger, LEDGER_FORMAT).files
            return {name: listed[name] for name in names if name in listed}
        return {name: [_hash(self._read(name))] for name in names if self._looks_ours(name)}

    def _looks_ours(self, name: str) -> bool:
        with (self.folder / name).open(encoding="latin-1") as file:
            return bool(_UNLISTED.match(f"{name}:{file.read(400)}"))

    def _read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def _list(self, files: dict[str, list[str]]) -> None:
        write_whole(self._ledger, _Ledger(files=files).model_dump_json(indent=1))


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_files(folder: Path) -> dict[str, bytes]:
    """Every file under a folder, by its path from there."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write_model(folder: Path, files: Mapping[str, bytes]) -> None:
    """A folder holds a model while it has `model.json`, so that is first to go and last to come."""
    if files:
        folder.mkdir(exist_ok=True)
        with ExitStack() as renaming:  # all are written before any replaces an earlier one
            for name in sorted(files, key=lambda name: name != "model.json"):
                renaming.enter_context(replacing(folder / name)).write_bytes(files[name])
            (folder / "model.json").unlink(missing_ok=True)
    elif folder.is_dir():
        for name in ("model.json", "weights.safetensors"):
            (folder / name).unlink(missing_ok=True)
        if not any(folder.iterdir()):
            folder.rmdir()
