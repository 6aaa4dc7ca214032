"""Opens an MLflow store: a folder's own SQLite file, wherever it has moved, or a server."""

import logging
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock
from urllib.parse import unquote, urlsplit

from ..data import InputError
from ..data.cache import cache_folder
from ..data.files import replacing
from .folder import StudyFolder
from .records import Tag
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
    from sqlalchemy import URL, make_url

    uri = URL.create("sqlite", database=str(path)).render_as_string()
    if make_url(uri).database != str(path):
        raise InputError(f"SQLAlchemy before 2.1 would misread {path}. Upgrade, or rename it.")
    return uri


def check_address(uri: str | None, flag: str = "--tracking-uri") -> None:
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


@contextmanager
def logged_in(uri: str | None) -> Iterator[None]:
    """Hand a server's login to MLflow by its variables, so that no message of its can hold it."""
    address, login = urlsplit(uri or ""), {}
    if address.scheme.startswith("http") and address.password is not None:
        login["MLFLOW_TRACKING_USERNAME"] = unquote(address.username or "")
        login["MLFLOW_TRACKING_PASSWORD"] = unquote(address.password)
    with mock.patch.dict(os.environ, login):
        yield


def open_client(folder: StudyFolder | None, tracking_uri: str | None) -> "MlflowClient":
    """A password in the address works only within `logged_in`."""
    from mlflow import MlflowClient
    from mlflow.tracking.registry import UnsupportedModelRegistryStoreURIException

    # It logs a traceback for each database error, which we report in one line.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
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
        if revision == _latest_schema():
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


@cache
def _latest_schema() -> str:
    from mlflow.store.db import utils

    return str(utils._get_latest_schema_revision())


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


def find_study(client: "MlflowClient", name: str) -> tuple["Run | None", list["Run"]]:
    """A study's parent run and its children, oldest first, in whatever experiment holds them.

    A trial that was deleted in MLflow still counts, as it does in Optuna. A final run does not.
    """
    from mlflow.entities import ViewType

    def search(experiments: list[Any]) -> list["Run"]:
        ids, wanted = [each.experiment_id for each in experiments], f"tags.`{Tag.STUDY}` = '{name}'"
        return _pages(partial(client.search_runs, ids, wanted, ViewType.ALL)) if ids else []

    if not re.fullmatch(r"[\w.-]+", name):
        return None, []
    runs = search(list(filter(None, [client.get_experiment_by_name(EXPERIMENT)])))
    runs = runs or search(_pages(partial(client.search_experiments, ViewType.ALL)))
    runs.sort(key=lambda run: run.info.start_time)
    parent = next((run for run in runs if Tag.PARENT not in run.data.tags), None)
    if parent is not None and _deleted(parent):
        require_active(client.get_experiment(parent.info.experiment_id))
        raise _restore(f"run '{name}'", f"runs restore --run-id {parent.info.run_id}")
    children = [run for run in runs if Tag.PARENT in run.data.tags]
    return parent, [
        run
        for run in children
        if not _deleted(run) or (run.data.tags[Tag.KIND], run.info.status) == ("trial", "FINISHED")
    ]


def require_active(experiment: Any) -> None:
    if experiment.lifecycle_stage == "deleted":
        command = f"experiments restore --experiment-id {experiment.experiment_id}"
        raise _restore(f"experiment '{experiment.name}'", command)


def _restore(what: str, command: str) -> InputError:
    return InputError(
        f"The MLflow {what} was deleted. Restore it with `mlflow {command}`, with "
        "MLFLOW_TRACKING_URI set to the study's server or to sqlite:///FOLDER/mlflow.db."
    )


def _deleted(run: "Run") -> bool:
    return bool(run.info.lifecycle_stage == "deleted")


def _pages(search: Callable[..., Any]) -> list[Any]:
    found = list(page := search())
    while page.token:
        found += (page := search(page_token=page.token))
    return found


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


def delete_artifact(artifact_uri: str, client: "MlflowClient", name: str) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    artifacts = get_artifact_repository(artifact_uri, client.tracking_uri)
    if any(each.path == name for each in artifacts.list_artifacts(None)):
        artifacts.delete_artifacts(name)
