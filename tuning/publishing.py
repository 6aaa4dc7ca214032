"""Makes one launch's results the study's: its model, settings, scores, tables and report."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ..analysis import Findings
from ..analysis.analyze import examine
from ..boosting import ResolvedSettings, Settings
from ..boosting.saving import read_description
from ..data import Dataset, InputError
from ..data.known_labels import KnownLabels
from ..store.launch import Launch, Result
from ..store.outputs import REPORT, Outputs, read_files
from ..store.runs import Run

# What a stored run that lacks a setting was trained with. See docs/development.md.
NEUTRAL = {n: f.default for n, f in ResolvedSettings.model_fields.items() if not f.is_required()}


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
        and ResolvedSettings.of(saved.settings) == settings
        and saved.reading.model_dump(include=stored) == dataset.options.model_dump(include=stored)
        and saved.encoding.names == list(features.names)
        and list(saved.encoding.vocabularies) == [column.name for column in features.categorical]
        and (saved.known_labels is None or saved.known_labels == KnownLabels.of(dataset))
    )


def staged_model(launch: Launch, settings: Settings, dataset: Dataset) -> dict[str, bytes]:
    """The files of a training's model, or none if the folder already shows it."""
    shown = _holds_model(launch.folder.model, settings, dataset)
    return {} if shown else read_files(launch.folder.next_model)


def publish(
    launch: Launch,
    finals: Collection[Run],
    scores: Mapping[str, float],
    result: Result | None,
    report: bool,
) -> Findings:
    """All that is slow, or may be refused, is done before anything is replaced."""
    folder = launch.folder
    if result:
        launch.tracker.send(launch.tracker.parent, params={"metric": result.metric})
    report = report or REPORT in Outputs(folder.path).ours  # an earlier one would be stale
    findings, files = examine([launch.tracker.standing_on(finals, scores)], report=report)
    launch.publish(finals, scores, files, result)
    findings.report = folder.report if report else None
    return findings
