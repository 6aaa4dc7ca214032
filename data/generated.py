"""Datasets that are made on the spot, the same every time."""

import numpy as np

from .arrays import Array, offsets_of
from .dataset import Dataset
from .edges import clean_edges
from .features import Categories, Features
from .labels import Labels
from .readers.common import consecutive_split, joined_graphs


def demo(items: int = 900, classes: int = 3, seed: int = 0) -> Dataset:
    """Labelled nodes, each the centre of a star of unlabelled ones, in three equal groups.

    A node's class shows in its own features, in how many leaves it has, or in its leaves'
    features. So the groups need features, edges, and both. Each node's id names its group.
    """
    random = np.random.default_rng(seed)
    labels, group = random.integers(classes, size=items), np.arange(items) % 3
    by_features, by_edges, by_both = (group == index for index in range(3))
    leaves = np.where(by_edges, 4 + 3 * labels, 2) + random.integers(2, size=items)
    centre_of_leaf = np.repeat(np.arange(items), leaves)
    nodes = items + len(centre_of_leaf)

    features = random.normal(scale=0.1, size=(nodes, 2 * classes + 1))
    features[:, -1] = np.arange(nodes) >= items  # marks the leaves, so that they can be counted
    # Each sign is wrong now and then, so that no model is perfect.
    shown = np.where(random.random(items) < 0.08, random.integers(classes, size=items), labels)
    features[np.flatnonzero(by_features), shown[by_features]] += 1.0
    telling = np.flatnonzero(by_both[centre_of_leaf])
    features[items + telling, classes + shown[centre_of_leaf[telling]]] += 1.0

    # One random link for every third centre keeps the stars from being separate graphs.
    links = random.permutation(items)[: 2 * (items // 6)].reshape(2, -1)
    sources, targets = np.hstack([[centre_of_leaf, np.arange(items, nodes)], links])
    edges, _ = clean_edges(sources, targets, np.array([nodes]))
    kinds = [*np.array(["features", "edges", "both"])[group], *["leaf"] * (nodes - items)]
    return Dataset(
        edges,
        Features.of(nodes, features),
        Labels.classes(np.pad(labels, (0, nodes - items)), np.arange(nodes) < items),
        ids=np.array([f"{kind}-{node}" for node, kind in enumerate(kinds)], object),
    )


def homes(count: int = 4000, seed: int = 0) -> Dataset:
    """Homes in three price bands, each linked to the nearest others.

    A price has three causes, and each suits another kind of learner: rules about the home itself,
    how its neighbours' features combine, and its district, which no feature gives.
    """
    from scipy.spatial import KDTree

    random = np.random.default_rng(seed)
    places, features = random.random((count, 2)), random.normal(size=(count, 10))
    nearest = KDTree(places).query(places, k=4)[1][:, 1:]
    edges, _ = clean_edges(np.repeat(np.arange(count), 3), nearest.ravel(), np.array([count]))
    rules = (features[:, 0] > 0.5) * 1.0 + ((features[:, 1] > 0) ^ (features[:, 2] > -0.5))
    appeal = np.abs(features[:, 3:] @ random.normal(size=7))
    street = edges.matrix() @ appeal / edges.degrees
    district = np.sin(9 * places[:, 0]) * np.cos(7 * places[:, 1])
    causes = sum(cause / cause.std() for cause in (rules, street, district))
    prices = causes + random.normal(scale=0.2, size=count)
    bands = np.digitize(prices, np.quantile(prices, [1 / 3, 2 / 3]))
    labels = Labels("classification", bands, ("cheap", "middling", "dear"))
    return Dataset(edges, Features.of(count, features), labels)


def cluster(counts: tuple[int, int, int] = (10_000, 1_000, 1_000), seed: int = 0) -> Dataset:
    """Dwivedi et al.'s CLUSTER: find six communities, given one marked node in each."""
    random = np.random.default_rng(seed)
    ends, tokens, communities = zip(*(_cluster(random) for _ in range(sum(counts))), strict=True)
    sizes = [len(each) for each in communities]
    edges, _ = joined_graphs(ends, sizes)
    marks = Categories.from_integers("mark", np.concatenate(tokens))
    part_ends = edges.graph_offsets[offsets_of(counts)]
    return Dataset(
        edges,
        Features.of(edges.nodes, categorical=[marks]),
        Labels.classes(np.concatenate(communities)),
        splits=(consecutive_split(np.diff(part_ends).tolist()),),
        metric="balanced-accuracy",
    )


def _cluster(random: np.random.Generator) -> tuple[Array, Array, Array]:
    community = random.permutation(np.repeat(np.arange(6), random.integers(5, 35, size=6)))
    chance = np.where(community[:, None] == community, 0.55, 0.25)
    linked = np.triu(random.random(chance.shape, np.float32) < chance, k=1)
    tokens = np.zeros(len(community), np.int64)
    for index in range(6):
        tokens[random.choice(np.flatnonzero(community == index))] = index + 1
    return np.array(linked.nonzero(), np.int16), tokens, community
