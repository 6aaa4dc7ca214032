"""The output folder of a search, a training or an experiment."""

import os
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from pydantic import BaseModel, model_validator

from ..data import InputError
from ..data.files import write_whole
from ..data.options import RULES
from ..data.versioned import read_versioned
from .secrets import redacted

STUDY_FORMAT = 2
BEFORE_REFIT = "model-before-refit"


class Manifest(BaseModel):
    """`study.json`: which study a folder holds, and where its records are."""

    format: int = STUDY_FORMAT
    kind: Literal["search", "train", "experiment"]
    name: str  # of the Optuna study and of the MLflow parent run
    storage: str | None = None  # without its password; None for the folder's own file
    tracking_uri: str | None = None
    identity: dict[str, Any] = {}  # what a later launch must agree with
    default_space: dict[str, Any] = {}
    given_space: dict[str, Any] = {}
    rules: int = RULES  # for reading data: those that the study began with
    publishing: bool = False  # while one launch's results replace another's

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored | {"format": 2, "rules": 1} if stored.get("format") == 1 else stored


class StudyFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        if unquote(str(self.path)) != str(self.path):
            raise InputError(f"MLflow would misread the % in {self.path}. Choose another name.")
        self.manifest_file = self.path / "study.json"
        self.optuna_db, self.mlflow_db = self.path / "optuna.db", self.path / "mlflow.db"
        self.artifacts, self.model = self.path / "artifacts", self.path / "model"
        self.settings_file, self.report = self.path / "settings.yaml", self.path / "report.html"
        self.space_file, self.tables = self.path / "space.yaml", self.path / "tables"
        self.next_model, self.candidates = self.path / ".next-model", self.path / ".candidates"
        self.before_refit = self.path / BEFORE_REFIT

    def reading_rules(self) -> int:
        """Data must be read as it was when the study began, or it would be other data."""
        return self.read_manifest().rules if self.manifest_file.is_file() else RULES

    def read_manifest(self) -> Manifest:
        if not self.manifest_file.is_file():
            raise InputError(f"{self.path} is not the output folder of a gnnboost command.")
        return read_versioned(self.manifest_file, Manifest, STUDY_FORMAT)

    def write_manifest(self, manifest: Manifest) -> None:
        write_whole(self.manifest_file, manifest.model_dump_json(indent=2))


def remote_address(saved: str | None, given: str | None, flag: str) -> str | None:
    """The address of a study's remote store. Its password is never saved, so it must be given."""
    if given is None:
        if saved and "***" in saved:
            raise InputError(f"This study is kept at {saved}. Pass {flag} with the password.")
        return saved
    if saved is None:
        raise InputError(f"This study is kept in its own folder, not at {redacted(given)}.")
    return given
