"""From study folders, or parent runs on a tracking server, to findings and a report."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ..data import InputError
from ..data.files import write_whole
from ..store.folder import StudyFolder, remote_address
from ..store.records import Tag
from ..store.tracking import find_runs, open_client, store_errors, write_artifacts
from .exports import export
from .findings import Findings, tabulate
from .results import Study, compare
from .verdict import verdict

if TYPE_CHECKING:
    from mlflow import MlflowClient


def analyze(
    *studies: str | os.PathLike[str],
    tracking_uri: str | None = None,
    out: str | os.PathLike[str] | None = None,
    report: bool = True,
) -> Findings:
    """Compare the final runs of one or more studies, and write `report.html` and `tables/`.

    A study is an output folder or, with `tracking_uri`, the id of a parent run. Files go to `out`:
    by default one study's own folder, and else the working folder.
    """
    if not studies:
        raise InputError("Name a study folder to analyze.")
    with store_errors():
        opened = [_open(os.fspath(study), tracking_uri) for study in studies]
        comparisons = compare(opened)
        tables = tabulate(comparisons)
        findings = Findings(tables, verdict(comparisons, tables))
        own = len(studies) == 1 and Path(studies[0]).is_dir()
        target = StudyFolder(out or (studies[0] if own else "."))
        target.path.mkdir(parents=True, exist_ok=True)
        export(tables, comparisons, target.tables)
        if report:
            from .report import render

            write_whole(target.report, render(opened, comparisons, findings))
            findings.report = target.report
            if len(opened) == 1:
                page = {target.report.name: target.report.read_bytes()}
                write_artifacts(opened[0].parent.info.artifact_uri, opened[0].client, page)
    return findings


def _open(study: str, tracking_uri: str | None) -> Study:
    if tracking_uri and re.fullmatch(r"[0-9a-f]{32}", study):
        client = open_client(None, tracking_uri)
        return _study(client, client.get_run(study).data.tags.get(Tag.STUDY, ""), study)
    folder = StudyFolder(study)
    manifest = folder.read_manifest()
    address = remote_address(manifest.tracking_uri, tracking_uri, "--tracking-uri")
    return _study(open_client(folder, address), manifest.name, study)


def _study(client: "MlflowClient", name: str, given: str) -> Study:
    runs = find_runs(client, {Tag.STUDY: name}) if re.fullmatch(r"[\w.-]+", name) else []
    parent = next((run for run in runs if Tag.PARENT not in run.data.tags), None)
    if parent is None:
        raise InputError(f"MLflow has no gnnboost runs for {given}.")
    finished = [run for run in runs if run is not parent and run.info.status == "FINISHED"]
    return Study(client, parent, finished)
