"""How a dataset's items are summarised. It rests on no label and no split, and is saved."""

import base64
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from ..arrays import Array, Matrix, digest
from ..dataset import Dataset
from ..edge_encoding import EdgeEncoding
from ..encoding import Encoding
from .molecules import affordable_descriptors
from .projection import filled_share, leading_directions
from .structure import triangles_are_affordable

MOST_VALUES = 100_000_000  # in any one part of the summaries: 400 MB
_MOST_PLAIN, _COMPONENTS = 200, 64


class Recipe(BaseModel):
    """All that is needed to give other data the same columns."""

    encoding: Encoding
    plain: list[int]  # the encoded columns that are kept as they are
    projection: str  # of wide features, as base64 of half-precision numbers
    directed: bool
    triangles: bool
    edge_encoding: EdgeEncoding | None  # None where edges carry nothing, not even repeats
    descriptors: list[str]  # RDKit's names, for molecules
    spread: int = 0  # how many of a node's columns are also taken over its neighbours
    patterns: list[int] = []  # the sorted hashes of the substructures that are counted

    @classmethod
    def of(cls, dataset: Dataset) -> "Recipe":
        """All but `spread` and `patterns`, which are chosen while the data is summarised."""
        features, edges, words = dataset.features, dataset.edges, dataset.features.bag_of_words
        nodes = np.arange(edges.nodes)
        encoding = Encoding.of(features, nodes, "row-norm" if words else "standard")
        encoded = encoding.apply(features)
        room = max(MOST_VALUES // edges.nodes, 8)
        plain, projection = np.arange(0 if encoding.featureless else encoded.shape[1]), b""
        if len(plain) > min(_MOST_PLAIN, room):
            shares = filled_share(encoded[:, : len(features.names)] if words else encoded)
            plain = np.sort(np.argsort(-shares, kind="stable")[: min(_MOST_PLAIN, room // 2)])
            projection = leading_directions(encoded, min(_COMPONENTS, room // 2)).tobytes()
        molecules = dataset.smiles is not None and dataset.level == "graph"
        return cls(
            encoding=encoding,
            plain=plain.tolist(),
            projection=base64.b64encode(projection).decode(),
            directed=edges.directed,
            triangles=not molecules and triangles_are_affordable(edges),
            edge_encoding=EdgeEncoding.of(edges, nodes, statistics=True) if edges.values else None,
            descriptors=affordable_descriptors(dataset.items) if molecules else [],
        )

    @cached_property
    def key(self) -> str:
        return digest(self.model_dump_json())

    def projected(self, encoded: Matrix) -> Array:
        directions = np.frombuffer(base64.b64decode(self.projection), np.float16)
        shape = encoded.shape[1], len(directions) // encoded.shape[1]
        return np.asarray(encoded @ directions.reshape(shape).astype(np.float32))
