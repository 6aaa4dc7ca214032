"""A study's runs in MLflow, as plain records."""

import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from ..data import InputError
from .records import Tag
from .tracking import EXPERIMENT, HOST, MLFLOW_PORT

if TYPE_CHECKING:
    from mlflow import MlflowClient


@dataclass(eq=False)
class Run:
    """`metrics` has the latest value of each."""

    name: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)
    status: str = "SCHEDULED"  # until it is started, and gets an id
    id: str = ""
    artifact_uri: str = ""
    experiment: str = ""
    rounds: int = 0  # that this launch has logged
    printed: str = ""  # by its learner
    unsent: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, logged: Any) -> "Run":
        info, data = logged.info, logged.data
        place = info.run_id, info.artifact_uri, info.experiment_id
        return cls(info.run_name, data.tags, data.params, data.metrics, info.status, *place)

    @property
    def key(self) -> str:
        return self.tags[Tag.KEY]

    @property
    def kind(self) -> str:
        return self.tags[Tag.KIND]

    @property
    def current(self) -> bool:
        return self.tags.get(Tag.CURRENT) != "false"


@dataclass(eq=False)
class Study:
    """A parent run and its children, oldest first."""

    client: "MlflowClient"
    parent: Run
    children: list[Run] = field(repr=False)

    def of_kind(self, kind: str) -> list[Run]:
        """Those that finished and, of final runs, those that the study now stands on."""
        return [r for r in self.children if (r.kind, r.status) == (kind, "FINISHED") and r.current]

    def link(self, run: Run, ui: str = f"http://{HOST}:{MLFLOW_PORT}") -> str:
        server = uri if (uri := self.client.tracking_uri).startswith("http") else ui
        return f"{server.rstrip('/')}/#/experiments/{run.experiment}/runs/{run.id}"

    def curve(self, run: Run, metric: str) -> dict[int, float]:
        """A metric by round."""
        return {point.step: point.value for point in self.client.get_metric_history(run.id, metric)}

    def read(self, run: Run, name: str) -> bytes:
        address = urlsplit(run.artifact_uri)
        if address.scheme == "file":  # a tenth of the time that a download to a copy takes
            return (Path(unquote(address.path)) / name).read_bytes()
        with tempfile.TemporaryDirectory() as scratch:
            return Path(self.client.download_artifacts(run.id, name, scratch)).read_bytes()

    def attach(self, run: Run, files: Mapping[str, bytes]) -> None:
        if files:
            with tempfile.TemporaryDirectory() as scratch:
                for name, content in files.items():
                    (Path(scratch) / name).parent.mkdir(exist_ok=True)
                    (Path(scratch) / name).write_bytes(content)
                self._artifacts(run).log_artifacts(scratch)

    def detach(self, run: Run, name: str) -> None:
        if any(each.path == name for each in self._artifacts(run).list_artifacts(None)):
            self._artifacts(run).delete_artifacts(name)

    def _artifacts(self, run: Run) -> Any:
        # The client's own methods remember a run's first address, even after its folder has moved.
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(run.artifact_uri, self.client.tracking_uri)


def find_study(client: "MlflowClient", name: str) -> Study | None:
    """The study of that name, in whatever experiment holds it.

    A trial that was deleted in MLflow still counts, as it does in Optuna. A final run does not.
    """
    from mlflow.entities import ViewType

    def search(experiments: list[Any]) -> list[Any]:
        ids, wanted = [each.experiment_id for each in experiments], f"tags.`{Tag.STUDY}` = '{name}'"
        return _pages(partial(client.search_runs, ids, wanted, ViewType.ALL)) if ids else []

    if not re.fullmatch(r"[\w.-]+", name):
        return None
    found = search(list(filter(None, [client.get_experiment_by_name(EXPERIMENT)])))
    found = found or search(_pages(partial(client.search_experiments, ViewType.ALL)))
    deleted = {each.info.run_id for each in found if each.info.lifecycle_stage == "deleted"}
    runs = [Run.of(each) for each in sorted(found, key=lambda each: each.info.start_time)]
    if (parent := next((run for run in runs if Tag.PARENT not in run.tags), None)) is None:
        return None
    if parent.id in deleted:
        require_active(client.get_experiment(parent.experiment))
        raise _restore(f"run '{name}'", f"runs restore --run-id {parent.id}")
    kept = [r for r in runs if r.id not in deleted or (r.kind, r.status) == ("trial", "FINISHED")]
    return Study(client, parent, [run for run in kept if Tag.PARENT in run.tags])


def require_active(experiment: Any) -> None:
    if experiment.lifecycle_stage == "deleted":
        command = f"experiments restore --experiment-id {experiment.experiment_id}"
        raise _restore(f"experiment '{experiment.name}'", command)


def _restore(what: str, command: str) -> InputError:
    return InputError(
        f"The MLflow {what} was deleted. Restore it with `mlflow {command}`, with "
        "MLFLOW_TRACKING_URI set to the study's server or to sqlite:///FOLDER/mlflow.db."
    )


def _pages(search: Callable[..., Any]) -> list[Any]:
    found = list(page := search())
    while page.token:
        found += (page := search(page_token=page.token))
    return found
