"""Named datasets, fetched from a server on loopback that is laid out as the publishers' are."""

import functools
import http.server
import pickle
import re
import shutil
import threading
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import write_digits

from gnnboost.data import InputError, catalogue, load


class Publisher(http.server.SimpleHTTPRequestHandler):
    lost_bytes, announces_length = 0, True

    def send_header(self, name, value):
        if self.announces_length or name != "Content-Length":
            super().send_header(name, value)

    def copyfile(self, source, target):
        target.write(source.read()[: -self.lost_bytes or None])


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The folder that stands in for every publisher. Each address keeps its own file name."""
    folder = tmp_path / "published"
    folder.mkdir()
    monkeypatch.setenv("GNNBOOST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Publisher, directory=folder)
    server, find = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler), catalogue.find

    def find_here(name):
        row, base = find(name), f"http://127.0.0.1:{server.server_port}"
        return replace(
            row, addresses=lambda: [f"{base}/{a.split('/')[-1]}" for a in row.addresses()]
        )

    monkeypatch.setattr(catalogue, "find", find_here)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield folder
    server.shutdown()
    server.server_close()


def zipped(path, folder, inside):
    with zipfile.ZipFile(path, "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, f"{inside}/{file.relative_to(folder)}")


@pytest.mark.parametrize(
    ("name", "path", "published_as"),
    [
        ("Cora", "cora", None),
        ("citeseer", "citeseer", None),
        ("pubmed", "cora", None),
        ("amazon-photo", "amazon_photo.npz", "amazon_electronics_photo.npz"),
        ("amazon_computers", "amazon_computers.npz", "amazon_electronics_computers.npz"),
        ("coauthor-cs", "coauthor_cs.npz", "ms_academic_cs.npz"),
        ("coauthor-physics", "coauthor_physics.npz", "ms_academic_phy.npz"),
        ("tolokers", "tolokers.npz", "tolokers.npz"),
        ("mutag", "MUTAG.zip", "MUTAG.zip"),
        ("tu:ENZYMES", "ENZYMES.zip", "ENZYMES.zip"),
        ("ogbg-molbace", "ogbg_molbace", "bace.zip"),
        ("ogbg-molesol", "ogbg_molesol", "esol.zip"),
        ("ogbg-moltox21", "ogbg_moltox21", "tox21.zip"),
    ],
)
def test_a_name_gives_what_the_path_gives_and_then_works_offline(
    shared, published, name, path, published_as
):
    source = shared / path
    if published_as is None:
        for file in source.iterdir():
            shutil.copyfile(file, published / file.name.replace(path, name.lower()))
    elif source.is_dir():
        zipped(published / published_as, source, published_as.removesuffix(".zip"))
    else:
        shutil.copyfile(source, published / published_as)
    by_name, by_path = load(name).summary(), load(source).summary()
    assert by_name | {"name": ""} == by_path | {"name": ""}
    shutil.rmtree(published)
    assert load(name).summary() == by_name


def test_a_failed_download_says_what_to_put_where_and_leaves_nothing(shared, published, tmp_path):
    shutil.copyfile(shared / "cora" / "ind.cora.x", published / "ind.cora.x")
    with pytest.raises(InputError, match=r"put ind\.cora\.x, .*test\.index in .*cache/cora"):
        load("cora")
    assert list((tmp_path / "cache").iterdir()) == []


@pytest.fixture
def graph_file(published):
    ring = np.arange(30)
    edges = np.column_stack([ring, np.roll(ring, 1)])
    masks = {f"{part}_masks": [ring % 3 == i] for i, part in enumerate(["train", "val", "test"])}
    file = published / "tolokers.npz"
    np.savez(file, node_features=np.eye(30), node_labels=ring % 2, edges=edges, **masks)
    return file


@pytest.mark.parametrize(
    ("announced", "message"), [(True, "Could not download.*incomplete"), (False, "not kept")]
)
def test_a_download_that_breaks_off_is_not_kept(graph_file, monkeypatch, announced, message):
    monkeypatch.setattr(Publisher, "announces_length", announced)
    monkeypatch.setattr(Publisher, "lost_bytes", 40)
    with pytest.raises(InputError, match=message):
        load("tolokers")
    monkeypatch.setattr(Publisher, "lost_bytes", 0)
    assert load("tolokers").items == 30


@pytest.mark.parametrize("kept", [0, 100, -40])
def test_the_advice_for_a_damaged_file_in_the_cache_works(graph_file, tmp_path, kept):
    damaged = tmp_path / "cache" / "tolokers" / graph_file.name
    damaged.parent.mkdir(parents=True)
    damaged.write_bytes(graph_file.read_bytes()[:kept])
    with pytest.raises(InputError) as raised:
        load("tolokers")
    assert damaged.exists()
    shutil.rmtree(re.search(r"delete (.*) to fetch", str(raised.value))[1])
    assert load("tolokers").items == 30


def test_zinc_in_its_publishers_layout(published, tmp_path):
    def molecule(index):
        bonds = torch.tensor([[0, 1, 0], [1, 0, 2], [0, 2, 0]], dtype=torch.int8)
        atoms = torch.tensor([0, index, 27], dtype=torch.int8)
        target = torch.tensor([index / 2])
        return {"atom_type": atoms, "bond_type": bonds, "logP_SA_cycle_normalized": target}

    (tmp_path / "files").mkdir()
    for part in ("train", "val", "test"):
        (tmp_path / "files" / f"{part}.pickle").write_bytes(
            pickle.dumps([*map(molecule, range(6))])
        )
        (published / f"{part}.index").write_text("4,1,2\n")
    zipped(published / "molecules.zip", tmp_path / "files", "molecules")
    dataset = load("zinc")
    assert dataset.labels.values[dataset.split.test, 0].tolist() == [2, 0.5, 1]
    assert (dataset.metric, dataset.summary()["edges"]) == ("mae", 18)


@pytest.mark.parametrize(("name", "channels"), [("MNIST", 1), ("CIFAR10", 3)])
def test_superpixels_in_their_publishers_layout(published, tmp_path, name, channels):
    def graph(label):
        ends, y = torch.tensor([[0, 1], [1, 2]]), torch.tensor([label])
        return {"x": torch.rand(3, channels), "pos": torch.rand(3, 2), "edge_index": ends, "y": y}

    (tmp_path / "files").mkdir()
    parts = [[graph(index % 2) for index in range(count)] for count in (6, 2, 4)]
    torch.save(parts, tmp_path / "files" / f"{name}_v2.pt")
    zipped(published / f"{name}_v2.zip", tmp_path / "files", ".")
    summary = load(name).summary()
    assert summary["split"] == {"train": 6, "validation": 2, "test": 4}
    assert summary["features"] == channels + 2


def test_mnist_images_in_their_publishers_layout(published):
    write_digits(published, ("train", "t10k"))
    summary = load("mnist-images", images="lattice").summary()
    assert (summary["graphs"], summary["nodes"], summary["edges"]) == (80, 80 * 16, 80 * 24)


def test_arxiv_in_its_publishers_layout(published, tmp_path):
    files = {
        "raw/edge": [[0, 1], [2, 1]],
        "raw/num-node-list": [9],
        "raw/num-edge-list": [2],
        "raw/node-feat": np.linspace(-1, 1, 9 * 128).reshape(9, 128),
        "raw/node-label": np.arange(9) % 3,
        "split/time/train": [0, 1, 2, 3],
        "split/time/valid": [4, 5],
        "split/time/test": [6, 7, 8],
    }
    for name, values in files.items():
        path = tmp_path / "files" / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, values, "%g", ",")
    zipped(published / "arxiv.zip", tmp_path / "files", "arxiv")
    summary = load("ogbn-arxiv").summary()
    expected = {"level": "node", "features": 128, "classes": 3, "edges": 2, "metric": "accuracy"}
    assert {key: summary[key] for key in expected} == expected


def test_a_mistyped_name_gets_a_suggestion_and_a_like_named_folder_is_no_obstacle(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Did you mean 'citeseer'"):
        load("citeser")
    (tmp_path / "demo").mkdir()
    assert load("demo").name == "demo"
