"""From study folders, or parent runs on a tracking server, to findings and a report."""

import os
import tempfile
from pathlib import Path

from ..data import InputError
from ..store.folder import StudyFolder
from ..store.opening import open_study
from ..store.outputs import REPORT, TABLES, Outputs, read_files
from ..store.records import Tag
from ..store.runs import Study
from ..store.tracking import check_stores, session
from .exports import export
from .findings import Findings, tabulate
from .results import compare
from .verdict import verdict


def analyze(
    *studies: str | os.PathLike[str],
    tracking_uri: str | None = None,
    out: str | os.PathLike[str] | None = None,
    report: bool = True,
) -> Findings:
    """Compare the final runs of one or more studies, and write `report.html` and `tables/`.

    It reads MLflow alone, and needs neither the data nor the models. It never overwrites or deletes
    a file that gnnboost did not write.

    Args:
        *studies: Output folders or, with `tracking_uri`, the ids of parent runs.
        tracking_uri: The MLflow server that holds the runs, with its password if it has one.
        out: Where the files go. By default one study's own folder, and else the working folder.
        report: Whether to write `report.html` as well as the tables.

    Raises:
        InputError: A study has no whole set of final runs, the studies differ in their data,
            splits, metrics or numbers of seeds, or one of your files is in the way.

    Example:
        >>> from gnnboost.analysis import analyze
        >>> findings = analyze("runs/gcn", "runs/gat", out="comparison")
        >>> findings.tables["models"], findings.verdict
    """
    if not studies:
        raise InputError("Name a study folder to analyze.")
    check_stores(tracking_uri)
    with session(tracking_uri):
        opened = [open_study(os.fspath(study), tracking_uri) for study in studies]
        alone = len(studies) == 1 and Path(studies[0]).expanduser().is_dir()
        target = StudyFolder(out or (studies[0] if alone else "."))
        own = target.manifest_file.exists()
        if own and [s.parent.tags[Tag.STUDY] for s in opened] != [target.read_manifest().name]:
            raise InputError(f"{target.path} is for its own study's report. Choose another --out.")
        findings, files = examine(opened, report=report)
        Outputs(target.path).replace(files, keep=[REPORT] if own else [])
        if report:
            findings.report = target.report
            if len(opened) == 1:
                opened[0].attach(opened[0].parent, {REPORT: files[REPORT]})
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
