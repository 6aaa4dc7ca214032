"""How a command runs, as opposed to what it trains. Each option is a flag and a key of the file."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, field_validator

from ..data import DataOptions, Dataset, InputError, load
from ..data.errors import suggestion, validated
from ..data.options import _option as option
from ..data.splits import ALL
from ..store.folder import StudyFolder
from .progress import Listener, Progress

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_DURATION = re.compile(r"(\d*\.?\d+)\s*([smhd]?)")

USUAL_SEEDS = 10

type Sampler = Literal["frugal", "tpe", "random", "qmc", "gp", "nsga2"]
type Pruner = Literal["median", "halving", "hyperband", "none"]
type Objective = Literal["score", "score-and-cost"]


class RunOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    seed: int = option(0, "the first seed", "N", ge=0, lt=2**32)
    tracking_uri: str | None = option(None, "an MLflow server for the runs", "URI")
    report: bool = option(True, "write no report.html")


class TrainOptions(RunOptions):
    seeds: int = option(1, "how many seeds to train", "N", ge=1, le=1000)
    folds: int | None = option(None, "cross-validate over K folds", "K", ge=2, le=100)
    device: str = option("auto", "cpu or cuda")
    report: bool = option(False, "also write report.html")


class RayOptions(RunOptions):
    address: str = option("local", "auto joins the running Ray cluster")
    cpus_per_trial: float = option(1, "cores, and so threads", "N", gt=0)
    gpus_per_trial: float | None = option(None, "(0.25 where there are GPUs)", "SHARE", ge=0, le=1)
    concurrency: int | None = option(None, "the most trials at once (all that fit)", "N", ge=1)

    @field_validator("address")
    @classmethod
    def _not_a_client(cls, address: str) -> str:
        if "://" in address:
            raise InputError(
                f"address cannot be {address}: gnnboost must run on a node of the cluster, not "
                "through Ray Client. Run it on the head with --address auto, as `ray submit` does."
            )
        return address


class ExperimentOptions(RayOptions):
    seeds: int = option(10, "seeds for each cell of the grid", "N", ge=1, le=1000)
    only: list[str] = option([], "narrow the grid", "NAME")
    data_folder: str | None = option(None, "look for datasets here before downloading", "FOLDER")
    sources: dict[str, str] = {}
    sweep: tuple[Annotated[float, Field(ge=0, le=1)], ...] = ()


class SearchOptions(RayOptions):
    trials: int | None = option(None, "trials in all, over every launch (30)", "N", ge=1)
    time: float | None = option(None, "for the whole search, over every launch", "10m", gt=0)
    sampler: Sampler = option("frugal", "what proposes trials", "NAME")
    pruner: Pruner = option("median", "what stops poor ones", "NAME")
    objective: Objective = option("score", "what is optimised", "NAME")
    start: list[dict[str, Any]] | None = None
    trial_seeds: int = option(1, "seeds that each trial averages", "N", ge=1, le=100)
    confirm_seeds: int = option(0, "more seeds for a would-be leader", "N", ge=0, le=100)
    folds: int | None = option(None, "cross-validate over K folds", "K", ge=2, le=100)
    blend: int = option(8, "the most trials in the saved model", "N", ge=1, le=100)
    refit: bool | None = option(None, "then learn from all labels (if gnnboost drew the split)")
    seeds: int | None = option(
        None, "final seeds (10, if time allows); 0 skips them", "N", ge=0, le=1000
    )
    control_trials: int = option(4, "trials to tune each control", "N", ge=1, le=8)
    storage: str | None = option(None, "a database for the Optuna study", "URI")

    @field_validator("time", mode="before")
    @classmethod
    def _in_seconds(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if _DURATION.sub("", value.lower()).strip():
            raise InputError(f"time cannot be {value!r}: write it as 90s, 10m, 2h or 1h30m.")
        return sum(float(n) * _SECONDS[unit] for n, unit in _DURATION.findall(value.lower()))


@dataclass(frozen=True)
class Request[Options: RunOptions]:
    """One flat set of names, sorted into the three kinds."""

    options: Options
    reading: dict[str, Any]
    settings: dict[str, Any]

    @classmethod
    def of(cls, kind: type[Options], values: Mapping[str, Any]) -> "Request[Options]":
        from ..boosting.settings import Settings, learner_settings  # torch, which flags need not
        from ..models.classes import learner_name

        given = {name: value for name, value in values.items() if value is not None}
        readable = [name for name, field in DataOptions.model_fields.items() if field.description]
        reading = {n: given.pop(n) for n in readable if n in given}
        options = {n: given.pop(n) for n in kind.model_fields if n in given}
        named = given.get("architecture", [])
        listed = isinstance(named, list | tuple)
        architectures = list(map(learner_name, named if listed else [named]))
        if architectures:
            given["architecture"] = architectures if listed else architectures[0]
        own = {name for each in architectures for name in learner_settings(str(each))}
        known = {*Settings.model_fields, *own, *kind.model_fields, *readable}
        for name in given:
            if name not in known:
                raise InputError(f"There is no setting '{name}'. {suggestion(name, known)}")
        return cls(validated(kind, options), reading, given)

    @property
    def all_splits(self) -> bool:
        if (asked := self.reading.get("split") == ALL) and getattr(self.options, "folds", None):
            raise InputError("--split all and --folds each make several splits. Give one of them.")
        return bool(asked)

    def load(self, data: object, out: str | os.PathLike[str], listener: Listener) -> Dataset:
        """Read data by the rules of the study in `out`, and say what was changed or left out."""
        dataset = load(data, **self.reading, rules=StudyFolder(out).reading_rules())
        for note in dataset.notes:
            listener(Progress("data", note=f"{dataset.name}: {note}"))
        return dataset


def keywords(kind: type[RunOptions], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """From a command's `locals()`, the options that have a value, and its further `settings`."""
    named = {name: arguments[name] for name in kind.model_fields if arguments[name] is not None}
    return {**named, **arguments["settings"]}


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is set twice", key.start_mark
                )
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 5e-4 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d*\.?\d+[eE][-+]?\d+$"), list("-+0123456789.")
)


def parse_yaml(text: str | bytes, place: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{place}{line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{place} is not UTF-8 text.") from None


def read_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        content = parse_yaml(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold lines of the form 'name: value'.")
    return {setting_name(str(name)): value for name, value in (content or {}).items()}


def setting_name(typed: str) -> str:
    """A name as typed, with hyphens taken for underscores."""
    return typed.strip().replace("-", "_")
