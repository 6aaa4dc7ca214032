"""The saved form of an ensemble: `model.json` and `weights.safetensors`. Neither can run code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from pydantic import BaseModel
from torch import Tensor

from ..data import DataOptions, Dataset, InputError
from ..data.dataset import Level
from ..data.edge_encoding import EdgeEncoding
from ..data.encoding import Encoding
from ..data.files import replacing
from ..data.known_labels import KnownLabels
from ..data.options import Column, Kind
from ..data.recognition import training_marks
from ..data.versioned import read_versioned
from .target import Target

MODEL_FORMAT = 3  # where a field or setting is absent, its default is what earlier formats meant
_DESCRIPTION, _WEIGHTS = "model.json", "weights.safetensors"


@dataclass(frozen=True)
class Round:
    architecture: str
    inputs: int
    vote_weight: float
    calibration: float  # the factor on the ensemble's scores when it ends with this round


class Member(BaseModel):
    weight: float
    description: "Description"


class Description(BaseModel):
    """Everything about a fitted ensemble but its weights.

    A blend has `members` in place of `rounds`, and is otherwise described as the first of them.
    """

    format: int = MODEL_FORMAT
    settings: dict[str, Any]
    seed: int
    data: str  # the fingerprints of what it was trained on
    split: str
    level: Level
    metric: str
    target: Target
    encoding: Encoding
    edge_encoding: EdgeEncoding | None = None
    known_labels: KnownLabels | None
    reading: DataOptions
    graph_size: int = 1  # the mean number of nodes in a training graph, for a graph task
    rounds: list[Round] = []
    members: list[Member] = []
    refitted: bool = False  # on the validation and test labels too, after it was scored
    training_marks: list[int] = []

    @classmethod
    def of(cls, dataset: Dataset, settings: dict[str, Any], seed: int) -> "Description":
        """What is learned about the data before the first round."""
        sizes = dataset.edges.sizes[dataset.split.train] if dataset.level == "graph" else [1]
        return cls(
            settings=settings,
            seed=seed,
            data=dataset.fingerprint,
            split=dataset.split.fingerprint,
            level=dataset.level,
            metric=dataset.metric,
            target=Target.of(dataset),
            encoding=Encoding.fit(dataset, settings["feature_scaling"]),
            edge_encoding=EdgeEncoding.fit(dataset, statistics=settings["edge_statistics"]),
            known_labels=KnownLabels.of(dataset) if settings["label_inputs"] else None,
            reading=dataset.options,
            graph_size=round(np.mean(sizes)),
            training_marks=training_marks(dataset),
        )


@dataclass(frozen=True, eq=False)
class Saved:
    """A model as it is stored. A tensor's name starts with the number of its round or member."""

    description: Description
    weights: dict[str, Tensor]

    @classmethod
    def blend(cls, parts: Sequence[tuple[float, "Saved"]]) -> "Saved":
        """The weighted mean of some models. That of one model is the model itself."""
        if len(parts) == 1:
            return parts[0][1]
        members = [Member(weight=weight, description=part.description) for weight, part in parts]
        own = {"rounds": [], "members": members, "known_labels": None}
        weights = numbered(dict(enumerate(part.weights for _, part in parts)))
        return cls(members[0].description.model_copy(update=own), weights)

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> "Saved":
        description = Description.model_validate_json(files[_DESCRIPTION])
        return cls(description, safetensors.torch.load(files[_WEIGHTS]))

    def files(self) -> dict[str, bytes]:
        described = self.description.model_dump_json().encode()
        return {_DESCRIPTION: described, _WEIGHTS: safetensors.torch.save(self.weights)}

    def part(self, number: int) -> dict[str, Tensor]:
        """The weights of one round or member."""
        return part_of(self.weights, number)


def part_of(weights: Mapping[str, Tensor], number: int) -> dict[str, Tensor]:
    """One of the parts that `numbered` was given."""
    start = f"{number}."
    return {key.removeprefix(start): each for key, each in weights.items() if key.startswith(start)}


def numbered(parts: Mapping[int, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    return {f"{n}.{name}": tensor for n, part in parts.items() for name, tensor in part.items()}


def write_model(folder: Path, model: Saved) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    files = model.files()
    # Both files are complete before either replaces an earlier model's.
    with replacing(folder / _DESCRIPTION) as described, replacing(folder / _WEIGHTS) as weighed:
        weighed.write_bytes(files[_WEIGHTS])
        described.write_bytes(files[_DESCRIPTION])


def read_model(folder: Path) -> Saved:
    """`folder` is a model's own, or the output folder of a `search` or `train`."""
    if (folder / "model" / _DESCRIPTION).exists():
        folder = folder / "model"
    description = read_description(folder)
    try:
        return Saved(description, safetensors.torch.load_file(folder / _WEIGHTS))
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder / _WEIGHTS} is damaged: {error}") from None


def read_description(folder: Path) -> Description:
    if not (folder / _DESCRIPTION).is_file():
        raise InputError(f"{folder} holds no saved model. Has its search finished?")
    description = read_versioned(folder / _DESCRIPTION, Description, MODEL_FORMAT)
    return _from_format_2(description) if description.format < 3 else description


def _from_format_2(description: Description) -> Description:
    """It was read by the first rules, and of a table's columns stored only the names."""
    reading, encoding = description.reading, description.encoding
    kinds: dict[str, Kind] = {name: "number" for name in reading.numeric if name in encoding.names}
    kinds |= {name: "category" for name in reading.categorical if name in encoding.vocabularies}
    columns = tuple(
        Column(name=n, kind=kind, decimal=reading.decimal, fractions=True, grouped=True)
        for n, kind in kinds.items()
    )
    reading = reading.model_copy(update={"rules": 1, "columns": columns})
    return description.model_copy(update={"format": MODEL_FORMAT, "reading": reading})
