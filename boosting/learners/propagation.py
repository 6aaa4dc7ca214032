"""Label propagation, as a learner: nodes near one that was misjudged are misjudged alike."""

import numpy as np
import torch
from numpy.random import Generator
from pydantic import BaseModel

from ...data.arrays import Array
from ...data.summaries import NearbyLabels
from ..calibration import best_factors, residuals
from ..objective import Targets
from .base import Learner, Prepared, Tick
from .text_state import damaged, packed_text, unpacked_text


class PropagationSettings(BaseModel):
    """It has none."""


class _Saved(BaseModel):
    residuals: NearbyLabels
    factors: list[float]  # one for each direction at one hop, and then each further hop


class PropagationLearner(Learner):
    """A weighted sum of the training nodes' mean residuals at one, two and three hops."""

    name = "propagation"
    Settings = PropagationSettings
    out_of_fold = corrects = needs_one_graph = True

    def fit(self, data: Prepared, targets: Targets, random: Generator, tick: Tick) -> Array:
        tick()
        target, training, validation = self.description.target, targets.training, targets.validation
        blank = np.zeros((data.dataset.items, len(target.names)))
        offset = blank if targets.offset is None else targets.offset
        missed = residuals(offset[training.items], training.labels, target.task)
        self.saved = _Saved(residuals=NearbyLabels.of(data.dataset, missed), factors=[])
        means, items = self._means(data), validation.items
        parts = [each[items] for each in means]
        factors = best_factors(
            parts, validation.labels, target.task, offset[items], validation.weights
        )
        self.saved.factors = factors.tolist()
        return np.tensordot(factors, means, 1)

    def scores(self, data: Prepared, items: Array | None) -> Array:
        scores = np.tensordot(self.saved.factors, self._means(data), 1)
        return scores if items is None else scores[items]

    def state(self) -> dict[str, torch.Tensor]:
        return {"residuals": torch.tensor(packed_text(self.saved.model_dump_json()))}

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        with damaged(self.name):
            self.saved = _Saved.model_validate_json(unpacked_text(state["residuals"].numpy()))

    def _means(self, data: Prepared) -> Array:
        columns = np.nan_to_num(self.saved.residuals.columns(data.dataset))
        return columns.reshape(len(columns), -1, len(self.description.target.names)).swapaxes(0, 1)
