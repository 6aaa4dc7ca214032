"""Predicting with a saved model: the command, and the loader that MLflow calls."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ..boosting import Ensemble
from ..data import Dataset, InputError
from ..data.files import replacing, write_csv
from ..data.loading import Source
from ..data.options import Reading

if TYPE_CHECKING:
    import pandas as pd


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
        The columns `id`, `prediction` and a `probability_` for each class, or a pair for each
        task. Rows that cannot be read are blank, and a last column then gives each one's `reason`.
        `attrs["notes"]` says what reading changed or left out.

    Raises:
        InputError: The model or the data cannot be read, or `to` holds something else.

    Warns:
        DataWarning: Some of the data could not be read, or is unlike the training data.

    Example:
        >>> predict("runs/demo", "demo", to="predictions.csv")  # doctest: +SKIP
    """
    if to is not None:
        _check_destination(Path(to))
    ensemble = Ensemble.load(model, device=device)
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
    target, outputs, rows = ensemble.description.target, ensemble.outputs(dataset), dataset.rows
    outputs = rows.spread(outputs) if rows else outputs
    predicted = target.predictions(outputs).reshape(len(outputs), -1)
    names = ["prediction"] if predicted.shape[1] == 1 else [f"prediction_{n}" for n in target.names]
    columns = {"id": rows.ids if rows else dataset.item_ids}
    columns |= zip(names, predicted.T, strict=True)
    if target.task != "regression":
        columns |= {f"probability_{n}": p for n, p in zip(target.names, outputs.T, strict=True)}
    return columns | ({"reason": rows.reasons} if rows and rows.unreadable.any() else {})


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


def _check_destination(path: Path) -> None:
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise InputError(f"{path} cannot be written: it is a folder, or its folder does not exist.")
    if path.suffix.lower() in (".xlsx", ".xls", ".json", ".gz", ".zip"):
        raise InputError(f"{path} cannot be written: predictions are written as .csv or .parquet.")
    if path.exists() and path.stat().st_size and not _holds_predictions(path):
        raise InputError(f"{path} exists and does not hold predictions. Choose another --to.")


def _holds_predictions(path: Path) -> bool:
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
    ours = all(name.startswith(("prediction", "probability_", "reason")) for name in rest)
    return first == "id" and len(rest) > 0 and ours


class _PyfuncModel:
    def __init__(self, folder: str) -> None:
        self.ensemble = Ensemble.load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> "pd.DataFrame":
        return _frame(_columns(self.ensemble, self.ensemble.read(model_input)))


def _load_pyfunc(folder: str) -> _PyfuncModel:
    """MLflow's entry point. Saved models name this module, so it must stay where it is."""
    return _PyfuncModel(folder)
