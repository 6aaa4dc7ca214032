"""How a source is to be read. Every option is also a flag and a key of the search file."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from .labels import Task


def _as_names(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _as_recipe(value: Any) -> Any:
    return "/".join(map(str, value)) if isinstance(value, list | tuple) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]


class DataOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    split: Annotated[str | None, BeforeValidator(_as_recipe)] = None
    split_seed: int = Field(default=0, ge=0)
    metric: str | None = None
    task: Task | None = None
    images: Literal["superpixels", "lattice"] = "superpixels"

    label: Names = ()
    id: str | None = None
    source: str | None = None
    target: str | None = None
    smiles: str | None = None
    ignore: Names = ()
    numeric: Names = ()
    categorical: Names = ()
    decimal: Literal[".", ","] | None = None

    # Set when a model reads data to predict: labels and splits are then not read at all, and a
    # table's features are exactly `numeric` and `categorical`.
    predicting: bool = False
