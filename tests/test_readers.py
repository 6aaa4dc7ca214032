import gzip
import os
import pickle
import shutil
import zipfile

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from skimage.io import imsave

from gnnboost.data import InputError, cache, generated, load
from gnnboost.data.features import dense

COUNTS = {
    "cora": {
        "nodes": 2708,
        "edges": 5278,
        "features": 1433,
        "classes": 7,
        "split": [140, 500, 1000],
    },
    "citeseer": {"nodes": 3327, "edges": 4552, "features": 3703, "split": [120, 500, 1000]},
    "amazon_photo.npz": {"nodes": 7650, "edges": 119_081, "features": 745, "classes": 8},
    "amazon_computers.npz": {"nodes": 13_752, "edges": 245_861, "features": 767, "classes": 10},
    "coauthor_cs.npz": {"nodes": 18_333, "edges": 81_894, "features": 6805, "classes": 15},
    "coauthor_physics.npz": {"nodes": 34_493, "edges": 247_962, "features": 8415, "classes": 5},
    "tolokers.npz": {"nodes": 11_758, "edges": 519_000, "features": 10, "metric": "roc-auc"},
    "chameleon_filtered.npz": {"nodes": 890, "edges": 8854, "features": 2325, "classes": 5},
    "MUTAG.zip": {"graphs": 188, "classes": 2},
    "ENZYMES.zip": {"graphs": 600, "classes": 6},
    "PROTEINS.zip": {"graphs": 1113, "classes": 2},
    "IMDB-MULTI.zip": {"graphs": 1500, "classes": 3, "features": 0, "edges": 98_903},
    "REDDIT-BINARY.zip": {"graphs": 2000, "nodes": 859_254, "label_names": [0, 2]},
    "ogbg_molbace": {"graphs": 1513, "metric": "roc-auc", "split": [1210, 151, 152]},
    "ogbg_molesol": {"graphs": 1128, "metric": "rmse", "split": [902, 113, 113]},
    "ogbg_molhiv": {"graphs": 41_127, "metric": "roc-auc", "split": [32_901, 4113, 4113]},
    "ogbg_moltox21": {"graphs": 7831, "task": "multitask", "metric": "roc-auc"},
}


@pytest.mark.parametrize("name", COUNTS)
def test_real_data_has_its_published_counts(shared, name):
    summary = load(shared / name).summary()
    summary["split"] = list(summary["split"].values())
    assert {key: summary[key] for key in COUNTS[name]} == COUNTS[name]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["cora", "citeseer"])
def test_planetoid_matches_pygs_reader(shared, name):
    from torch_geometric.io import read_planetoid_data

    ours, theirs = load(shared / name), read_planetoid_data(str(shared / name), name)
    known = ours.labels.known
    assert (dense(ours.features.numeric) == theirs.x.numpy()).all()
    assert (ours.labels.values[known] == theirs.y.numpy()[known]).all()
    assert ours.split.fingerprint == load(theirs).split.fingerprint
    assert (ours.edges.neighbours == load(theirs).edges.neighbours).all()


def test_counts_in_features_stay_counts_and_sparse(shared):
    numeric = load(shared / "coauthor_cs.npz").features.numeric
    assert sp.issparse(numeric)
    assert (numeric.data > 1).mean() > 0.25


def test_one_of_several_own_splits(shared):
    expected = np.flatnonzero(np.load(shared / "tolokers.npz")["test_masks"][3])
    assert (load(shared / "tolokers.npz", split=3).split.test == expected).all()


def test_a_tu_folder_equals_its_zip(shared, tmp_path):
    zipfile.ZipFile(shared / "ENZYMES.zip").extractall(tmp_path)
    assert load(tmp_path / "ENZYMES").fingerprint == load(shared / "ENZYMES.zip").fingerprint


def test_cluster_follows_its_recipe():
    dataset = load(generated.cluster((40, 5, 5)))
    edges, classes = dataset.edges, dataset.labels.values
    marks = dataset.features.categorical[0].codes
    assert (marks[marks > 0] == classes[marks > 0] + 1).all()
    assert (np.bincount(edges.graph_of_node[marks > 0]) == 6).all()
    same_graph = edges.graph_of_node[:, None] == edges.graph_of_node
    inside = (classes[:, None] == classes) & ~np.eye(edges.nodes, dtype=bool)
    adjacency = edges.matrix().toarray()
    assert adjacency[same_graph & inside].mean() == pytest.approx(0.55, abs=0.02)
    assert adjacency[same_graph & ~inside].mean() == pytest.approx(0.25, abs=0.02)


def test_digits_become_superpixels_or_a_lattice(shared, tmp_path):
    for name, header, size in [("images-idx3", 16, 784), ("labels-idx1", 8, 1)]:
        content = gzip.decompress((shared / "mnist_t10k" / f"t10k-{name}-ubyte.gz").read_bytes())
        first = content[:4] + (40).to_bytes(4) + content[8 : header + 40 * size]
        (tmp_path / f"t10k-{name}-ubyte").write_bytes(first)
    superpixels, lattice = load(tmp_path), load(tmp_path, images="lattice")
    assert superpixels.edges.sizes.max() <= 75
    assert superpixels.edges.degrees.min() >= 8
    assert superpixels.features.count == 3
    assert superpixels.labels.names[superpixels.labels.values[0]] == 7
    assert lattice.summary()["edges"] == 40 * 2 * 28 * 27


def test_pictures_take_their_class_from_their_folder(tmp_path):
    random = np.random.default_rng(0)
    for index in range(20):
        folder = tmp_path / ("cat" if index % 2 else "dog")
        folder.mkdir(exist_ok=True)
        imsave(folder / f"{index}.png", random.integers(256, size=(16, 16, 3), dtype=np.uint8))
    dataset = load(tmp_path)
    assert dataset.labels.names == ("cat", "dog")
    assert dataset.features.count == 5


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("kind", ["planetoid", "npz", "zinc", "pt"])
def test_reading_never_runs_code(shared, tmp_path, kind):
    payload, source = Payload(tmp_path / "ran"), tmp_path / "source"
    if kind == "planetoid":
        shutil.copytree(shared / "cora", source, copy_function=shutil.copyfile)
        source.chmod(0o755)
        (source / "ind.cora.graph").write_bytes(pickle.dumps(payload))
    elif kind == "zinc":
        source.mkdir()
        (source / "train.pickle").write_bytes(pickle.dumps(payload))
    elif kind == "npz":
        np.savez(source := tmp_path / "a.npz", edges=np.array([payload]))
    else:
        torch.save(payload, source := tmp_path / "MNIST_v2.pt")
    with pytest.raises(InputError):
        load(source)
    assert not payload.path.exists()


def test_an_archive_that_expands_without_bound_is_refused(tmp_path):
    block = gzip.compress(b"1,1\n" * 2**22)
    (tmp_path / "edges.csv.gz").write_bytes(block * 20)
    (tmp_path / "nodes.csv").write_text("id,label\n1,a\n")
    with pytest.raises(InputError, match=r"edges\.csv\.gz: it expands"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"edges": np.array([[0, 10**12]])}, "names node 1000000000000"),
        ({"node_features": np.array([[0], [np.inf]] * 5)}, "feature 0 of node 1 is infinite"),
        ({"node_labels": np.zeros(10, int)}, "same label"),
        ({"node_labels": np.arange(4)}, "10 nodes but 4 labels"),
    ],
)
def test_bad_arrays_are_named(tmp_path, changes, cause):
    good = {"edges": [[0, 1]], "node_features": np.ones((10, 1)), "node_labels": np.arange(10) % 2}
    np.savez(tmp_path / "graph.npz", **good | changes)
    with pytest.raises(InputError, match=rf"graph\.npz: .*{cause}"):
        load(tmp_path / "graph.npz")


@pytest.mark.parametrize("name", ["MUTAG.zip", "chameleon_filtered.npz"])
def test_a_truncated_archive_is_bad_input(shared, tmp_path, name):
    (tmp_path / name).write_bytes((shared / name).read_bytes()[:5000])
    with pytest.raises(InputError, match=name):
        load(tmp_path / name)


@pytest.mark.parametrize("name", ["ENZYMES.zip", "cora", "facebook"])
def test_the_cache_gives_the_same_dataset_until_the_source_changes(
    shared, tmp_path, monkeypatch, name
):
    monkeypatch.setattr(cache, "_WORTH_CACHING_SECONDS", 0)
    original = load(shared / name, **({"label": "page_type"} if name == "facebook" else {}))
    source, reads = tmp_path / "file", []

    def read():
        reads.append(1)
        return original

    source.write_text("a")
    cache.cached(source, original.options, read)
    again = cache.cached(source, original.options, read)
    assert len(reads) == 1
    assert again.summary() | {"name": original.name} == original.summary()
    assert again.options == original.options
    assert (again.item_ids == original.item_ids).all()
    source.write_text("b")
    cache.cached(source, original.options, read)
    assert len(reads) == 2
