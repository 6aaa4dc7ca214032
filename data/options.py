"""How a source is to be read. Every option is also a flag and a key of the search file."""

import os
from collections.abc import Sequence
from typing import Annotated, Any, Final, Literal, TypedDict

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from .labels import Task

RULES: Final = 2


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, bool | os.PathLike) else value


def _as_names(value: Any) -> Any:
    return tuple(map(_as_text, value if isinstance(value, list | tuple) else [value]))


def _as_recipe(value: Any) -> Any:
    return "/".join(map(str, value)) if isinstance(value, list | tuple) else value


Text = Annotated[str | None, BeforeValidator(_as_text)]
Kind = Literal["number", "category", "date", "indices"]
DateOrder = Literal["day-first", "month-first"]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]


def _option(default: Any, description: str, placeholder: str | None = None, **checks: Any) -> Any:
    extra = {"placeholder": placeholder} if placeholder else None
    return Field(default, description=description, json_schema_extra=extra, **checks)  # type: ignore[arg-type]


class Column(BaseModel):
    """How a feature column was read in training, and so is read to predict."""

    model_config = ConfigDict(frozen=True)

    name: str
    kind: Kind
    of_edges: bool = False
    named: bool = False  # by the user, who so vouches for it, and lets text in numbers be a gap
    decimal: Literal[".", ","] | None = None  # None where a model's format did not store it
    fractions: bool = False  # whether any number had a fraction
    grouped: bool = False  # whether any had a thousands separator
    date_order: DateOrder | None = None
    width: int = 1


class DataOptions(BaseModel):
    """Each field with a description is an option for users. The rest are stored with models."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    split: Annotated[str | None, BeforeValidator(_as_recipe)] = _option(
        None,
        "60/20/20, 20-per-class, scaffold, time:COLUMN, an own split's number, all, or a column",
    )
    split_seed: int = _option(0, "the seed of a random split", "N", ge=0)
    metric: str | None = _option(
        None, "accuracy, balanced-accuracy, roc-auc, average-precision, f1, macro-f1, mae or rmse"
    )
    task: Task | None = _option(None, "what the labels are, if they leave it open")
    images: Literal["superpixels", "lattice"] = _option("superpixels", "how images become graphs")

    label: Names = _option((), "what to predict", "COLUMN")
    positive: Text = _option(None, "which of two classes is looked for", "CLASS")
    unlabelled: Names = _option((), "labels that mean unknown, such as -1", "VALUE")
    group: str | None = _option(None, "items that must share a part of the split", "COLUMN")
    ignore: Names = _option((), "columns that are not features", "COLUMN")
    numeric: Names = _option((), "features to read as numbers", "COLUMN")
    categorical: Names = _option((), "features to read as categories", "COLUMN")
    nodes: Text = _option(None, "the node table, if the folder leaves it open", "FILE")
    edges: Text = _option(None, "the edge table", "FILE")
    id: str | None = _option(None, "the ids of nodes or molecules", "COLUMN")
    source: str | None = _option(None, "one end of each edge", "COLUMN")
    target: str | None = _option(None, "the other end", "COLUMN")
    directed: bool | None = _option(None, "use the edges' direction, whatever the data suggests")
    smiles: str | None = _option(None, "the molecules", "COLUMN")
    decimal: Literal[".", ","] | None = _option(
        None, "a point or a comma, if the file leaves it open", "MARK"
    )
    dates: DateOrder | None = _option(None, "what 01/02/2024 means, if the file leaves it open")

    columns: tuple[Column, ...] = ()  # the features, as they were found
    identifying: tuple[str, ...] = ()  # the titles of the other columns that name an item
    # The version of the rules for reading. A stored study or model keeps those it began with.
    rules: Literal[1, 2] = RULES
    # Set when a model reads data to predict: labels and splits are then not read at all, and a
    # table's features are exactly `columns`.
    predicting: bool = False
    level: Literal["node", "graph"] | None = None  # of the model that is predicting


# Where things are in the files. Data to predict may differ from the training data in these alone.
LAYOUT = ("nodes", "edges", "id", "source", "target", "smiles", "decimal", "dates")
# These say nothing about the next file. A model keeps each column's own form instead.
OF_ONE_FILE = ("nodes", "edges", "decimal", "dates")


class Reading(TypedDict, total=False):
    """The options of `DataOptions`, as keywords take them."""

    split: str | int | Sequence[float] | None
    split_seed: int
    metric: str | None
    task: Task | None
    images: Literal["superpixels", "lattice"]
    label: str | Sequence[str]
    positive: str | int | None
    unlabelled: str | float | Sequence[str | float]
    group: str | None
    ignore: str | Sequence[str]
    numeric: str | Sequence[str]
    categorical: str | Sequence[str]
    nodes: str | os.PathLike[str] | None
    edges: str | os.PathLike[str] | None
    id: str | None
    source: str | None
    target: str | None
    directed: bool | None
    smiles: str | None
    decimal: Literal[".", ","] | None
    dates: DateOrder | None
    rules: int  # given by a stored study, to read its data as it first did
