"""Opens a stored study to read it, from its folder or from a tracking server alone."""

import re

from ..data import InputError
from .folder import StudyFolder, remote_address
from .records import IMPORTANCE, Tag
from .runs import Study, find_study
from .tracking import open_client


def open_study(given: str, tracking_uri: str | None) -> Study:
    """`given` is an output folder or, with `tracking_uri`, the id of a parent run."""
    if tracking_uri and re.fullmatch(r"[0-9a-f]{32}", given):
        folder, client = None, open_client(None, tracking_uri)
        name = client.get_run(given).data.tags.get(Tag.STUDY, "")
    else:
        folder = StudyFolder(given)
        manifest = folder.read_manifest()
        if manifest.publishing:
            raise InputError(f"{given} is part-way through saving. Run its {manifest.kind} again.")
        address = remote_address(manifest.tracking_uri, tracking_uri, "--tracking-uri")
        name, client = manifest.name, open_client(folder, address)
    if (study := find_study(client, name)) is None:
        raise InputError(f"MLflow has no gnnboost runs for {given}.")
    logged = any(each.startswith(IMPORTANCE) for each in study.parent.metrics)
    if folder and folder.optuna_db.exists() and not logged:
        from .trials import stored_importances

        study.parent.metrics |= stored_importances(folder, name)
    return study
