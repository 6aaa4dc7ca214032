"""Opens an MLflow store: a folder's own SQLite file, wherever it has moved, or a server."""

import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from ..data.cache import cache_folder
from ..data.files import replacing
from .folder import StudyFolder
from .secrets import redacted

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

EXPERIMENT = "gnnboost"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # opens on its runs
_NOWHERE = "file:///unplaced"  # until `relocate` points the artifacts at their folder
QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own defaults keep trying an unreachable server for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}
for _name, _value in QUIET_MLFLOW.items():  # some are read when MLflow is imported
    os.environ.setdefault(_name, _value)


class StoreError(RuntimeError):
    """The disk, the database or the tracking server failed. What was recorded before is safe."""


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from mlflow.exceptions import MlflowException
        from optuna.exceptions import StorageInternalError
        from sqlalchemy.exc import SQLAlchemyError

        kinds = (OSError, sqlite3.Error, SQLAlchemyError, MlflowException, StorageInternalError)
        if not isinstance(error, kinds):
            raise
        cause = error.__cause__ if isinstance(error, StorageInternalError) else error
        summary = redacted(str(cause).strip().partition("\n")[0])[:400]
        raise StoreError(f"The study's records could not be read or written: {summary}") from None


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path), safe='/ ')}"


def open_client(folder: StudyFolder | None, tracking_uri: str | None) -> "MlflowClient":
    from mlflow import MlflowClient

    # It logs a traceback for each database error, which we report in one line.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    if tracking_uri is not None:
        return MlflowClient(_without_login(tracking_uri))
    assert folder is not None
    if not folder.mlflow_db.exists():
        _create_database(folder)
    relocate(folder)
    return MlflowClient(sqlite_uri(folder.mlflow_db))


def _create_database(folder: StudyFolder) -> None:
    """MLflow takes seconds to migrate a new database, so an empty one is kept to copy from."""
    import mlflow

    with replacing(folder.mlflow_db) as new:
        try:
            shutil.copyfile(_empty_database(mlflow.__version__), new)
        except OSError:
            client = mlflow.MlflowClient(sqlite_uri(new))
            client.create_experiment(EXPERIMENT, _NOWHERE, EXPERIMENT_TAGS)
            with suppress(OSError), replacing(_empty_database(mlflow.__version__)) as copy:
                shutil.copyfile(new, copy)


def _empty_database(version: str) -> Path:
    return cache_folder() / f"empty-mlflow-{version}.db"


def relocate(folder: StudyFolder) -> None:
    """MLflow stores absolute artifact paths. Point those of a moved or copied folder at itself."""
    new = folder.artifacts.as_uri()
    with closing(sqlite3.connect(folder.mlflow_db, timeout=60)) as database, database:
        query = "SELECT experiment_id, artifact_location FROM experiments WHERE name = ?"
        experiment, old = database.execute(query, (EXPERIMENT,)).fetchone()
        if old != new:  # experiment 0 is MLflow's default, which points where it was created
            database.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id IN (0, ?)",
                (new, experiment),
            )
            database.execute(
                "UPDATE runs SET artifact_uri = ? || substr(artifact_uri, ?) "
                "WHERE experiment_id = ?",
                (new, len(old) + 1, experiment),
            )


def find_runs(client: "MlflowClient", tags: dict[str, str]) -> list["Run"]:
    """Every run with these tags, oldest first. Their values must be ours, not users' text."""
    experiment = client.get_experiment_by_name(EXPERIMENT)
    if experiment is None:
        return []
    wanted = " and ".join(f"tags.`{name}` = '{value}'" for name, value in tags.items())
    runs, token = [], None
    while True:
        page = client.search_runs([experiment.experiment_id], wanted, page_token=token)
        runs += list(page)
        if not (token := page.token):
            return sorted(runs, key=lambda run: run.info.start_time)


def read_artifact(run: "Run", client: "MlflowClient", name: str) -> bytes:
    address = urlsplit(run.info.artifact_uri)
    if address.scheme == "file":  # a tenth of the time that a download to a copy takes
        return (Path(unquote(address.path)) / name).read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        return Path(client.download_artifacts(run.info.run_id, name, scratch)).read_bytes()


def write_artifacts(artifact_uri: str, client: "MlflowClient", files: Mapping[str, bytes]) -> None:
    # The client's own method remembers each run's first address, even after its folder has moved.
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    if files:
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                (Path(scratch) / name).parent.mkdir(exist_ok=True)
                (Path(scratch) / name).write_bytes(content)
            get_artifact_repository(artifact_uri, client.tracking_uri).log_artifacts(scratch)


def _without_login(uri: str) -> str:
    """Hand a server's login to MLflow by its variables, so that no message of its can hold it."""
    address = urlsplit(uri)
    if not address.scheme.startswith("http") or address.password is None:
        return uri
    os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(address.username or "")
    os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(address.password)
    return address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
