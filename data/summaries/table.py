"""Computes a dataset's summaries, once."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Matrix, offsets_of
from ..dataset import Dataset
from ..edges import Edges
from ..errors import InputError
from ..features import Features, dense
from .aggregates import adjacencies, graph_members, pooled, row_extremes, row_means
from .molecules import describe
from .patterns import Occurrences, node_colours, subtrees
from .recipe import MOST_VALUES, Recipe
from .structure import structure_columns

_MOST_PATTERNS, _MOST_EDGE_COLUMNS = 2048, 128
_MOST_GATHERED = 5e8  # values that are fetched along edges, for each statistic
type _Blocks = dict[str, list[Array]]


@dataclass(frozen=True, eq=False)
class Summaries:
    """`matrix` has a float32 row for each item, with NaN in gaps. `blocks` groups its columns."""

    recipe: Recipe
    matrix: Array
    blocks: dict[str, slice]


def summaries_of(dataset: Dataset, recipe: Recipe | None = None) -> Summaries:
    """The summaries by a saved recipe, or else by one that is made for this data.

    They are kept with the dataset's edges, so every split shares them and workers receive them.
    """
    source = dataset.features, dataset.smiles, dataset.items
    kept: _Kept | None = vars(dataset.edges).get("summaries")
    if kept is None or not kept.made_from(*source):
        kept = vars(dataset.edges)["summaries"] = _Kept(*source, {})
    if (key := recipe.key if recipe else None) not in kept.by_recipe:
        made = _summarise(dataset, recipe)
        kept.by_recipe[key] = kept.by_recipe[made.recipe.key] = made
    return kept.by_recipe[key]


@dataclass(frozen=True, eq=False)
class _Kept:
    features: Features
    smiles: Array | None
    items: int
    by_recipe: dict[str | None, Summaries]

    def made_from(self, features: Features, smiles: Array | None, items: int) -> bool:
        return features is self.features and smiles is self.smiles and items == self.items


def _summarise(dataset: Dataset, saved: Recipe | None) -> Summaries:
    recipe = saved or Recipe.of(dataset)
    encoded = recipe.encoding.apply(dataset.features)
    summarise = _of_nodes if dataset.level == "node" else _of_graphs
    blocks = summarise(dataset, recipe, encoded, choosing=saved is None)
    widths = {name: sum(part.shape[1] for part in parts) for name, parts in blocks.items()}
    starts = dict(zip(widths, offsets_of(list(widths.values())).tolist(), strict=False))
    with np.errstate(over="ignore"):
        matrix = np.hstack([part for parts in blocks.values() for part in parts], dtype=np.float32)
    matrix[np.isinf(matrix)] = np.nan
    places = {name: slice(starts[name], starts[name] + n) for name, n in widths.items() if n}
    return Summaries(recipe, matrix, places)


def _of_nodes(dataset: Dataset, recipe: Recipe, encoded: Matrix, *, choosing: bool) -> _Blocks:
    edges = dataset.edges
    ways = adjacencies(edges, directed=recipe.directed)
    plain, projected = dense(encoded[:, recipe.plain]), recipe.projected(encoded)
    structure = _structure(edges, ways, recipe)
    if choosing:
        by_memory = MOST_VALUES / edges.nodes / (2 * len(ways) + 2)
        recipe.spread = int(min(by_memory, _MOST_GATHERED / (len(edges.neighbours) + 1))) + 2
    features = np.hstack([projected, plain])[:, : recipe.spread]
    shape = np.nan_to_num(structure[:, : recipe.spread])
    ranged = np.hstack([shape, plain])[:, : min(recipe.spread, 64)]
    near = [row_means(way, features) for way in ways]
    shapes = [row_means(way, shape) for way in ways]
    return {
        "features": [projected, plain],
        "neighbours": near,
        "two hops": [row_means(way, each) for way, each in zip(ways, near, strict=True)],
        "structure": [structure, *shapes, row_means(ways[0], shapes[0])],
        "extremes": [each for way in ways[1:] or ways for each in row_extremes(way, ranged)],
    }


def _of_graphs(dataset: Dataset, recipe: Recipe, encoded: Matrix, *, choosing: bool) -> _Blocks:
    edges = dataset.edges
    if recipe.descriptors:
        if dataset.smiles is None:
            raise InputError(f"The model reads molecules' SMILES, and {dataset.name} has none.")
        descriptors, found = describe(dataset.smiles, recipe.descriptors)
        atoms = dense(graph_members(edges) @ encoded[:, recipe.plain])
        blocks = {"descriptors": [descriptors], "features": [atoms]}
    else:
        found = subtrees(edges, node_colours(dataset.features, recipe.encoding, edges.degrees))
        ways = adjacencies(edges, directed=recipe.directed)
        structure = np.nan_to_num(_structure(edges, ways, recipe))
        structure = np.hstack([structure, row_means(ways[0], structure[:, :1])])
        features = np.hstack([recipe.projected(encoded), dense(encoded[:, recipe.plain])])
        blocks = {
            "features": pooled(edges, features),
            "structure": [*pooled(edges, structure), _sizes(edges)],
        }
    return blocks | {"patterns": [_pattern_counts(found, recipe, edges.graphs, choosing=choosing)]}


def _structure(edges: Edges, ways: list[Matrix], recipe: Recipe) -> Array:
    own = structure_columns(edges, ways, triangles=recipe.triangles)
    if recipe.edge_encoding is None:
        return own
    carried = recipe.edge_encoding.node_inputs(edges)[:, :_MOST_EDGE_COLUMNS]
    return np.hstack([own, dense(carried)], dtype=np.float32)


def _sizes(edges: Edges) -> Array:
    """The logarithms of each graph's numbers of nodes, edges and connected parts."""
    from scipy.sparse.csgraph import connected_components

    firsts = np.unique(connected_components(edges.matrix())[1], return_index=True)[1]
    parts = np.bincount(edges.graph_of_node[firsts])
    logs: Array = np.log1p([edges.sizes, np.diff(edges.offsets[edges.graph_offsets]), parts])
    return logs.T


def _pattern_counts(found: Occurrences, recipe: Recipe, graphs: int, *, choosing: bool) -> Array:
    if choosing:
        recipe.patterns = found.commonest(min(_MOST_PATTERNS, MOST_VALUES // 2 // graphs)).tolist()
    return found.counts(np.array(recipe.patterns, np.int64), graphs)
