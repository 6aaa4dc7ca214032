"""The axes of an experiment, and the cells that are left once they are narrowed."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from ..data.errors import InputError, listing, suggestion, validated

type _Axis = Annotated[dict[str, dict[str, Any] | None], Field(min_length=1)]


class Cells(BaseModel):
    """What is trained on one dataset. A dataset's entry may give its own."""

    architectures: list[str] = Field(default=["cheb"], min_length=1)
    configurations: _Axis = {"model": {}}

    def by_family(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Each architecture's configurations. Those that name their own are in the family ""."""
        own = {k: v for k, v in self.configurations.items() if v and "architecture" in v}
        rest = {k: v or {} for k, v in self.configurations.items() if k not in own}
        crossed = {
            family: {role: changes | {"architecture": family} for role, changes in rest.items()}
            for family in self.architectures
        }
        return crossed | {"": own}


class Grid(Cells):
    datasets: _Axis

    def cells(self, only: list[str]) -> dict[str, Cells]:
        """By dataset. Each name keeps its own entry on its axis. An axis with none stays whole."""
        whole = {
            name: validated(Cells, self.model_dump() | (own or {}))
            for name, own in self.datasets.items()
        }
        axes = [
            list(whole),
            [name for cells in whole.values() for name in cells.architectures],
            [name for cells in whole.values() for name in cells.configurations],
        ]
        known = [name for axis in axes for name in axis]
        for name in only:
            if name not in known:
                raise InputError(f"This experiment has no '{name}'. {suggestion(name, known)}")
        datasets, families, roles = (set(axis) & set(only) or set(axis) for axis in axes)
        kept = {}
        for name, cells in whole.items():
            architectures = [each for each in cells.architectures if each in families]
            configurations = {k: v for k, v in cells.configurations.items() if k in roles}
            if name in datasets and architectures and configurations:
                kept[name] = Cells(architectures=architectures, configurations=configurations)
        if not kept:
            raise InputError(f"No part of this experiment has all of {listing(only)}.")
        return kept
