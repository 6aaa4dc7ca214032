"""One launch's hold on an output folder: the lock, the manifest and the MLflow parent run."""

import contextlib
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import filelock

from ..data import InputError
from ..store.folder import Manifest, StudyFolder, remote_address
from ..store.outputs import REPORT, Outputs
from ..store.secrets import redacted
from ..store.tracking import check_address, logged_in, store_errors
from .jobs import Material
from .tracker import Tracker


@dataclass(frozen=True)
class Launch:
    folder: StudyFolder
    manifest: Manifest
    tracker: Tracker
    storage: str | None

    def claim(
        self, material: Material, folds: int | None, seed: int, more: Mapping[str, Any]
    ) -> None:
        """Refuse to mix results with those of other data or settings, then record ours."""
        identity = {
            "data": material.dataset.fingerprint,
            "folds": folds,
            "seed": seed,
            "split": material.split_fingerprint,
            "metric": material.dataset.metric,
            **more,
        }
        earlier, names = self.manifest.identity, material.dataset.labels.names
        if material.dataset.metric == "average-precision" and len(names) == 2:
            identity["positive"] = names[material.dataset.scorer.positive]
            earlier = {"positive": names[1]} | earlier  # which format 1 always meant
        changed = [name for name in identity if earlier.get(name, identity[name]) != identity[name]]
        if changed and self.tracker.finished:
            name = changed[0]
            raise InputError(
                f"{self.folder.path} holds a {self.manifest.kind} with other {name} "
                f"({earlier[name]}, and now {identity[name]}). Repeat those, or choose a new --out."
            )
        self.manifest.identity = {**earlier, **identity}
        self.folder.write_manifest(self.manifest)


@contextlib.contextmanager
def launch(
    out: str | os.PathLike[str],
    kind: str,
    report: bool,
    tracking_uri: str | None,
    storage: str | None = None,
) -> Iterator[Launch]:
    """Open or create the folder. However the launch ends, no run is left open if that can be."""
    folder = StudyFolder(out)
    check_address(tracking_uri)
    check_address(storage, "--storage")
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder.path} cannot be the output folder: {error.strerror}.") from None
    with store_errors(), logged_in(tracking_uri), _sole_driver(folder):
        manifest = _manifest(folder, kind, tracking_uri, storage)
        tracking_uri = remote_address(manifest.tracking_uri, tracking_uri, "--tracking-uri")
        storage = remote_address(manifest.storage, storage, "--storage")
        if report:
            Outputs(folder.path).require_free([REPORT])
        new = not folder.manifest_file.exists()
        if new and tracking_uri is None:  # a remote store is only recorded once it has answered
            folder.write_manifest(manifest)
        tracker = Tracker(folder, manifest, tracking_uri)
        if new:
            folder.write_manifest(manifest)
        try:
            yield Launch(folder, manifest, tracker, storage)
        except BaseException as error:
            status = "FAILED" if isinstance(error, Exception) else "KILLED"
            if isinstance(error, InputError):  # a refused launch changes nothing
                status = tracker.earlier_status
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
