"""What an edge list carries: when it is directed, and that values stay with their edges."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnnboost.boosting.training.edge_dropout import cut_edges
from gnnboost.data import Carried, Categories, Features, InputError, clean_edges
from gnnboost.data.direction import names_roles

RING = [(node, (node + 1) % 200) for node in range(200)]
BACK = [pair[::-1] for pair in RING]


def cleaned(pairs, amounts=None, **carried):
    column = None if amounts is None else np.array(amounts, float)[:, None]
    features = None if amounts is None else Features.of(len(pairs), column, ["amount"])
    return clean_edges(*np.array(pairs).T, np.array([200]), Carried(features, **carried))


@pytest.mark.parametrize(
    ("pairs", "amounts", "directed", "listed"),
    [
        (RING, None, False, None),
        (RING + BACK, None, False, None),
        (RING + BACK[1:], None, False, None),
        (RING + BACK + RING[:9] + BACK[:5], None, False, None),
        (RING + RING[:9], None, False, 209),
        (RING + BACK[:1], None, True, 201),
        (RING + BACK[:150], None, True, 350),
        (RING, range(200), False, 200),
        (RING + BACK, [*range(200)] * 2, False, 200),
        (RING + BACK, [np.nan, 0.0] * 100 + [np.nan, -0.0] * 100, False, 200),
        (RING + BACK, range(400), True, 400),
    ],
)
def test_direction_is_meant_where_the_list_shows_it(pairs, amounts, directed, listed):
    edges, notes = cleaned(pairs, amounts)
    assert (edges.directed, "edges are directed" in notes) == (directed, directed)
    assert (edges.values and len(edges.values.ids)) == listed


def test_the_reader_overrules_the_list():
    assert cleaned(RING, directed=True)[0].directed
    assert cleaned([(3, 3)], [1], directed=True)[0].directed
    assert cleaned(RING + BACK[:50], directed=False)[0].values is None
    assert len(cleaned(RING + BACK, range(400), directed=False)[0].values.ids) == 400


def test_roles_imply_a_direction_and_plain_names_do_not():
    for ends in ("payer payee", "Receiver_ID Sender_ID", "nameOrig nameDest"):
        assert names_roles(*ends.split())
    for ends in ("from to", "source target", "id_1 id_2", "record_a record_b"):
        assert not names_roles(*ends.split())


def test_a_negative_column_is_a_feature_but_no_weight():
    assert cleaned(RING, range(200), weight="amount")[0].values.weight == "amount"
    edges, notes = cleaned(RING, range(-1, 199), weight="amount")
    assert edges.values.weight is None
    assert "since some are negative" in " ".join(notes)
    with pytest.raises(InputError, match="200 edges but 3 rows"):
        clean_edges(*np.array(RING).T, np.array([200]), Carried(Features.of(3)))


@given(st.lists(st.booleans(), min_size=200, max_size=200))
def test_turning_an_undirected_lists_pairs_changes_nothing(turned):
    pairs = [back if turn else pair for pair, back, turn in zip(RING, BACK, turned, strict=True)]
    found, expected = (cleaned(each, range(200))[0].values for each in (pairs, RING))
    assert (
        found.fingerprint == expected.fingerprint != cleaned(RING, [1] * 200)[0].values.fingerprint
    )


@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(0, 999), st.booleans())
def test_values_follow_their_edges(sizes, seed, loops):
    random, starts = np.random.default_rng(seed), np.cumsum([0, *sizes])
    ends = np.hstack(
        [random.integers(a, a + n, (2, 3 * n)) for a, n in zip(starts, sizes, strict=False)]
    )
    amounts = random.integers(1, 99, ends.shape[1])
    kinds = Categories.from_integers("kind", amounts % 3)
    features = Features.of(len(amounts), amounts[:, None], ["amount"], [kinds])
    whole, _ = clean_edges(*ends, np.array(sizes), Carried(features, directed=True))
    expected = np.zeros((whole.nodes,) * 2)
    np.add.at(expected, (ends[1], ends[0]), amounts * (ends[0] != ends[1]))
    listed = whole.values.features
    assert (listed.categorical[0].codes == kinds.codes[ends[0] != ends[1]]).all()
    totals = whole.values.totals(listed.numeric[:, 0])

    def assert_follow(edges, nodes):
        kept = edges.matrix().toarray() * expected[np.ix_(nodes, nodes)]
        assert (edges.matrix(totals[edges.ids]).toarray() == kept).all()
        assert (edges.matrix(totals[edges.ids ^ 1]).toarray() == kept.T).all()

    whole = whole.with_loops if loops else whole
    assert whole.matrix(totals[whole.ids]).sum() == expected.sum()
    graphs = random.permutation(len(sizes))[: random.integers(1, len(sizes) + 1)]
    nodes = whole.nodes_of(graphs)
    assert_follow(whole.take(graphs), nodes)
    assert_follow(cut_edges(whole.take(graphs), 0.4, seed), nodes)
    one = whole.take(graphs[:1])
    order, _ = one.by_distance(np.array([one.nodes - 1]), 2)
    assert_follow(one.reordered(order), nodes[order])
    assert_follow(cut_edges(one.reordered(order), 0.4, seed), nodes[order])


@pytest.mark.parametrize("rows", [np.array([1, 2]), np.array([False, True, True]), slice(1, 3)])
def test_features_are_taken_by_positions_a_mask_or_a_slice(rows):
    features = Features.of(3, np.array([[0.0], [1.0], [2.0]]))
    assert features.take(rows).numeric.tolist() == [[1], [2]]
