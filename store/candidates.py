"""The trained models that a search keeps for its blend: one file each, which holds no pickle."""

import shutil
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ..data.arrays import Array
from ..data.files import replacing

CANDIDATE_FORMAT = 1
_MODEL = "model/"


class Candidate(BaseModel):
    """A trial's model, as far as the trial ran."""

    format: int = CANDIDATE_FORMAT
    trial: int
    refitted: bool = False
    rounds: int
    fits: int  # its seeds times its folds
    score: float
    seconds: float
    reading: str  # a hash of the names by which it reads new data

    @property
    def name(self) -> str:
        return f"{'refit' if self.refitted else 'trial'}-{self.trial}.npz"


@dataclass(frozen=True)
class Candidates:
    folder: Path

    def listed(self) -> list[Candidate]:
        """One that is damaged, or of another format, is left out, since it can be trained again."""
        found = []
        for path in self._paths():
            try:
                with path.open("rb") as file, np.load(file) as arrays:
                    found.append(Candidate.model_validate_json(arrays["header"].tobytes()))
            except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
                continue
        current = (each for each in found if each.format == CANDIDATE_FORMAT)
        return sorted(current, key=lambda each: each.trial)

    def write(
        self, candidate: Candidate, outputs: Mapping[str, Array], model: Mapping[str, bytes]
    ) -> None:
        files = {_MODEL + name: content for name, content in model.items()}
        files["header"] = candidate.model_dump_json().encode()
        arrays = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
        self.folder.mkdir(exist_ok=True)
        with replacing(self.folder / candidate.name) as new:
            np.savez(new, **outputs, **arrays)  # type: ignore[arg-type]

    def outputs(self, candidate: Candidate, part: str) -> Array:
        with np.load(self.folder / candidate.name) as arrays:
            return np.asarray(arrays[part])

    def model(self, candidate: Candidate) -> dict[str, bytes]:
        with np.load(self.folder / candidate.name) as arrays:
            names = [name for name in arrays if name.startswith(_MODEL)]
            return {name.removeprefix(_MODEL): arrays[name].tobytes() for name in names}

    def keep(self, candidates: Collection[Candidate]) -> None:
        """Delete all others."""
        names = {each.name for each in candidates}
        for path in self._paths():
            if path.name not in names:
                path.unlink()
        for left in self.folder.glob(".partial-*"):  # by a driver that was killed while writing
            shutil.rmtree(left)

    def _paths(self) -> list[Path]:
        return [path for kind in ("trial", "refit") for path in self.folder.glob(f"{kind}-*.npz")]
