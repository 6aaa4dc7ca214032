"""What edges carry reaches the dataset, from tables under any names and from every format."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import people, write_tables
from torch_geometric.data import Data

from gnnboost.boosting import Ensemble
from gnnboost.data import DataWarning, InputError, load
from gnnboost.data.features import dense


def listed(dataset, column):
    """The column's sum over the edges from one id to another."""
    edges, values, ids = dataset.edges, dataset.edges.values, dataset.item_ids
    numbers = dense(values.features.numeric)[:, values.features.names.index(column)]
    entries = zip(ids[edges.neighbours], ids[edges.rows], edges.ids, strict=True)
    totals = values.totals(numbers)
    return {(start, end): totals[each] for start, end, each in entries if values.counts[each]}


def bank():
    nodes, edges = people()
    payments = pd.concat([edges, edges[:5]], ignore_index=True).set_axis(["Payer", "Payee"], axis=1)
    payments["amount"] = np.arange(len(payments)) + 0.5
    payments["channel"] = np.resize(["card", "cash"], len(payments))
    payments["when"] = pd.date_range("2024-01-01", periods=len(payments), freq="7h")
    return nodes.rename(columns={"id": "account"}), payments


@pytest.fixture
def folder(tmp_path):
    accounts, payments = bank()
    accounts.to_csv(tmp_path / "z customers.csv", index=False)
    payments.to_csv(tmp_path / "payments.csv", index=False)
    (tmp_path / "about.pdf").touch()
    return tmp_path


def test_tables_under_any_names_keep_direction_repeats_and_columns(folder):
    dataset, payments = load(folder), bank()[1]
    assert listed(dataset, "amount") == payments.groupby(["Payer", "Payee"]).amount.sum().to_dict()
    values = dataset.edges.values
    assert (values.directed, values.weight) == (True, "amount")
    assert values.features.categorical[0].values == ("card", "cash")
    assert dense(values.features.numeric)[1, 1] == pytest.approx(19723 + 7 / 24, abs=0.01)
    assert "files not read: about.pdf" in dataset.notes
    assert load(bank()).fingerprint == dataset.fingerprint
    assert not load(folder, directed=False).edges.directed


def test_tables_that_cannot_be_told_apart_are_asked_for(folder):
    bank()[1][:50].to_csv(folder / "refunds.csv", index=False)
    with pytest.raises(InputError, match="--nodes and --edges"):
        load(folder)
    assert len(load(folder, edges="refunds.csv").edges.values.ids) == 50


@given(st.lists(st.booleans(), min_size=120, max_size=120))
def test_a_list_of_each_pair_once_is_the_same_however_each_is_turned(turned):
    nodes, edges = people()
    edges["weight"] = np.arange(120.0) / 2
    other = edges.copy()
    other.loc[turned, ["source", "target"]] = edges.loc[turned, ["target", "source"]].to_numpy()
    assert load((nodes, other)).fingerprint == load((nodes, edges)).fingerprint


def test_direction_is_settled_in_training():
    nodes, edges = people()
    both_ways = pd.concat([edges, edges[:9].set_axis(["target", "source"], axis=1)])
    for trained, other in ((edges, both_ways), (both_ways, edges)):
        model = Ensemble(rounds=1, epochs=1).fit(dataset := load((nodes, trained)))
        assert dataset.edges.directed == (trained is both_ways)
        assert model.read((nodes, other)).edges.directed == dataset.edges.directed
    with pytest.raises(InputError, match="only be read as undirected"):
        load("demo", directed=True)


def test_a_few_pairs_that_are_repeated_either_way_round_are_accidents():
    nodes, edges = people()
    twice = pd.concat([edges, edges[:2], edges[2:5].set_axis(["target", "source"], axis=1)])
    assert load((nodes, twice)).fingerprint == load((nodes, edges)).fingerprint
    assert load((nodes, twice.assign(amount=np.arange(125) / 2))).edges.directed


def test_a_missing_end_becomes_a_node_but_a_wrong_id_column_is_refused():
    accounts, payments = bank()
    model = Ensemble(rounds=1, epochs=1).fit((accounts, payments))
    payments.loc[3, "Payee"] = "outside"
    dataset = load((accounts, payments))
    assert (dataset.ids[-1], dataset.labels.known[-1]) == ("outside", False)
    with pytest.warns(DataWarning, match="outside"):
        assert len(model.predict((accounts, payments))) == len(accounts)
    with pytest.raises(InputError, match="is not in the name column"):
        load((accounts, payments), id="name")


@pytest.mark.parametrize(("column", "cell"), [("amount", "12x"), ("when", "2024-02-30 10:00:00")])
def test_a_bad_edge_cell_is_reported_by_file_and_line(folder, column, cell):
    payments = bank()[1].astype(str)
    payments.loc[7, column] = cell
    payments.to_csv(folder / "payments.csv", index=False)
    with pytest.raises(InputError, match=f"payments.csv, line 9: {column} '{cell}' is not a"):
        load(folder)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%dT00:00Z"]
)
def test_dates_are_times_and_split_by_them(tmp_path, form):
    nodes, edges = people()
    days = np.random.default_rng(0).permutation(60) + 19723
    nodes["joined"] = pd.to_datetime(days, unit="D").strftime(form)
    dataset = load(write_tables(tmp_path, nodes, edges), split="time:Joined")
    assert dataset.features.numeric[:, 1].tolist() == days.tolist()
    train, validation, test = (days[part] for part in dataset.split.parts.values())
    assert train.max() < validation.min() <= validation.max() < test.min()


def test_day_or_month_first_is_asked_not_guessed():
    nodes, edges = people()
    nodes["joined"] = np.resize(["01/02/2024", "03/04/2024", "05/06/2024"], 60)
    with pytest.raises(InputError, match="--dates day-first or month-first"):
        load((nodes, edges))
    assert load((nodes, edges), dates="day-first").features.numeric[0, 1] == 19723 + 31


def test_a_workbook_equals_its_tables(tmp_path):
    with pd.ExcelWriter(tmp_path / "bank.xlsx") as book:
        for name, frame in zip(("Customers", "Sheet2"), bank(), strict=True):
            frame.to_excel(book, sheet_name=name, index=False, startrow=2)
    assert load(tmp_path / "bank.xlsx").fingerprint == load(bank()).fingerprint


def karate():
    return nx.karate_club_graph()


def test_networkx_graphml_and_gml_agree(tmp_path):
    dataset = load(karate(), label="club")
    weights = {tuple(sorted(map(int, ends))): w for ends, w in listed(dataset, "weight").items()}
    assert weights == nx.get_edge_attributes(karate(), "weight")
    for write, name in ((nx.write_graphml, "k.graphml"), (nx.write_gml, "k.gml")):
        write(karate(), tmp_path / name)
        assert load(tmp_path / name, label="club").fingerprint == dataset.fingerprint
    assert load(nx.DiGraph(karate()), label="club").edges.directed


def test_lists_as_snap_publishes_them_with_a_map_of_features(tmp_path):
    graph = karate()
    pairs = "".join(f"{a} {b}\n" for a, b in graph.edges)
    (tmp_path / "club.txt").write_text(f"# Nodes: 34, Edges: 78\n# FromNodeId\tToNodeId\n{pairs}")
    labels = "".join(f"{n} {int(club == 'Officer')}\n" for n, club in graph.nodes(data="club"))
    (tmp_path / "club-labels.txt").write_text(labels)
    (tmp_path / "words.json").write_text(json.dumps({n: [n % 3, 4] for n in graph}))
    dataset = load(tmp_path)
    assert [dataset.summary()[key] for key in ("nodes", "edges", "classes")] == [34, 78, 2]
    assert dense(dataset.features.numeric)[2].tolist() == [0, 0, 1, 0, 1]
    model = Ensemble(rounds=1, epochs=1).fit(dataset)
    assert (model.outputs(tmp_path) == model.outputs(dataset)).all()


def test_linqs_content_and_cites(tmp_path):
    rows = [f"{100 + n}\t{n % 2}\t{n % 3 // 2}\t{'AB'[n % 5 < 2]}\n" for n in range(30)]
    (tmp_path / "tiny.content").write_text("".join(rows))
    (tmp_path / "tiny.cites").write_text("".join(f"{100 + n}\t{101 + n}\n" for n in range(29)))
    summary = load(tmp_path).summary()
    assert [summary[key] for key in ("edges", "features", "label_names")] == [29, 2, ["A", "B"]]


def test_sdf_equals_smiles_and_named_columns_are_features(tmp_path):
    from rdkit import Chem

    frame = pd.DataFrame({"smiles": [f"{'C' * n}/C=C/O" for n in range(1, 21)]})
    frame = frame.assign(y=np.arange(20) ** 2 / 7, ph=np.resize([6.5, 7.5, 8.5], 20))
    with Chem.SDWriter(str(tmp_path / "m.sdf")) as writer:
        for row in frame.itertuples():
            molecule = Chem.MolFromSmiles(row.smiles)
            molecule.SetProp("y", str(row.y))
            molecule.SetProp("ph", str(row.ph))
            writer.write(molecule)
    how = {"label": "y", "numeric": "ph", "split": "60/20/20"}
    dataset = load(frame, **how)
    assert dataset.of_items(dataset.features.numeric[:, 0]).tolist() == frame.ph.tolist()
    assert load(tmp_path / "m.sdf", **how).fingerprint == dataset.fingerprint


def test_pyg_dgl_and_npz_edges_keep_their_values(tmp_path, dgl):
    ends = torch.tensor([[0, 1, 1, 2, 3, 3], [1, 0, 2, 3, 4, 4]])
    weights, more, y = torch.arange(6.0) + 1, torch.rand(6, 2), torch.arange(20) % 2
    dataset = load(Data(edge_index=ends, edge_weight=weights, edge_attr=more, y=y))
    sums = {"01": 1, "10": 2, "12": 3, "23": 4, "34": 11}
    assert {a + b: value for (a, b), value in listed(dataset, "weight").items()} == sums
    graph = dgl.graph(tuple(ends), num_nodes=20)
    graph.edata["w"], graph.edata["feat"], graph.ndata["label"] = weights, more, y
    arrays = {"edges": ends.T, "edge_weights": weights, "edge_features": more, "node_labels": y}
    np.savez(tmp_path / "g.npz", **{name: each.numpy() for name, each in arrays.items()})
    assert load(graph).fingerprint == load(tmp_path / "g.npz").fingerprint == dataset.fingerprint


def test_bonds_from_smiles_are_ogbs(shared):
    folder = shared / "ogbg_molesol"
    tallies = []
    for dataset in (load(folder), load(folder / "mapping" / "mol.csv.gz")):
        bond = dataset.edges.values.features.categorical[0]
        tallies.append(dict(zip(bond.values, np.bincount(bond.codes), strict=True)))
    assert tallies[0] == tallies[1]
    assert len(load(shared / "MUTAG.zip").edges.values.features.categorical[0].values) == 4


@pytest.mark.parametrize(
    ("name", "label", "expected"),
    [
        ("transfers", "isFraud", {"nodes": 20_000, "directed": True, "edge_features": 2}),
        ("twitch_ptbr", "mature", {"nodes": 1_912, "edges": 31_299, "directed": False}),
    ],
)
def test_real_tables_as_their_owners_saved_them(shared, name, label, expected):
    summary = load(shared / name, label=label).summary()
    assert {key: summary[key] for key in expected} == expected
