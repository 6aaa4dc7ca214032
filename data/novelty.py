"""What in new data is unlike anything that a model was trained on."""

import numpy as np
from pydantic import BaseModel

from .arrays import Array
from .chemistry import ATOM_COLUMNS, BOND_COLUMNS, in_words
from .errors import listing
from .features import Features, dense
from .spelling import find_spellings

_MOST_COLUMNS = 200
_FAR = 3  # times a column's range in training, beyond its ends


class Ranges(BaseModel):
    """The least and greatest value of each numeric column that had any."""

    ends: dict[str, tuple[float, float]] = {}

    @classmethod
    def of(cls, features: Features) -> "Ranges":
        columns = _columns(features).items()
        return cls(ends={name: (each.min(), each.max()) for name, each in columns if len(each)})

    def notes(self, features: Features, dates: set[str]) -> list[str]:
        notes = []
        for name, values in _columns(features).items():
            if name not in self.ends:
                continue
            low, high = self.ends[name]
            margin = _FAR * (high - low or abs(high) or 1)
            far = values[(values < low - margin) | (values > high + margin)]
            if len(values) == 0:
                notes.append(f"{name} is blank in every row, and had values in training")
            elif len(far) and name not in dates:
                notes.append(
                    f"{name} is far out of range in {len(far):,} of its values, such as "
                    f"{far[0]:.4g}; in training it ran from {low:.4g} to {high:.4g}"
                )
            elif name not in dates and 0 < np.abs(values).max() < low / 100:
                notes.append(
                    f"{name} is far out of range: at most {values.max():.4g}, where in training "
                    f"it ran from {low:.4g} to {high:.4g}"
                )
        return notes


def unseen_notes(features: Features, vocabularies: dict[str, list[str]]) -> list[str]:
    """A note for each categorical column that is blank or has values that training never saw."""
    names, notes = [column.name for column in features.categorical], []
    chemical = set(ATOM_COLUMNS) <= set(names) or set(BOND_COLUMNS) <= set(names)
    for column in features.categorical:
        if not (known := vocabularies.get(column.name)):
            continue
        found = find_spellings(column.values, known)
        new = [value for value, place in zip(column.values, found, strict=True) if place < 0]
        if chemical and column.name in (*ATOM_COLUMNS, *BOND_COLUMNS):
            new = [in_words(column.name, value) for value in new]
        if new:
            notes.append(
                f"{column.name} values not seen in training, read as missing: {listing(new)}"
            )
        elif len(column.codes) and not column.values:
            notes.append(f"{column.name} is blank in every row, and had values in training")
    return notes


def _columns(features: Features) -> dict[str, Array]:
    """The values, without their gaps, of the named numeric columns or else of a few unnamed."""
    rows, width = features.numeric.shape
    names = features.names or [f"x_{index}" for index in range(width)]
    if len(names) > _MOST_COLUMNS or rows == 0:
        return {}
    columns = zip(names, dense(features.numeric[:, : len(names)]).T, strict=True)
    return {name: values[~np.isnan(values)] for name, values in columns}
