"""How the rows of a table to predict relate to the items of its dataset."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """For each row, in the table's order: its id, its item, and why it has none (else None)."""

    ids: Array
    items: Array
    reasons: Array
    names: dict[str, Array]  # the cells of its other identifying columns, by their titles
    notes: tuple[str, ...]  # those of the dataset that cast doubt on a prediction

    @property
    def unreadable(self) -> Array:
        return self.items < 0

    def spread(self, values: Array) -> Array:
        """The items' values for each row, with NaN or None in those that could not be read."""
        if not self.unreadable.any():
            return np.asarray(values[self.items])
        numeric = values.dtype.kind == "f"
        shape, blank = (len(self.items), *values.shape[1:]), np.nan if numeric else None
        spread = np.full(shape, blank, values.dtype if numeric else object)
        spread[~self.unreadable] = values[self.items[~self.unreadable]]
        return spread
