"""The search space: a value fixes a setting, a list is a choice, `{low, high}` is a range."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_args

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import BaseModel, ConfigDict

from ...boosting import Settings
from ...boosting.boosters import BOOSTERS, Booster
from ...boosting.boosters.alternating import Alternating
from ...boosting.learners import kind_of
from ...boosting.learners.summarised import SummaryLearner
from ...boosting.settings import applies
from ...data import Dataset, InputError
from ...data.errors import validated
from ..internals import contains

_DECIDING = ("architecture", "booster", "sequence")  # drawn first: they say which others apply


class _Range(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    low: int | float
    high: int | float
    log: bool = False
    step: int | float | None = None


class Space:
    def __init__(self, entries: Mapping[str, Any]) -> None:
        self.fixed: dict[str, Any] = {"architecture": Settings().architecture}
        self.distributions: dict[str, BaseDistribution] = {}
        for name in sorted(entries, key=lambda name: (name not in _DECIDING, name)):
            value = entries[name]
            if isinstance(value, Mapping | list | tuple):
                self.distributions[name] = _distribution(name, value)
                self.fixed.pop(name, None)
            else:
                self.fixed[name] = value

    @property
    def learners(self) -> list[str]:
        """The users' own learners among the architectures."""
        choice = self.distributions.get("architecture")
        names = _ends(choice) if choice else [self.fixed["architecture"]]
        return [name for name in names if ":" in str(name)]

    @property
    def summarises(self) -> bool:
        """Whether some trial may need summaries of the graph."""
        choices = [
            _ends(self.distributions[n]) if n in self.distributions else [self.fixed.get(n)]
            for n in ("architecture", "booster")
        ]
        kinds = (kind_of(str(name)) for name in choices[0])
        return "alternating" in choices[1] or any(issubclass(k, SummaryLearner) for k in kinds)

    @property
    def most_rounds(self) -> int:
        searched = self.distributions.get("rounds")
        values = _ends(searched) if searched else [self.fixed.get("rounds")]
        return max(Settings.of({"rounds": each or "auto"}).rounds for each in values)

    def draw(self, choose: Callable[[str, BaseDistribution], Any]) -> Settings:
        """One point. A setting that the drawn architecture or booster ignores is not drawn."""
        values = dict(self.fixed)
        for name, distribution in self.distributions.items():
            if name == "rounds" and (rounds := self._implied_rounds(values)):
                ends = [end for end in _ends(distribution) if isinstance(end, int)] or [rounds]
                nearest = min(ends, key=lambda end: abs(end - rounds))
                values[name] = rounds if self.holds(name, rounds) else nearest
            elif name in _DECIDING[:2] or applies(name, values):
                values[name] = choose(name, distribution)
        known = Settings.model_fields
        return Settings.of({n: v for n, v in values.items() if n in known or applies(n, values)})

    def kinds(self, point: Mapping[str, Any]) -> frozenset[str]:
        """The kinds of learner that a point trains."""
        values = {**self.fixed, **point}
        used = BOOSTERS.get(values.get("booster", ""), Booster).architectures(values)
        return frozenset(kind_of(str(each)).name for each in used)

    def _implied_rounds(self, values: Mapping[str, Any]) -> int | None:
        """A range of rounds is meant for networks, where other kinds are only among the choices.

        Kinds that alternate get one turn each, and a learner on summaries is an ensemble already.
        """
        if values.get("booster") == "alternating":
            turns = len(Alternating.architectures(values))
            return turns if "booster" in self.distributions else None
        alone = kind_of(str(values["architecture"])).out_of_fold
        return 1 if alone and "architecture" in self.distributions else None

    def drawn_part(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """The values of a point that a draw could give and would use."""
        held = {n: v for n, v in point.items() if n in self.distributions and self.holds(n, v)}
        values = self.fixed | held
        if "architecture" not in values:
            return held
        if self._implied_rounds(values):
            held.pop("rounds", None)
        return {name: value for name, value in held.items() if applies(name, values)}

    def drawn_parts(self, points: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Those of several points, without repeats or empty ones."""
        parts = filter(None, map(self.drawn_part, points))
        return list({tuple(sorted(part.items())): part for part in parts}.values())

    def holds(self, name: str, value: Any) -> bool:
        match self.distributions.get(name):
            case CategoricalDistribution(choices=choices):
                return value in choices
            case IntDistribution() | FloatDistribution() as numbers:
                return isinstance(value, int | float) and contains(numbers, value)
        return bool(name in self.fixed and self.fixed[name] == value)

    def check(self, dataset: Dataset, *, here: bool) -> None:
        """Refuse a space with an end or a choice that the data, or this machine, cannot take."""
        if any(name.startswith("__main__:") for name in self.learners):
            raise InputError("Workers must import the learner, so put it in a module of its own.")
        ends = {name: _ends(distribution) for name, distribution in self.distributions.items()}
        first = {name: values[0] for name, values in ends.items()}
        points = [first | {name: value} for name in ends for value in ends[name]]
        for architecture in ends.get("architecture", [None]):
            for point in points or [{}]:
                chosen = {**point, "architecture": architecture}
                settings = self.draw(lambda name, _, at=chosen: at[name])  # type: ignore[misc]
                resolved = settings.for_dataset(dataset)
                if here:
                    resolved.require_room(dataset)

    def differences(self, earlier: "Space") -> list[str]:
        """What stops this space from continuing a study of `earlier`. Ranges may move."""

        def essence(space: Space, name: str) -> Any:
            match space.distributions.get(name):
                case IntDistribution(log=log) | FloatDistribution(log=log) as numbers:
                    return type(numbers), log
                case None:
                    return space.fixed.get(name)
            return space.distributions[name]

        names = {*self.fixed, *self.distributions, *earlier.fixed, *earlier.distributions}
        return sorted(name for name in names if essence(self, name) != essence(earlier, name))


def _distribution(name: str, value: Any) -> BaseDistribution:
    if not isinstance(value, Mapping):
        if not value:
            raise InputError(f"The list of choices for {name} is empty.")
        if not all(isinstance(each, str | int | float | None) for each in value):
            raise InputError(f"Each choice for {name} must be one number or word.")
        return CategoricalDistribution(list(dict.fromkeys(value)))
    if not {"low", "high"} <= value.keys():
        raise InputError(f"The range for {name} needs both low and high: {{low: 1, high: 8}}.")
    try:
        limits = validated(_Range, value)
    except InputError as error:
        raise InputError(f"In the range for {name}: {error}") from None
    low, high = limits.low, limits.high
    if low > high:
        raise InputError(f"The range for {name} is empty: low {low} is above high {high}.")
    if limits.log and (low <= 0 or limits.step):
        raise InputError(f"The range for {name} has log: true, so needs low above 0 and no step.")
    if limits.step is not None and limits.step <= 0:
        raise InputError(f"The step for {name} must be above 0.")
    if not _whole_numbered(name, limits):
        return FloatDistribution(low, high, limits.log, limits.step)
    if any(number % 1 for number in (low, high, limits.step or 1)):
        raise InputError(f"The range for {name} must be in whole numbers.")
    return IntDistribution(int(low), int(high), limits.log, int(limits.step or 1))


def _whole_numbered(name: str, limits: _Range) -> bool:
    if field := Settings.model_fields.get(name):
        return int in (field.annotation, *get_args(field.annotation))
    return all(isinstance(number, int) for number in (limits.low, limits.high, limits.step or 1))


def _ends(distribution: BaseDistribution) -> list[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    return [distribution.low, distribution.high]
