import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import people, toy

from gnnboost.data import InputError, Labels, Split, load
from gnnboost.data.folds import search_folds, training_folds
from gnnboost.data.splits import choose_split


@given(st.lists(st.integers(1, 60), min_size=2, max_size=5), st.integers(0, 99))
def test_ratios_are_stratified_seeded_and_complete(counts, seed):
    labels = Labels.classes(np.repeat(np.arange(len(counts)), counts))
    split = choose_split("60/20/20", (), labels, seed)
    assert sorted(np.concatenate(list(split.parts.values()))) == list(range(sum(counts)))
    assert split.fingerprint == choose_split("0.6,0.2,0.2", (), labels, seed).fingerprint
    trained = np.bincount(labels.values[split.train], minlength=len(counts))
    assert (np.abs(trained - 0.6 * np.array(counts)) <= 2).all()


def test_a_count_for_each_class():
    dataset = load(toy("nodes"), split="7/11-per-class")
    assert np.bincount(dataset.labels.values[dataset.split.train]).tolist() == [7, 7]
    assert np.bincount(dataset.labels.values[dataset.split.validation]).tolist() == [11, 11]
    assert load(dataset).split.fingerprint == dataset.split.fingerprint


def test_folds_use_each_item_once_and_a_search_never_sees_the_test_part():
    dataset = toy("graphs")
    folds = training_folds(dataset, 5, 0).splits
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(dataset.items))
    assert all(dataset.with_split(fold).split.fingerprint == fold.fingerprint for fold in folds)
    folds = search_folds(dataset, 3, 0).splits
    validated = np.concatenate([fold.validation for fold in folds])
    assert sorted(validated) == sorted({*range(dataset.items)} - {*dataset.split.test})


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("80/20/0", "test part of the split has no labelled item"),
        ("50/20/20", "add up"),
        ("500-per-class", "too few"),
        ("3", "no split 3"),
        ("random", "not a split"),
    ],
)
def test_bad_recipes_are_refused(recipe, cause):
    with pytest.raises(InputError, match=cause):
        load(toy("nodes"), split=recipe)


def test_overlapping_parts_are_refused():
    with pytest.raises(InputError, match=r"overlaps: item 9 .*train and test"):
        toy("nodes").with_split(Split.of(np.arange(10), np.arange(20, 30), np.arange(9, 15)))


def parts_of(split, keys):
    """How many parts each key is found in."""
    held = [set(np.asarray(keys)[part]) for part in split.parts.values()]
    return {sum(key in each for each in held) for key in set(keys)}


def test_copies_of_a_molecule_share_a_part_and_a_fold():
    chains = np.repeat(np.arange(1, 41), 3)
    smiles = [f"O{'C' * n}" if row % 2 else f"{'C' * n}O" for row, n in enumerate(chains)]
    frame = pd.DataFrame({"smiles": smiles, "y": np.random.default_rng(0).random(120)})
    dataset = load(frame, split="80/10/10")
    for split in (dataset.split, *training_folds(dataset, 5, 0).splits):
        assert parts_of(split, chains) == {1}


def test_folds_keep_scaffolds_together():
    rings = np.repeat(np.arange(2, 22), 4)
    smiles = [f"C1{'C' * n}1{'C' * (row % 4)}" for row, n in enumerate(rings)]
    dataset = load(pd.DataFrame({"smiles": smiles, "y": np.random.default_rng(0).random(80)}))
    for split in (*training_folds(dataset, 4, 0).splits, *search_folds(dataset, 3, 0).splits):
        assert parts_of(split, rings) <= {0, 1}


def test_the_users_groups_share_a_part_and_a_fold():
    nodes, edges = people(120)
    nodes["family"] = np.arange(120) // 4
    dataset = load((nodes, edges), group="family")
    assert "family" not in dataset.features.names
    for split in (dataset.split, *training_folds(dataset, 3, 0).splits):
        assert parts_of(split, nodes.family) <= {0, 1}


def test_folds_of_a_search_train_on_as_many_labels_as_its_winner():
    dataset = load(toy("nodes"), split="7/40-per-class")
    assert {len(fold.train) for fold in search_folds(dataset, 3, 0).splits} == {14}


def test_a_test_part_of_one_class_is_dealt_again_or_refused():
    rings = np.append(np.repeat(np.arange(2, 27), 2), np.arange(27, 37))
    smiles = [f"C1{'C' * n}1{'C' * (row % 5)}" for row, n in enumerate(rings)]
    frame = pd.DataFrame({"smiles": smiles, "y": np.where(rings < 27, rings % 2, 0)})
    dataset = load(frame, metric="accuracy")
    assert set(dataset.labels.values[dataset.split.test]) == {0, 1}
    frame["split"] = np.where(rings < 27, np.resize(["train", "validation"], 60), "test")
    with pytest.raises(InputError, match="test part holds only the class 0"):
        load(frame, metric="accuracy")
