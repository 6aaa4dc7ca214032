"""How a source is to be read. Every option is also a flag and a key of the search file."""

from typing import Annotated, Any, Final, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from .labels import Task

RULES: Final = 2


def _as_names(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _as_recipe(value: Any) -> Any:
    return "/".join(map(str, value)) if isinstance(value, list | tuple) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]


def _option(default: Any, description: str, placeholder: str | None = None, **checks: Any) -> Any:
    extra = {"placeholder": placeholder} if placeholder else None
    return Field(default, description=description, json_schema_extra=extra, **checks)  # type: ignore[arg-type]


class DataOptions(BaseModel):
    """Each field with a description is an option for users. The rest are stored with models."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    split: Annotated[str | None, BeforeValidator(_as_recipe)] = _option(
        None, "60/20/20, 20-per-class, scaffold, an own split's number, or a column"
    )
    split_seed: int = _option(0, "the seed of a random split", "N", ge=0)
    metric: str | None = _option(
        None, "accuracy, balanced-accuracy, roc-auc, average-precision, mae or rmse"
    )
    task: Task | None = _option(None, "what the labels are, if they leave it open")
    images: Literal["superpixels", "lattice"] = _option("superpixels", "how images become graphs")

    label: Names = _option((), "what to predict", "COLUMN")
    ignore: Names = _option((), "columns that are not features", "COLUMN")
    numeric: Names = _option((), "features to read as numbers", "COLUMN")
    categorical: Names = _option((), "features to read as categories", "COLUMN")
    id: str | None = _option(None, "the ids of nodes or molecules", "COLUMN")
    source: str | None = _option(None, "one end of each edge", "COLUMN")
    target: str | None = _option(None, "the other end", "COLUMN")
    smiles: str | None = _option(None, "the molecules", "COLUMN")
    decimal: Literal[".", ","] | None = _option(
        None, "a point or a comma, if the file leaves it open", "MARK"
    )

    # The version of the rules for reading. A stored study or model keeps those it began with.
    rules: Literal[1, 2] = RULES
    # Set when a model reads data to predict: labels and splits are then not read at all, and a
    # table's features are exactly `numeric` and `categorical`.
    predicting: bool = False


# Where things are in the files. Data to predict may differ from the training data in these alone.
LAYOUT = ("id", "source", "target", "smiles", "decimal")
