"""Points the links between the two UIs at the addresses where they are being served."""

import re

import optuna

from .folder import StudyFolder
from .records import Tag
from .runs import Study, find_study
from .tracking import HOST, open_client, session
from .trials import open_storage

_DASHBOARD_ADDRESS = re.compile(rf"http://{re.escape(HOST)}:\d+(?=/dashboard/)")
_MLFLOW_LINK = re.compile(r"\[MLflow run\]\(\S*\)\n*")


def relink(
    folder: StudyFolder, tracking_uri: str | None, storage: str | None, mlflow: str, dashboard: str
) -> None:
    """The links are in each side's notes, whose other text is the user's and stays."""
    name = folder.read_manifest().name
    with session(tracking_uri), open_storage(folder, storage) as opened:
        runs = find_study(open_client(folder, tracking_uri), name)
        if runs is None or name not in optuna.get_all_study_names(opened):
            return
        for run in (runs.parent, *runs.children):
            note = run.tags.get(Tag.NOTE, "")
            if (new := _DASHBOARD_ADDRESS.sub(dashboard, note)) != note:
                runs.client.set_tag(run.id, Tag.NOTE, new)
        _note_runs(opened, name, runs, mlflow)


def _note_runs(storage: optuna.storages.RDBStorage, name: str, runs: Study, mlflow: str) -> None:
    from optuna_dashboard import get_note, save_note

    study = optuna.load_study(
        study_name=name, storage=storage, sampler=optuna.samplers.RandomSampler()
    )
    study_id = storage.get_study_id_from_name(name)
    noted = str(storage.get_study_system_attrs(study_id))
    for run in (runs.parent, *(each for each in runs.children if each.kind == "trial")):
        if (link := f"[MLflow run]({runs.link(run, mlflow)})") not in noted:
            place: optuna.Study | optuna.Trial = study
            if run is not runs.parent:
                number = int(run.tags[Tag.TRIAL])
                place = optuna.Trial(
                    study, storage.get_trial_id_from_study_id_trial_number(study_id, number)
                )
            save_note(place, f"{link}\n\n{_MLFLOW_LINK.sub('', get_note(place))}")
