"""Predicting with a saved model: the command, and the loader that MLflow calls."""

import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ..boosting import Ensemble
from ..boosting.saving import Saved
from ..boosting.target import Target
from ..data import Dataset, InputError
from ..data.arrays import Array
from ..data.files import replacing, write_csv
from ..data.loading import Source
from ..data.options import Reading
from .payloads import example, is_payload, read_payload

if TYPE_CHECKING:
    import pandas as pd

_OWN = "own_"  # before the title of a user's column that one of ours has too
_SERVERS = ("mlflow.pyfunc.scoring_server.app", "mlserver")
_OURS = ("prediction", "probability_", "lower", "upper", "reason", _OWN)


def predict(
    model: str | os.PathLike[str],
    data: Source,
    to: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    **layout: Unpack[Reading],
) -> "pd.DataFrame":
    """A saved model's predictions, with a row for each row of a table, or each item of other data.

    Args:
        model: A saved model's folder, or the output folder of a `search` or `train`.
        data: Anything that `load` reads. It needs no labels, and is read as the training data was.
        to: A file to write them to as well: Parquet if its name ends in `.parquet`, else CSV.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        **layout: Where things are, if not where training found them: `nodes`, `edges`, `id`,
            `source`, `target`, `smiles`, `decimal` and `dates`.

    Returns:
        The columns `id`, `prediction`, and a `probability_` for each class or the `lower` and
        `upper` ends of a 90% interval; with several tasks or targets, those for each. The table's
        other identifying columns follow. Rows that cannot be read are blank, and a last column
        then gives each one's `reason`. `attrs["notes"]` says what reading changed.

    Raises:
        InputError: The model or the data cannot be read, or `to` holds something else.

    Warns:
        DataWarning: Some of the data could not be read, or is unlike the training data.

    Example:
        >>> predict("runs/demo", "demo", to="predictions.csv")  # doctest: +SKIP
    """
    ensemble = Ensemble.load(model, device=device)
    if to is not None:
        _check_destination(Path(to), ensemble.description.reading.identifying)
    dataset = ensemble.read(data, **layout)
    columns = _columns(ensemble, dataset)
    if to is not None:
        try:
            _write(columns, Path(to))
        except OSError as error:
            raise InputError(f"{to} cannot be written: {error}") from None
    frame = _frame(columns)
    frame.attrs["notes"] = list(dict.fromkeys([*dataset.notes, *ensemble.doubts(dataset)]))
    return frame


def _columns(ensemble: Ensemble, dataset: Dataset) -> dict[str, Any]:
    outputs, rows = ensemble.outputs(dataset), dataset.rows
    if rows is None:
        return _answers(ensemble.description.target, dataset.item_ids, outputs)
    columns = _answers(ensemble.description.target, rows.ids, rows.spread(outputs))
    for title, cells in rows.names.items():
        columns[f"{_OWN}{title}" if title.lower() in {*columns, "reason"} else title] = cells
    return columns | ({"reason": rows.reasons} if rows.unreadable.any() else {})


def _answers(target: Target, ids: Array, outputs: Array) -> dict[str, Any]:
    predicted = target.predictions(outputs).reshape(len(outputs), -1)
    names = ["prediction"] if predicted.shape[1] == 1 else [f"prediction_{n}" for n in target.names]
    columns = {"id": ids}
    columns |= zip(names, predicted.T, strict=True)
    if target.task != "regression":
        columns |= {f"probability_{n}": p for n, p in zip(target.names, outputs.T, strict=True)}
    for title, sign in (("lower", -1), ("upper", 1)) if target.margins else ():
        bounds = (outputs + sign * np.array(target.margins)).T
        columns |= zip(
            (name.replace("prediction", title, 1) for name in names), bounds, strict=True
        )
    return columns


def _frame(columns: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _write(columns: dict[str, Any], path: Path) -> None:
    if not _is_parquet(path):
        write_csv(columns, path)
        return
    with replacing(path) as new:
        _frame(columns).to_parquet(new, index=False)


def _check_destination(path: Path, identifying: Collection[str]) -> None:
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise InputError(f"{path} cannot be written: it is a folder, or its folder does not exist.")
    if path.suffix.lower() in (".xlsx", ".xls", ".json", ".gz", ".zip"):
        raise InputError(f"{path} cannot be written: predictions are written as .csv or .parquet.")
    if path.exists() and path.stat().st_size and not _holds_predictions(path, identifying):
        raise InputError(f"{path} exists and does not hold predictions. Choose another --to.")


def _holds_predictions(path: Path, identifying: Collection[str]) -> bool:
    """Whether the file has our columns and no others, which a user might have added."""
    import pyarrow.csv
    import pyarrow.parquet

    try:
        schema = (
            pyarrow.parquet.read_schema(path)
            if _is_parquet(path)
            else pyarrow.csv.open_csv(path).schema
        )
    except ValueError:
        return False
    first, *rest = schema.names
    ours = all(name.startswith(_OURS) or name in identifying for name in rest)
    return first == "id" and any(name.startswith("prediction") for name in rest) and ours


def servable_files(model: Saved) -> dict[str, bytes]:
    """A saved model's files, and what MLflow needs beside them."""
    from ..store.packaging import mlflow_files

    description, target = model.description, model.description.target
    answer = _answers(target, np.array(["a"], object), np.zeros((1, len(target.names))))
    return model.files() | mlflow_files(
        example(description), {name: cells.tolist()[0] for name, cells in answer.items()}
    )


class _PyfuncModel:
    def __init__(self, folder: str) -> None:
        self.ensemble = Ensemble.load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> "pd.DataFrame":
        if any(server in sys.modules for server in _SERVERS):
            return self._answer_request(model_input)
        ensemble, given = self.ensemble, model_input
        dataset = read_payload(ensemble, given) if is_payload(given) else ensemble.read(given)
        return _frame(_columns(ensemble, dataset))

    def _answer_request(self, inputs: Any) -> "pd.DataFrame":
        """Only payloads, since a path or a name would have the server read or download a file."""
        from ..store.packaging import bad_request

        try:
            frame = _frame(_columns(self.ensemble, read_payload(self.ensemble, inputs)))
        except InputError as error:
            raise bad_request(str(error)) from None
        return frame.astype(object).where(frame.notna(), None)  # JSON has no NaN


def _load_pyfunc(folder: str) -> _PyfuncModel:
    """MLflow's entry point. Saved models name this module, so it must stay where it is."""
    return _PyfuncModel(folder)
