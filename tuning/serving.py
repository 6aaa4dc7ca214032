"""Predicting with a saved model: the command, and the loader that MLflow calls."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..boosting import Ensemble
from ..data import Dataset, InputError
from ..data.files import write_csv

if TYPE_CHECKING:
    import pandas as pd


def prediction_columns(ensemble: Ensemble, dataset: Dataset) -> dict[str, Any]:
    """`id`, then `prediction`, then a probability for each class; or a pair for each task."""
    target, outputs = ensemble.description.target, ensemble.outputs(dataset)
    predicted = target.predictions(outputs).reshape(len(outputs), -1)
    names = ["prediction"] if predicted.shape[1] == 1 else [f"prediction_{n}" for n in target.names]
    columns = {"id": dataset.item_ids, **dict(zip(names, predicted.T, strict=True))}
    if target.task != "regression":
        columns |= {f"probability_{n}": p for n, p in zip(target.names, outputs.T, strict=True)}
    return columns


def predict(
    model: str | os.PathLike[str],
    data: Any,
    to: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    **reading: Any,
) -> "pd.DataFrame":
    """A saved model's predictions for every item of `data`, also written to the CSV file `to`.

    The frame's `attrs["notes"]` says what reading the data changed or left out.
    """
    import pandas as pd

    if to is not None:
        _check_destination(Path(to))
    ensemble = Ensemble.load(model, device=device)
    dataset = ensemble.read(data, **reading)
    columns = prediction_columns(ensemble, dataset)
    if to is not None:
        try:
            write_csv(columns, Path(to))
        except OSError as error:
            raise InputError(f"{to} cannot be written: {error}") from None
    frame = pd.DataFrame(columns)
    frame.attrs["notes"] = [*dataset.notes, *ensemble.description.encoding.unseen(dataset.features)]
    return frame


def _check_destination(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: it is a folder, or its folder does not exist.")
    if path.exists():
        with path.open("rb") as file:
            start = file.read(16)
        if start and not start.startswith(b'"id","prediction'):
            raise InputError(f"{path} exists and does not hold predictions. Choose another --to.")


class _PyfuncModel:
    def __init__(self, folder: str) -> None:
        self.ensemble = Ensemble.load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(prediction_columns(self.ensemble, self.ensemble.read(model_input)))


def _load_pyfunc(folder: str) -> _PyfuncModel:
    """MLflow's entry point. Saved models name this module, so it must stay where it is."""
    return _PyfuncModel(folder)
