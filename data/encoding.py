"""Turns features into a learner's inputs, with statistics taken from training items only."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel

from .arrays import Array, Matrix, offsets_of
from .dataset import Dataset
from .errors import InputError, listing
from .features import Categories, Features, compact, dense, mostly_filled, stored_values
from .novelty import Ranges, unseen_notes
from .ramps import quantile_knots, ramps, require_room_for_ramps
from .ranks import normal_scores, rank_knots
from .spelling import find_spellings

type Scaling = Literal["none", "standard", "quantile", "rank", "row-sum", "row-norm"]

_MOST_CATEGORIES = 1000
_ENOUGH_ROWS, _ENOUGH_VALUES = 100_000, 10_000_000
# Small degrees have a bucket each; larger ones share buckets that widen by half an octave.
_DEGREE_BUCKETS: Array = np.unique(
    np.append(np.arange(1, 9), np.round(2 ** np.arange(3, 12.1, 0.5)))
)


class Encoding(BaseModel):
    """What was learned about the training features. It is saved with a model."""

    scaling: Scaling
    width: int
    names: list[str]
    centres: list[float]  # empty where values are not standardised
    spreads: list[float]
    centred: bool
    knots: list[list[float]] = []  # for each column, under quantile or rank scaling
    gapped: list[int]  # columns that get a second, 0-or-1 column saying "missing"
    vocabularies: dict[str, list[str]]
    fills: list[float] = []  # for gaps, where centring does not put them at the mean; else 0
    ranges: Ranges = Ranges()
    # Of a table's own columns where a block of words follows them, whose scaling would not suit.
    beside_words: "Encoding | None" = None

    @classmethod
    def fit(cls, dataset: Dataset, scaling: Scaling) -> "Encoding":
        return cls.of(dataset.features, dataset.training_nodes, scaling)

    @classmethod
    def of(cls, features: Features, nodes: Array, scaling: Scaling) -> "Encoding":
        """Fitted to these rows of the features."""
        if 0 < len(features.names) < features.numeric.shape[1]:
            named, words = _named_and_words(features)
            beside = cls.of(named, nodes, "standard")
            return cls.of(words, nodes, scaling).model_copy(update={"beside_words": beside})
        stride = _stride(features.numeric, len(nodes))
        numeric = features.numeric[nodes[::stride]]
        centres = spreads = np.empty(0)
        gaps = _gaps(numeric)
        # Centring would fill in a wide sparse matrix, so that is only rescaled.
        centred = scaling == "standard" and not (sp.issparse(numeric) and numeric.shape[1] > 256)
        if scaling == "standard":
            centres, spreads = _moments(numeric, gaps)
        # Words have no gaps, and a mean for each would only swell the saved model.
        fills = not centred and (features.names or gaps.sum() or numeric.shape[1] <= 256)
        knots = []
        if scaling in ("quantile", "rank"):
            require_room_for_ramps(*features.numeric.shape)
            knots_of = rank_knots if scaling == "rank" else quantile_knots
            knots = [knots_of(column) for column in dense(numeric).T]
        return cls(
            scaling=scaling,
            width=numeric.shape[1],
            names=list(features.names),
            centres=centres.tolist(),
            spreads=spreads.tolist(),
            centred=centred,
            knots=knots,
            gapped=np.flatnonzero(gaps.sum(axis=0)).tolist(),
            fills=_moments(numeric, gaps)[0].tolist() if fills else [],
            ranges=Ranges.of(features.take(slice(None, None, stride)) if stride > 1 else features),
            vocabularies={c.name: _vocabulary(c, nodes) for c in features.categorical},
        )

    @property
    def featureless(self) -> bool:
        return self.width == 0 and not self.vocabularies

    @property
    def named(self) -> "Encoding":
        """The part that holds the named numeric columns."""
        return self.beside_words or self

    def apply(self, features: Features) -> Matrix:
        """Scaled numbers, then their gap flags, then one-hot categories; all ones if none."""
        if self.beside_words:
            named, words = _named_and_words(features)
            return join_columns([self.beside_words.apply(named), self._applied(words)])
        return self._applied(features)

    def _applied(self, features: Features) -> Matrix:
        self.check_columns(features)
        if self.featureless:
            return np.ones((features.numeric.shape[0], 1), np.float32)
        numeric = features.numeric
        if self.names and list(features.names) != self.names:
            position = {name: index for index, name in enumerate(features.names)}
            numeric = numeric[:, [position[name] for name in self.names]]
        blocks = [self._scaled(numeric)] if self.width else []
        if self.gapped:
            blocks.append(_gaps(numeric[:, self.gapped]))
        if self.vocabularies:
            blocks.append(self.categories(features))
        return join_columns(blocks)

    def categories(self, features: Features) -> Matrix:
        columns = {column.name: column for column in features.categorical}
        codes = [_recoded(columns[name], known) for name, known in self.vocabularies.items()]
        return one_hot(codes, [len(known) for known in self.vocabularies.values()])

    def notes(self, features: Features, dates: set[str]) -> list[str]:
        """What in these features is unlike the training data. Later `dates` are to be expected."""
        return unseen_notes(features, self.vocabularies) + self.named.ranges.notes(features, dates)

    def _scaled(self, numeric: Matrix) -> Matrix:
        if self.fills:
            numeric = _without_gaps(numeric, np.array(self.fills, np.float32))
        if self.knots:
            return (normal_scores if self.scaling == "rank" else ramps)(dense(numeric), self.knots)
        centres, spreads = np.array([self.centres, self.spreads], np.float32)
        if self.centred:
            scaled = dense(numeric) - centres
            scaled /= spreads
            return scaled if np.isfinite(scaled).all() else np.nan_to_num(scaled, copy=False)
        numeric = _without_gaps(numeric)
        if self.scaling == "standard":
            return numeric * (1 / spreads)
        if self.scaling == "none":
            return numeric
        power = 1 if self.scaling == "row-sum" else 2
        lengths = (abs(numeric) ** power).sum(axis=1) ** (1 / power)
        return numeric * (1 / np.where(lengths > 0, lengths, 1))[:, None]

    def check_columns(self, features: Features) -> None:
        kinds = {
            "numeric": (self.names, features.names),
            "categorical": (self.vocabularies, [column.name for column in features.categorical]),
        }
        for kind, (needed, found) in kinds.items():
            if missing := sorted(set(needed) - set(found)):
                raise InputError(f"The data lacks the model's {kind} columns: {listing(missing)}.")
        if self.width and not self.names and features.numeric.shape[1] != self.width:
            raise InputError(
                f"The model takes {self.width:,} numeric features, "
                f"and the data has {features.numeric.shape[1]:,}."
            )


@dataclass(frozen=True, eq=False)
class Inputs:
    """A learner's input matrix. Its last `label_columns` hold the training nodes' labels."""

    matrix: Matrix
    label_columns: int = 0


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """A matrix whose rows are encoded when asked for, so that large features are never copied."""

    encoding: Encoding
    features: Features
    further: list[Matrix]  # blocks of columns that follow

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.features.numeric.shape[0], self[:1].shape[1]

    def __getitem__(self, rows: Array | slice) -> Matrix:
        encoded = self.encoding.apply(self.features.take(rows))
        return (
            join_columns([encoded, *(b[rows] for b in self.further)]) if self.further else encoded
        )


def degree_features(degrees: Array) -> Matrix:
    """What stands in for features where there are none: log degree, and degree by bucket."""
    buckets = one_hot([np.digitize(degrees, _DEGREE_BUCKETS)], [len(_DEGREE_BUCKETS) + 1])
    return join_columns([np.log1p(degrees)[:, None] / 2, buckets])


def one_hot(codes: list[Array], sizes: list[int]) -> Matrix:
    """Sparse indicator columns for several coded columns. A code of -1 sets none."""
    table = np.stack(codes, axis=1)
    present = table >= 0
    starts = offsets_of(sizes).astype(np.int32)
    columns = (table + starts[:-1])[present]
    rows = offsets_of(present.sum(axis=1))
    values = np.ones(len(columns), np.float32)
    return sp.csr_array((values, columns, rows), shape=(len(table), max(starts[-1], 1)))


def join_columns(blocks: list[Matrix]) -> Matrix:
    if len(blocks) == 1:
        return compact(blocks[0])
    if mostly_filled(blocks):
        return np.hstack([dense(block) for block in blocks], dtype=np.float32)
    return compact(sp.hstack([sp.csr_array(block) for block in blocks], format="csr"))


def _stride(numeric: Matrix, rows: int) -> int:
    """Of a very large matrix, evenly spaced rows are enough to fit the scaling to."""
    values = rows * stored_values(numeric).size // max(int(numeric.shape[0]), 1)
    return max(min(rows // _ENOUGH_ROWS, values // _ENOUGH_VALUES), 1)


def _gaps(numeric: Matrix) -> Matrix:
    if not sp.issparse(numeric):
        return np.isnan(numeric)
    return sp.csr_array((np.isnan(numeric.data), numeric.indices, numeric.indptr), numeric.shape)


def _without_gaps(numeric: Matrix, fills: Array | None = None) -> Matrix:
    """The matrix with each column's gaps filled with its value in `fills`, or else with 0."""
    gaps = np.isnan(stored_values(numeric))
    if gaps.any():
        columns = numeric.indices[gaps] if sp.issparse(numeric) else gaps.nonzero()[1]
        numeric = numeric.copy()
        stored_values(numeric)[gaps] = 0 if fills is None else fills[columns]
    return numeric


def _named_and_words(features: Features) -> tuple[Features, Features]:
    numeric, count = features.numeric, len(features.names)
    named = Features(compact(numeric[:, :count]), features.names)
    return named, Features(numeric[:, count:], (), features.categorical)


def _moments(numeric: Matrix, gaps: Matrix) -> tuple[Array, Array]:
    counts = np.maximum(numeric.shape[0] - gaps.sum(axis=0), 1)
    filled = _without_gaps(numeric).astype(np.float64)
    means = filled.sum(axis=0) / counts
    variances = (filled * filled).sum(axis=0) / counts - means**2
    varies = variances > 1e-13 * means**2
    return means, np.sqrt(np.where(varies, variances, np.maximum(means**2, 1)))


def _vocabulary(column: Categories, nodes: Array) -> list[str]:
    counts = np.bincount(column.codes[nodes] + 1, minlength=len(column.values) + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    return [column.values[code] for code in np.sort(commonest) if counts[code]]


def _recoded(column: Categories, vocabulary: list[str]) -> Array:
    """Codes into `vocabulary`, with -1 for missing values and those that training never saw."""
    codes = np.append(find_spellings(column.values, vocabulary), np.int32(-1))
    return codes.take(column.codes)
