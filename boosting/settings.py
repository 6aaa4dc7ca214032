"""The one schema of settings, shared by the search file, `--set`, Python, Optuna and MLflow."""

import inspect
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from ..data import Dataset, InputError
from ..data.encoding import Scaling
from ..data.errors import suggestion, validated
from ..models import ARCHITECTURES
from ..models.blueprint import Head, LambdaMax, Norm, Readout
from ..models.custom import import_learner, own_settings
from .boosters import BOOSTERS, check_booster

_MOST_WIDTH = 16_384
_THESIS_WIDTH = 128
# What only our own network has. A user's learner gets these only if its constructor asks.
_NETWORK_SETTINGS = {
    "width", "layers", "dropout", "input_dropout", "norm", "residual", "embed", "head",
    "last_width",
}  # fmt: skip
# Stored runs are found by a hash of their settings, which has these only where they are used.
_HASHED_IF_SET = ("last_width", "teleport", "pagerank_steps", "self_training")


class Settings(BaseModel):
    """A setting left at None, or given as "auto", follows the data: see `for_dataset`.

    Further names are allowed only where a user's learner takes them.
    """

    model_config = ConfigDict(extra="allow", frozen=True, allow_inf_nan=False)

    architecture: str = "cheb"
    booster: str | None = None
    rounds: int = Field(default=5, ge=1, le=10_000)
    shrinkage: float | None = Field(default=None, gt=0, le=1)
    self_training: float = Field(default=0.0, ge=0, le=100)

    width: int | Literal["thesis"] = 64
    last_width: int | None = Field(default=None, ge=1, le=_MOST_WIDTH)
    layers: int | None = Field(default=None, ge=1, le=128)
    cheb_order: int = Field(default=3, ge=1, le=64)
    lambda_max: LambdaMax = 2
    heads: int = Field(default=4, ge=1, le=64)
    teleport: float = Field(default=0.1, ge=0, le=1)
    pagerank_steps: int = Field(default=8, ge=1, le=128)
    norm: Norm | None = None
    residual: bool | None = None
    embed: bool | None = None
    head: Head | None = None
    readout: Readout = "mean"

    feature_scaling: Scaling | None = None
    label_inputs: bool | None = None
    dropout: float | None = Field(default=None, ge=0, lt=1)
    input_dropout: float = Field(default=0.0, ge=0, lt=1)
    edge_dropout: float = Field(default=0.0, ge=0, le=1)

    learning_rate: float | None = Field(default=None, gt=0)
    weight_decay: float | None = Field(default=None, ge=0)
    schedule: Literal["constant", "plateau", "cosine"] = "constant"
    epochs: int | None = Field(default=None, ge=1)
    patience: int = Field(default=25, ge=0)
    stop_on: Literal["loss", "metric"] = "loss"
    batch_size: int = Field(default=128, ge=1)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Settings":
        """Checked settings, or an `InputError` that says what is wrong with one of them."""
        return validated(cls, {name: value for name, value in values.items() if value != "auto"})

    @field_validator("architecture")
    @classmethod
    def _known_architecture(cls, name: str) -> str:
        if ":" not in name and name not in ARCHITECTURES:
            raise InputError(
                f"There is no architecture '{name}'. {suggestion(name, ARCHITECTURES)} "
                "Name your own as module:Class."
            )
        return name

    @field_validator("booster")
    @classmethod
    def _known_booster(cls, name: str | None) -> str | None:
        if name is not None and name not in BOOSTERS:
            raise InputError(f"There is no booster '{name}'. {suggestion(name, BOOSTERS)}")
        return name

    @field_validator("width", "head")
    @classmethod
    def _possible_width(cls, width: Any, about: ValidationInfo) -> Any:
        if isinstance(width, int) and not 1 <= width <= _MOST_WIDTH:
            raise InputError(
                f"{about.field_name} cannot be {width:,}: it should be from 1 to {_MOST_WIDTH:,}."
            )
        return width

    @model_validator(mode="after")
    def _extras_belong_to_the_learner(self) -> "Settings":
        own = learner_settings(self.architecture)
        known = {*type(self).model_fields, *own}
        for name in self.model_extra or {}:
            if name not in known:
                raise InputError(f"There is no setting '{name}'. {suggestion(name, known)}")
        for name, default in own.items():
            if default is inspect.Parameter.empty and name not in self.model_dump():
                raise InputError(f"The learner {self.architecture} needs a value for '{name}'.")
        return self

    def but(self, **changes: Any) -> "Settings":
        return Settings.of({**self.model_dump(), **changes})

    def identity(self) -> dict[str, Any]:
        """What a stored run of these settings is recognised by."""
        fields = type(self).model_fields
        unused = {name for name in _HASHED_IF_SET if getattr(self, name) == fields[name].default}
        return self.model_dump(exclude=unused)

    def in_effect(self) -> dict[str, Any]:
        """The settings that make a difference: no `cheb_order` for a GCN, for example."""
        values = self.model_dump(exclude=None if self.last_width else {"last_width"})
        return {name: value for name, value in values.items() if applies(name, values)}

    def for_dataset(self, dataset: Dataset) -> "Settings":
        """These settings with nothing left open. Refuses those that the data cannot take."""
        given = self.model_dump(exclude_none=True)
        values = {**_defaults(dataset), **given}
        check_booster(values["booster"], dataset.labels.task)
        values.setdefault("shrinkage", BOOSTERS[values["booster"]].usual_shrinkage)
        if self.width == "thesis":
            sizes = dataset.features.width, len(dataset.output_names)
            values["width"] = min(_THESIS_WIDTH, 2 * max(sizes))
        for name in ("label_inputs", "self_training"):
            if values[name] and not dataset.classifies_one_graph:
                raise InputError(f"{name} needs node classification on a single graph.")
        if self.readout == "flatten" and dataset.level == "graph":
            _check_flatten(values, dataset)
        return Settings.of(values)


def learner_settings(architecture: str) -> dict[str, Any]:
    """What a user's learner takes beyond its two sizes. Nothing for a built-in one."""
    return own_settings(import_learner(architecture)) if ":" in architecture else {}


def applies(name: str, values: Mapping[str, Any]) -> bool:
    """Whether a setting has any effect, given the architecture and booster among `values`."""
    architecture, booster = str(values["architecture"]), values.get("booster", "")
    if name == "shrinkage":
        return booster not in BOOSTERS or BOOSTERS[booster].shrinks
    if name in learner_settings(architecture):
        return True
    if name not in Settings.model_fields:
        return False
    if any(name in each.settings for each in ARCHITECTURES.values()):
        return architecture in ARCHITECTURES and name in ARCHITECTURES[architecture].settings
    return architecture in ARCHITECTURES or booster == "mixed" or name not in _NETWORK_SETTINGS


def _check_flatten(values: Mapping[str, Any], dataset: Dataset) -> None:
    if values["head"] == "none" or values["architecture"] not in ARCHITECTURES:
        raise InputError("readout flatten needs a built-in architecture and a head.")
    dataset.edges.require_size(int(dataset.edges.sizes[0]))


def _defaults(dataset: Dataset) -> dict[str, Any]:
    many, words = dataset.mini_batched, dataset.features.bag_of_words
    featureless = dataset.features.count == 0
    return {
        "booster": "samme-r" if dataset.labels.task == "classification" else "gradient",
        "layers": 3 if many else 2,
        "norm": "batch" if many else "none",
        "residual": many,
        "embed": many,
        "head": "mlp" if many else "none",
        "feature_scaling": "row-norm" if words else "standard",
        "label_inputs": featureless and dataset.classifies_one_graph,
        "dropout": 0.5 if words else 0.0 if many else 0.2,
        "learning_rate": 0.003 if many else 0.01,
        "weight_decay": 5e-4 if words else 0.0,
        "epochs": 100 if many else 200,
    }
