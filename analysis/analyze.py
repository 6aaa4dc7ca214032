"""From study folders, or parent runs on a tracking server, to findings and a report."""

import os
import re
import tempfile
from pathlib import Path

from ..data import InputError
from ..store.folder import StudyFolder, remote_address
from ..store.outputs import REPORT, TABLES, Outputs, read_files
from ..store.records import Tag
from ..store.tracking import check_address, logged_in, open_client, store_errors, write_artifacts
from .exports import export
from .findings import Findings, tabulate
from .results import Study, compare, read_study
from .verdict import verdict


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
    check_address(tracking_uri)
    with store_errors(), logged_in(tracking_uri):
        opened = [_open(os.fspath(study), tracking_uri) for study in studies]
        alone = len(studies) == 1 and Path(studies[0]).expanduser().is_dir()
        target = StudyFolder(out or (studies[0] if alone else "."))
        own = target.manifest_file.exists()
        if own and [s.parent.data.tags[Tag.STUDY] for s in opened] != [target.read_manifest().name]:
            raise InputError(f"{target.path} is for its own study's report. Choose another --out.")
        findings, files = examine(opened, report=report)
        Outputs(target.path).replace(files, keep=[REPORT] if own else [])
        if report:
            findings.report = target.report
            if len(opened) == 1:
                page = {REPORT: files[REPORT]}
                write_artifacts(opened[0].parent.info.artifact_uri, opened[0].client, page)
    return findings


def examine(studies: list[Study], *, report: bool) -> tuple[Findings, dict[str, bytes]]:
    """The findings, and the files that show them, which are not yet written anywhere."""
    comparisons = compare(studies)
    tables = tabulate(comparisons)
    findings = Findings(tables, verdict(comparisons, tables))
    with tempfile.TemporaryDirectory() as scratch:
        export(tables, comparisons, Path(scratch) / TABLES)
        files = read_files(Path(scratch))
    if report:
        from .report import render

        files[REPORT] = render(studies, comparisons, findings).encode()
    return findings, files


def _open(study: str, tracking_uri: str | None) -> Study:
    if tracking_uri and re.fullmatch(r"[0-9a-f]{32}", study):
        client = open_client(None, tracking_uri)
        return read_study(client, client.get_run(study).data.tags.get(Tag.STUDY, ""), study)
    folder = StudyFolder(study)
    manifest = folder.read_manifest()
    if manifest.publishing:
        raise InputError(f"{study} is part-way through saving. Run its {manifest.kind} again.")
    address = remote_address(manifest.tracking_uri, tracking_uri, "--tracking-uri")
    return read_study(open_client(folder, address), manifest.name, study)
