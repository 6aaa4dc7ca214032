"""Opens an MLflow store: a folder's own SQLite file, wherever it has moved, or a server."""

import logging
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from ..data import InputError
from ..data.cache import cache_folder
from ..data.files import replacing
from .folder import StudyFolder
from .process import environment, log_level
from .secrets import redacted

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT = "gnnboost"
HOST, MLFLOW_PORT, OPTUNA_PORT = "127.0.0.1", 5000, 8080  # of the two UIs
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # opens on its runs
_NOWHERE = "file:///unplaced"  # until `relocate` points the artifacts at their folder
_QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own defaults keep trying an unreachable server for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


class StoreError(RuntimeError):
    """The disk, the database or the tracking server failed. What was recorded before is safe."""


def quiet_variables() -> dict[str, str]:
    return {name: os.environ.get(name, value) for name, value in _QUIET.items()}


@contextmanager
def session(uri: str | None) -> Iterator[None]:
    """All use of the stores goes in such a block, which keeps MLflow quiet and logs in to `uri`."""
    variables = quiet_variables()
    # MLflow gets the login by its variables, so that no message of its can hold the password.
    if (address := urlsplit(uri or "")).scheme.startswith("http") and address.password is not None:
        variables["MLFLOW_TRACKING_USERNAME"] = unquote(address.username or "")
        variables["MLFLOW_TRACKING_PASSWORD"] = unquote(address.password)
    with environment(variables), _store_errors():
        import mlflow  # noqa: F401  (which reads some variables now, and sets its log levels)

        # It logs a traceback for each database error, which we report in one line.
        with log_level("mlflow.store.db.utils", logging.CRITICAL):
            yield


@contextmanager
def _store_errors() -> Iterator[None]:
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
    from sqlalchemy import URL, make_url

    uri = URL.create("sqlite", database=str(path)).render_as_string()
    if make_url(uri).database != str(path):
        raise InputError(f"SQLAlchemy before 2.1 would misread {path}. Upgrade, or rename it.")
    return uri


def check_stores(tracking_uri: str | None, storage: str | None = None) -> None:
    _check_address(tracking_uri, "--tracking-uri")
    _check_address(storage, "--storage")


def _check_address(uri: str | None, flag: str) -> None:
    """Refuse a folder, or anything else that is plainly neither a server nor a database."""
    if uri is None or uri.startswith(("databricks", "arn:")):
        return
    scheme, mark, place = uri.partition("://")
    if not mark or scheme == "file" or (scheme == "sqlite" and Path(place[1:]).is_dir()):
        raise InputError(
            f"{flag} takes an address, such as postgresql://host/db or sqlite:///file.db"
            f"{' or http://host:5000' * ('tracking' in flag)}, and {redacted(uri)} is not one. "
            "Leave it out to keep the records in the output folder."
        )


def open_client(folder: StudyFolder | None, tracking_uri: str | None) -> "MlflowClient":
    from mlflow import MlflowClient
    from mlflow.tracking.registry import UnsupportedModelRegistryStoreURIException

    if tracking_uri is not None:
        try:
            return MlflowClient(re.sub(r"^(https?://)[^/]*:[^/]*@", r"\1", tracking_uri))
        except UnsupportedModelRegistryStoreURIException:
            raise InputError(f"MLflow knows no store like {redacted(tracking_uri)}.") from None
    assert folder is not None
    if not folder.mlflow_db.exists():
        _create_database(folder)
    _upgrade(folder.mlflow_db)
    relocate(folder)
    return MlflowClient(sqlite_uri(folder.mlflow_db))


def _upgrade(path: Path) -> None:
    """Bring an earlier MLflow's database up to date. A migration cut short harms only a copy."""
    from alembic.util import CommandError
    from mlflow.store.db import utils
    from sqlalchemy import NullPool, create_engine

    with closing(sqlite3.connect(path, timeout=60)) as database:
        (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
        if revision == utils._get_latest_schema_revision():
            return
        with (
            tempfile.TemporaryDirectory() as scratch,
            closing(sqlite3.connect(new := Path(scratch) / path.name)) as copy,
        ):
            database.backup(copy)
            try:
                utils._upgrade_db(create_engine(sqlite_uri(new), poolclass=NullPool))
            except CommandError:
                raise InputError(f"{path} is from a later MLflow. Upgrade MLflow.") from None
            copy.backup(database)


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
        # Ours is the first that was made, whatever it is called now. MLflow's default is 0.
        query = "SELECT experiment_id, artifact_location FROM experiments WHERE experiment_id = 1"
        experiment, old = database.execute(query).fetchone() or (1, new)
        if old != new:
            database.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id IN (0, ?)",
                (new, experiment),
            )
            database.execute(
                "UPDATE runs SET artifact_uri = ? || substr(artifact_uri, ?) "
                "WHERE experiment_id = ?",
                (new, len(old) + 1, experiment),
            )
