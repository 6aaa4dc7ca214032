"""Puts a study's saved model in place, as an MLflow model too."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..boosting import Settings
from ..boosting.saving import read_description
from ..data import Dataset, InputError
from . import serving
from .launch import Launch


def holds_model(launch: Launch, settings: Settings, dataset: Dataset) -> bool:
    try:
        saved = read_description(launch.folder.model)
    except InputError:
        return False
    return saved.data == dataset.fingerprint and Settings.of(saved.settings) == settings


def publish_model(launch: Launch, files: Mapping[str, bytes]) -> None:
    """Log the model first, so that the folder's having it means that both are done."""
    from mlflow.models import Model
    from mlflow.pyfunc import add_to_model

    folder = launch.folder
    with tempfile.TemporaryDirectory(dir=folder.path, prefix=".model-") as scratch:
        new = Path(scratch) / "model"
        new.mkdir()
        # MLflow hands the loader the model's own folder, so nothing is copied or pickled.
        add_to_model(Model(), loader_module=serving.__name__).save(str(new / "MLmodel"))
        for name, content in files.items():
            (new / name).write_bytes(content)
        launch.tracker.attach({f"model/{file.name}": file.read_bytes() for file in new.iterdir()})
        if folder.model.exists():
            folder.model.rename(Path(scratch) / "earlier")
        shutil.move(new, folder.model)
