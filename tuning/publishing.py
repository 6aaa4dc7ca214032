"""Makes one launch's results the study's: its model, settings, scores, tables and report at once.

Until then the model waits in a hidden folder, and new final runs are not marked as current.
"""

import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from ..analysis import Findings
from ..analysis.analyze import examine
from ..analysis.results import read_study
from ..boosting import Settings
from ..boosting.saving import read_description
from ..data import Dataset, InputError
from ..data.files import write_whole
from ..data.known_labels import KnownLabels
from ..store.outputs import REPORT, Outputs, read_files, write_model
from ..store.signals import signals_deferred
from . import serving
from .launch import Launch


def has_model(launch: Launch, settings: Settings, dataset: Dataset) -> bool:
    folders = launch.folder.model, launch.folder.next_model
    return any(_holds_model(folder, settings, dataset) for folder in folders)


def _holds_model(folder: Path, settings: Settings, dataset: Dataset) -> bool:
    """Names and ids are no part of a fingerprint, but a model reads new data by them."""
    try:
        saved = read_description(folder)
    except InputError:
        return False
    features, stored = dataset.features, saved.reading.model_fields_set
    return (
        saved.data == dataset.fingerprint
        and Settings.of(saved.settings).model_dump() == settings.model_dump()
        and saved.reading.model_dump(include=stored) == dataset.options.model_dump(include=stored)
        and saved.encoding.names == list(features.names)
        and list(saved.encoding.vocabularies) == [column.name for column in features.categorical]
        and (saved.known_labels is None or saved.known_labels == KnownLabels.of(dataset))
    )


def stage_model(launch: Launch, files: Mapping[str, bytes]) -> None:
    from mlflow.models import Model
    from mlflow.pyfunc import add_to_model

    with tempfile.TemporaryDirectory() as scratch:
        # MLflow hands the loader the model's own folder, so nothing is copied or pickled.
        add_to_model(Model(), loader_module=serving.__name__).save(f"{scratch}/MLmodel")
        write_model(launch.folder.next_model, {**files, **read_files(Path(scratch))})


def publish(
    launch: Launch,
    runs: Collection[str],
    *,
    report: bool,
    scores: Mapping[str, float] | None = None,
    model: tuple[Settings, Dataset] | None = None,
) -> Findings:
    """`runs` are the ids of the final runs. All that is slow, or may be refused, comes first."""
    folder, tracker, outputs = launch.folder, launch.tracker, Outputs(launch.folder.path)
    if model:
        tracker.summarise({"metric": model[1].metric}, {})
    study = read_study(tracker.client, launch.manifest.name, tracker.parent, current=runs)
    findings, files = examine([study], report=report or REPORT in outputs.ours)
    outputs.require_free(files)
    saved = (
        read_files(folder.next_model) if model and not _holds_model(folder.model, *model) else {}
    )

    with signals_deferred():
        folder.write_manifest(launch.manifest.model_copy(update={"publishing": True}))
        tracker.attach({f"model/{name}": content for name, content in saved.items()})
        tracker.set_results(runs, scores or {}, files.get(REPORT))
        if saved:
            write_model(folder.model, saved)
        if model:
            write_whole(folder.settings_file, yaml.safe_dump(model[0].in_effect(), sort_keys=False))
        outputs.replace(files)
        launch.manifest.publishing = False
        folder.write_manifest(launch.manifest)
        shutil.rmtree(folder.next_model, ignore_errors=True)
    findings.report = folder.report if REPORT in files else None
    return findings
