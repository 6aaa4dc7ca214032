"""One launch's hold on an output folder: the lock, the manifest and the MLflow parent run.

Until its results are published, a launch changes nothing that describes the earlier ones: its
model waits in a hidden folder, and its final runs are not marked as current.
"""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import filelock
import yaml

from ..data import Dataset, InputError
from ..data.digits import significant
from ..data.files import write_whole
from .folder import Manifest, StudyFolder, remote_address
from .outputs import REPORT, Outputs, write_model
from .process import signals_deferred
from .records import IMPORTANCE, split_fingerprint
from .runs import Run
from .secrets import redacted
from .tracker import Tracker
from .tracking import check_stores, session


@dataclass(frozen=True)
class Result:
    """What a search or a training leaves beside its runs. Models are given as their files."""

    metric: str
    settings: Mapping[str, Any]
    model: Mapping[str, bytes]  # empty to keep the folder's own
    before_refit: Mapping[str, bytes] = field(default_factory=dict)
    best_trial: int = 0
    weights: Mapping[int, float] = field(default_factory=dict)  # of the blend, by trial


@dataclass(frozen=True)
class Launch:
    folder: StudyFolder
    manifest: Manifest
    tracker: Tracker
    storage: str | None

    def claim(
        self, dataset: Dataset, folds: int | None, seed: int, more: Mapping[str, Any]
    ) -> None:
        """Refuse to mix results with those of other data or settings, then record ours."""
        identity = {
            "data": dataset.fingerprint,
            "folds": folds,
            "seed": seed,
            "split": split_fingerprint(dataset),
            "metric": dataset.metric,
            **more,
        }
        earlier, names = self.manifest.identity, dataset.labels.names
        if dataset.scorer.one_sided and len(names) == 2:
            identity["positive"] = names[dataset.scorer.positive]
            earlier = {"positive": names[1]} | earlier  # which format 1 always meant
        assumed = {**identity, **self.tracker.neutral, **earlier}
        changed = [name for name in identity if assumed[name] != identity[name]]
        if changed and self.tracker.finished:
            name = changed[0]
            raise InputError(
                f"{self.folder.path} holds a {self.manifest.kind} with other {name} "
                f"({assumed[name]}, and now {identity[name]}). Repeat those, or choose a new --out."
            )
        self.manifest.identity = {**earlier, **identity}
        self.folder.write_manifest(self.manifest)

    def stage_model(self, files: Mapping[str, bytes]) -> None:
        write_model(self.folder.next_model, files)

    def show_model(self, files: Mapping[str, bytes]) -> None:
        """Make this the folder's model now, before there is any result to go with it."""
        with signals_deferred():
            write_model(self.folder.model, files)

    def publish(
        self,
        finals: Collection[Run],
        scores: Mapping[str, float],
        files: Mapping[str, bytes],
        result: Result | None,
    ) -> None:
        """Replace the earlier results. `files` are the report and the tables."""
        folder, tracker, parent = self.folder, self.tracker, self.tracker.parent
        (outputs := Outputs(folder.path)).require_free(files)
        stale = [name for name in parent.metrics if name.startswith(("test_", IMPORTANCE))]
        model = result.model if result else {}
        with signals_deferred():
            folder.write_manifest(self.manifest.model_copy(update={"publishing": True}))
            tracker.attach(parent, {f"model/{name}": content for name, content in model.items()})
            tracker.stand_on(finals)
            # MLflow cannot delete a metric.
            tracker.add_metrics(parent, {**dict.fromkeys(stale, float("nan")), **scores})
            tracker.send(parent)
            if result and result.weights:
                shown = (f"{part} {significant(scores[part])}" for part in ("validation", "test"))
                heading = f"The saved model's {result.metric}: {', '.join(shown)}."
                tracker.mark_trials(result.best_trial, result.weights, heading)
            if REPORT in files:
                tracker.attach(parent, {REPORT: files[REPORT]})
            else:
                tracker.detach(parent, REPORT)
            if model:
                write_model(folder.model, model)
            if result:
                write_model(folder.before_refit, result.before_refit)
                settings = yaml.safe_dump(dict(result.settings), sort_keys=False)
                write_whole(folder.settings_file, settings)
            outputs.replace(files)
            folder.write_manifest(self.manifest.model_copy(update={"publishing": False}))
            shutil.rmtree(folder.next_model, ignore_errors=True)


@contextlib.contextmanager
def launch(
    out: str | os.PathLike[str],
    kind: str,
    neutral: Mapping[str, Any],
    report: bool,
    tracking_uri: str | None,
    storage: str | None = None,
) -> Iterator[Launch]:
    """Open or create the folder. However the launch ends, no run is left open if that can be."""
    folder = StudyFolder(out)
    check_stores(tracking_uri, storage)
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder.path} cannot be the output folder: {error.strerror}.") from None
    with session(tracking_uri), _sole_driver(folder):
        manifest = _manifest(folder, kind, tracking_uri, storage)
        tracking_uri = remote_address(manifest.tracking_uri, tracking_uri, "--tracking-uri")
        storage = remote_address(manifest.storage, storage, "--storage")
        if report:
            Outputs(folder.path).require_free([REPORT])
        new = not folder.manifest_file.exists()
        if new and tracking_uri is None:  # a remote store is only recorded once it has answered
            folder.write_manifest(manifest)
        tracker = Tracker(folder, manifest, tracking_uri, neutral)
        if new:
            folder.write_manifest(manifest)
        try:
            yield Launch(folder, manifest, tracker, storage)
        except BaseException as error:
            status = "FAILED" if isinstance(error, Exception) else "KILLED"
            if isinstance(error, InputError):  # a refused launch changes nothing
                status = tracker.parent.status.replace("RUNNING", "KILLED")
            with contextlib.suppress(Exception):  # the store itself may be what failed
                tracker.close(status)
            raise
        tracker.close("FINISHED")


@contextlib.contextmanager
def _sole_driver(folder: StudyFolder) -> Iterator[None]:
    lock = filelock.FileLock(folder.path / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another gnnboost command is already driving {folder.path}.") from None
    try:
        yield
    finally:
        lock.release()


def _manifest(
    folder: StudyFolder, kind: str, tracking_uri: str | None, storage: str | None
) -> Manifest:
    if folder.manifest_file.exists():
        manifest = folder.read_manifest()
        if manifest.kind != kind:
            raise InputError(f"{folder.path} holds a {manifest.kind}. Choose a new --out.")
        return manifest
    for path in vars(folder).values():
        if path != folder.path and path.exists():
            raise InputError(f"{path} would be overwritten. Choose another --out.")
    readable = re.sub(r"[^A-Za-z0-9_.-]", "_", folder.path.name)[:60]
    return Manifest.model_validate(
        {
            "kind": kind,
            "name": f"{readable}-{secrets.token_hex(3)}",
            "tracking_uri": tracking_uri and redacted(tracking_uri),
            "storage": storage and redacted(storage),
        }
    )
