"""The one schema of settings, shared by the search file, `--set`, Python, Optuna and MLflow."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Self, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from ..data import Dataset, InputError
from ..data.errors import suggestion, validated
from ..models.classes import import_learner, learner_name, own_settings
from .boosters import BOOSTERS, Booster, serving
from .boosters.alternating import USUAL_SEQUENCE
from .learners import LEARNERS, kind_of

_KINDS = tuple(dict.fromkeys(LEARNERS.values()))
# The learners' settings as they are asked for: those that follow the data may be left open.
_OPEN: dict[str, Any] = {
    name: (Annotated[cast(Any, field.annotation) | None, Field(), *field.metadata], None)
    for kind in _KINDS
    for name, field in kind.Settings.model_fields.items()
    if field.is_required()
}
_LearnerSettings: Any = create_model("Asked", __base__=tuple(k.Settings for k in _KINDS), **_OPEN)


class _EnsembleSettings(BaseModel):
    architecture: Annotated[str, BeforeValidator(learner_name)] = "cheb"
    booster: str | None = None
    rounds: int = Field(default=5, ge=1, le=10_000)
    shrinkage: float | None = Field(default=None, gt=0, le=1)
    self_training: float = Field(default=0.0, ge=0, le=100)
    sequence: str = USUAL_SEQUENCE


class Settings(_LearnerSettings, _EnsembleSettings):  # type: ignore[misc]
    """What is asked for: the ensemble's settings and those of every kind of learner, in one set.

    A setting left at None, or given as "auto", follows the data: see `for_dataset`. Further names
    are allowed only where a user's learner takes them. `docs/settings.md` describes them all.
    """

    model_config = ConfigDict(extra="allow", frozen=True, allow_inf_nan=False)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Checked settings, or an `InputError` that says what is wrong with one of them."""
        return validated(cls, {name: value for name, value in values.items() if value != "auto"})

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if ":" not in self.architecture and self.architecture not in LEARNERS:
            raise InputError(
                f"There is no architecture '{self.architecture}'. "
                f"{suggestion(self.architecture, LEARNERS)} Name your own as module:Class."
            )
        for name in BOOSTERS["alternating"].architectures(vars(self)):
            if name != self.architecture and name not in LEARNERS:
                choices = suggestion(name, [*LEARNERS, "architecture"])
                raise InputError(f"sequence joins learners with +, and '{name}' is none. {choices}")
        if (booster := self.booster) is not None and booster not in BOOSTERS:
            raise InputError(f"There is no booster '{booster}'. {suggestion(booster, BOOSTERS)}")
        own = learner_settings(self.architecture)
        known = {*type(self).model_fields, *own}
        for name in self.model_extra or {}:
            if name not in known:
                raise InputError(f"There is no setting '{name}'. {suggestion(name, known)}")
        for name, default in own.items():
            if default is inspect.Parameter.empty and name not in self.model_dump():
                raise InputError(f"The learner {self.architecture} needs a value for '{name}'.")
        return self

    def __eq__(self, other: object) -> bool:
        """Settings that leave nothing open equal the resolved settings with the same values."""
        return isinstance(other, Settings) and self.model_dump() == other.model_dump()

    @property
    def architectures(self) -> tuple[str, ...]:
        """Those that the rounds may have."""
        return BOOSTERS.get(self.booster or "", Booster).architectures(vars(self))

    def but(self, **changes: Any) -> Self:
        return self.of({**self.model_dump(), **changes})

    def in_effect(self) -> dict[str, Any]:
        """The settings that make a difference: no `cheb_order` for a GCN, for example."""
        values = self.model_dump(exclude=None if self.last_width else {"last_width"})
        return {name: value for name, value in values.items() if applies(name, values)}

    def for_dataset(self, dataset: Dataset) -> "ResolvedSettings":
        """These settings with nothing left open. Refuses those that the data cannot take."""
        values, task = self.model_dump(exclude_none=True), dataset.labels.task
        usual = "samme-r" if task == "classification" else "gradient"
        if (booster := values.setdefault("booster", usual)) not in serving(task):
            others = ", ".join(serving(task))
            raise InputError(f"The booster {booster} needs class labels. For {task}, use {others}.")
        values.setdefault("shrinkage", BOOSTERS[booster].usual_shrinkage)
        if self.self_training and not dataset.classifies_one_graph:
            raise InputError("self_training needs node classification on a single graph.")
        for kind in map(kind_of, self.architectures):
            if kind.needs_one_graph and not dataset.labels_one_graph:
                raise InputError(f"{kind.name} needs a task on the nodes of a single graph.")
        for kind in _KINDS:
            values = kind.resolve(values, dataset)
        return ResolvedSettings.of(values)


class ResolvedSettings(Settings):
    """What an ensemble is fitted with, as `Settings.for_dataset` gives it."""

    booster: str
    shrinkage: float = Field(gt=0, le=1)
    # These follow the data when asked for, and are off in stored settings that lack them.
    edge_direction: bool = False
    edge_weights: bool = False
    edge_statistics: bool = False
    fan_out: int = 0

    def model_post_init(self, _: Any) -> None:
        kind_of(self.architecture).Settings.model_validate(self.model_dump())

    def require_room(self, dataset: Dataset) -> None:
        """Refuse these settings if they need more memory than this machine has."""
        for each in self.architectures:
            kind_of(each).require_room(self.model_dump() | {"architecture": each}, dataset)


def learner_settings(architecture: str) -> dict[str, Any]:
    """What a user's learner takes beyond its two sizes. Nothing for a built-in one."""
    return own_settings(import_learner(architecture)) if ":" in architecture else {}


def applies(name: str, values: Mapping[str, Any]) -> bool:
    """Whether a setting has any effect, given the architecture and booster among `values`."""
    chosen, booster = str(values["architecture"]), BOOSTERS.get(values.get("booster", ""), Booster)
    used = booster.architectures(values)
    if name == "shrinkage":
        return booster.shrinks
    if name == "sequence":
        return booster.out_of_fold
    if name == "self_training":
        return not (booster.out_of_fold or all(kind_of(each).out_of_fold for each in used))
    if name in _EnsembleSettings.model_fields or name in learner_settings(chosen):
        return True
    return any(kind_of(each).takes(name, each) for each in used)
