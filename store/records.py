"""The format of what is logged to MLflow."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..data import Dataset, InputError, Split
from ..data.arrays import Array, digest
from ..data.files import write_csv
from ..data.metrics import Metric, metric_for

RECORD_FORMAT = 1
TEST_WITHOUT_EDGES = "test_edges_removed_"  # a metric's name, before the share removed
IMPORTANCE = "importance_"  # a metric of the parent run, before a setting's name
PREDICTIONS, PREVIEW, PRINTED = "predictions.parquet", "predictions-preview.csv", "printed.txt"
_PREVIEWED = 500
VALIDATION, TEST = "validation", "test"


class Tag:
    FORMAT = "gnnboost.format"
    STUDY = "gnnboost.study"
    KIND = "gnnboost.kind"  # search, train or experiment; or trial, control-trial or final
    KEY = "gnnboost.key"  # identifies a run's work, so that it is not done twice
    DATASET = "gnnboost.dataset"
    DATA = "gnnboost.data_fingerprint"
    SPLIT = "gnnboost.split_fingerprint"
    FAMILY = "gnnboost.family"  # in an experiment, the architecture
    ROLE = "gnnboost.role"
    LEARNER = "gnnboost.learner"  # its kind, such as "trees". Without the tag, "network"
    POSITIVE = "gnnboost.positive"  # "first" where the metric looks for the first of two classes
    SWEEP = "gnnboost.sweep"  # the shares of the edges removed in further tests
    RELIANCE = "gnnboost.reliance"  # as JSON, the columns that the saved model relies on most
    CURRENT = "gnnboost.current"  # "true" for the final runs that the folder describes
    BEST = "gnnboost.best"  # "true" for the best trial
    WEIGHT = "gnnboost.blend_weight"  # a trial's, in the saved model
    OUTCOME = "gnnboost.outcome"
    REASON = "gnnboost.reason"
    TRIAL = "optuna.trial"
    NOTE = "mlflow.note.content"
    NAME = "mlflow.runName"
    PARENT = "mlflow.parentRunId"


def split_fingerprint(dataset: Dataset) -> str:
    """Of its one split, or of all its folds."""
    each = [split.fingerprint for split in dataset.splits]
    return each[0] if len(each) == 1 else digest(*each)


def items_artifact(data_fingerprint: str) -> str:
    return f"data/{data_fingerprint}.parquet"


@dataclass(frozen=True, eq=False)
class Fit:
    """One fitted ensemble's outputs, for its split's validation items and then its test items."""

    seed: int
    fold: int
    split: Split
    outputs: Array

    def validation_score(self, dataset: Dataset) -> float:
        items = self.split.validation
        return dataset.scorer(dataset.labels.values[items], self.outputs[: len(items)])

    def test_score(self, dataset: Dataset) -> float:
        scorer, labels, split = dataset.scorer, dataset.labels.values, self.split
        validation, test = np.split(self.outputs, [len(split.validation)])
        return scorer(
            labels[split.test], test, scorer.thresholds(labels[split.validation], validation)
        )


def encode_predictions(dataset: Dataset, fits: Sequence[Fit]) -> bytes:
    parts = [(fit.split.validation, fit.split.test) for fit in fits]
    sizes = [len(validation) + len(test) for validation, test in parts]
    tested = np.concatenate([np.repeat([0, 1], list(map(len, pair))) for pair in parts])
    outputs = np.concatenate([fit.outputs for fit in fits])
    regression = dataset.labels.task == "regression"  # whose targets may need float64
    outputs = outputs.astype(dataset.labels.values.dtype if regression else np.float32)
    columns = {
        "seed": np.repeat([fit.seed for fit in fits], sizes),
        "fold": np.repeat([fit.fold for fit in fits], sizes),
        "part": pa.DictionaryArray.from_arrays(tested.astype(np.int8), [VALIDATION, TEST]),
        "item": np.concatenate([part for pair in parts for part in pair]),
    }
    if dataset.labels.task == "classification":
        columns["predicted"] = outputs.argmax(axis=1)
    columns |= {f"output_{index}": column for index, column in enumerate(outputs.T)}
    header = {"fingerprint": dataset.fingerprint, "label_names": dataset.labels.names}
    return _encode(columns, header)


def encode_preview(dataset: Dataset, fit: Fit, part: str) -> bytes:
    """The first items of one part, by the user's own names, for MLflow's table viewer."""
    first = len(fit.split.validation) * (part == TEST)
    items, labels = fit.split.parts[part][:_PREVIEWED], dataset.labels
    outputs, truth = fit.outputs[first : first + len(items)], labels.values[items]
    columns: dict[str, Any] = {"id": dataset.item_ids[items], "part": [part] * len(items)}
    if labels.task == "classification":
        names = np.array(list(map(str, labels.names)), object)
        columns |= {"label": names[truth], "prediction": names[outputs.argmax(axis=1)]}
    else:
        columns |= {f"label_{n}": each for n, each in zip(labels.names, truth.T, strict=True)}
    kind = "prediction" if labels.task == "regression" else "probability"
    columns |= {f"{kind}_{n}": each for n, each in zip(labels.names, outputs.T, strict=False)}
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(columns, path := Path(scratch) / PREVIEW)
        return path.read_bytes()


def prediction_files(dataset: Dataset, fits: Sequence[Fit], part: str) -> dict[str, bytes]:
    preview = encode_preview(dataset, fits[0], part)
    return {PREDICTIONS: encode_predictions(dataset, fits), PREVIEW: preview}


def read_predictions(content: bytes, *, outputs: bool = True) -> dict[str, Array]:
    """The columns of a predictions file; `outputs` joins its probabilities or numbers."""
    file, _ = _open(content)
    names = [name for name in file.schema_arrow.names if name.startswith("output_")]
    others = [name for name in file.schema_arrow.names if name not in names]
    table = file.read(others + names * outputs, use_threads=False)
    columns = {name: table[name].to_numpy() for name in others if name != "part"}
    part = table["part"].combine_chunks()
    columns["tested"] = (np.asarray(part.dictionary) == TEST)[part.indices.to_numpy()]
    if outputs:
        columns["outputs"] = np.column_stack([table[name].to_numpy() for name in names])
    return columns


@dataclass(frozen=True, eq=False)
class Items:
    """What the analysis knows about a dataset. `sizes` is a node's degree, or a graph's nodes."""

    summary: dict[str, Any]
    ids: Array
    labels: Array
    sizes: Array

    @property
    def scorer(self) -> Metric:
        summary = self.summary
        return metric_for(summary["metric"], summary["label_names"], summary.get("positive"))


def encode_items(dataset: Dataset) -> bytes:
    labels, edges = dataset.labels.values, dataset.edges
    columns = {
        "id": pa.array(dataset.item_ids, pa.string()),
        "size": edges.degrees if dataset.level == "node" else edges.sizes,
        **{f"label_{i}": column for i, column in enumerate(labels.reshape(len(labels), -1).T)},
    }
    return _encode(columns, dataset.summary())


def read_items(content: bytes) -> Items:
    file, summary = _open(content)
    table = file.read()
    labels = np.column_stack([table[name].to_numpy() for name in table.column_names[2:]])
    if summary["task"] == "classification":
        labels = labels[:, 0]
    return Items(summary, table["id"].to_numpy(), labels, table["size"].to_numpy())


def _encode(columns: dict[str, Any], header: dict[str, Any]) -> bytes:
    metadata = {"gnnboost": json.dumps({"format": RECORD_FORMAT, **header})}
    repetitive = [name for name in ("seed", "fold", "part", "predicted") if name in columns]
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns, metadata=metadata), sink, use_dictionary=repetitive)
    return bytes(sink.getvalue())


def _open(content: bytes) -> tuple[Any, dict[str, Any]]:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
    except pa.ArrowInvalid as error:
        raise InputError(f"A logged table is damaged: {error}") from None
    header = json.loads(file.schema_arrow.metadata[b"gnnboost"])
    if header["format"] > RECORD_FORMAT:
        raise InputError("These runs were logged by a later gnnboost. Upgrade to read them.")
    return file, header
