"""Predicting reads data as training did, and answers every row."""

import stat
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import people, toy, write_tables

from gnnboost.boosting import Ensemble
from gnnboost.data import DataWarning, InputError, load
from gnnboost.tuning import predict, sweep

NO_EDGES = pd.DataFrame(columns=["source", "target"])
ALCOHOLS = pd.DataFrame({"smiles": [f"{'C' * n}O" for n in range(1, 31)], "y": np.arange(30) / 7})


def customers(count=80):
    random = np.random.default_rng(0)
    nodes = pd.DataFrame(
        {
            "id": [f"c{row}" for row in range(count)],
            "member": random.choice(["Yes", "No"], count),
            "zone": random.choice(["10", "20", "30", None], count),
            "postcode": random.choice(["01234", "12345", "23456"], count),
            "rate": [f"{value:.3f}" for value in random.uniform(0.5, 3, count)],
            "visits": random.integers(0, 9, count).astype(str),
            "joined": pd.to_datetime(random.integers(19000, 19400, count), unit="D"),
            "label": random.choice(["stays", "leaves"], count),
        }
    )
    return nodes.assign(joined=nodes.joined.dt.strftime("%d/%m/%Y"))


@cache
def customer_model():
    dataset = load((customers(), NO_EDGES), categorical="zone")
    return Ensemble(architecture="features", rounds=1, epochs=5, width=8).fit(dataset)


RESPELLINGS = {
    "member": [str, str.upper, str.lower, " {} ".format],
    "zone": [str, "{}.0".format],
    "postcode": [str, lambda code: str(int(code))],
    "rate": [str, lambda rate: rate.replace(".", ","), lambda rate: f"{float(rate):e}"],
    "visits": [str, "{}.0".format],
    "joined": [str, lambda date: "-".join(date.split("/")[::-1])],
}


@given(
    st.lists(st.integers(0, 79), min_size=1, max_size=12, unique=True),
    st.permutations(["id", *RESPELLINGS]),
    st.fixed_dictionaries({name: st.sampled_from(ways) for name, ways in RESPELLINGS.items()}),
    st.sampled_from([",", ";", "\t", "frame"]),
)
def test_a_row_gets_one_prediction_whatever_its_file(tmp_path_factory, rows, order, spell, form):
    whole, model = customers(), customer_model()
    nodes = whole.loc[rows, order]
    for name, way in spell.items():
        nodes[name] = nodes[name].map(way, na_action="ignore")
    data = (nodes, NO_EDGES)
    if form != "frame":
        data = write_tables(tmp_path_factory.mktemp("next"), *data, sep=form)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        # A file of rates such as 1,250 alone is asked about, so its mark is given.
        commas = nodes.rate.str.contains(",").all()
        found = model.predict_proba(model.read(data, decimal=",") if commas else data)
    assert found == pytest.approx(model.predict_proba((whole, NO_EDGES))[rows], abs=1e-5)


def test_one_odd_cell_changes_one_row():
    nodes, model = customers(), customer_model()
    before = model.predict_proba((nodes, NO_EDGES))
    nodes.loc[3, "member"], nodes.loc[7, "visits"] = "Unknown", "many"
    with pytest.warns(DataWarning) as caught:
        after = model.predict_proba((nodes, NO_EDGES))
    assert np.flatnonzero(~np.isclose(before, after).all(axis=1)).tolist() == [3, 7]
    assert np.isnan(after[7]).all()
    said = " ".join(str(each.message) for each in caught)
    assert "Unknown" in said
    assert "row 7 (visits 'many' is not a number)" in said


def test_the_decimal_mark_is_remembered(tmp_path):
    nodes, edges = people()
    nodes["height"] = [f"1,{100 + 7 * row}" for row in range(len(nodes))]
    dataset = load(write_tables(tmp_path, nodes, edges, sep=";"), decimal=",")
    model = Ensemble(rounds=1, epochs=2).fit(dataset)
    assert (model.read(tmp_path).features.numeric == dataset.features.numeric).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rate": None}, "rate is blank in every row"),
        ({"member": None}, "member is blank in every row"),
        ({"rate": 2500.5}, "rate is far out of range"),
    ],
)
def test_new_data_unlike_the_old_is_warned_of(change, message):
    with pytest.warns(DataWarning, match=message):
        customer_model().predict((customers().assign(**change), NO_EDGES))


def test_the_training_data_and_later_dates_raise_no_warning():
    with warnings.catch_warnings(action="error"):
        later = customer_model().predict((customers().assign(joined="2040-01-01"), NO_EDGES))
    assert set(later) <= {"stays", "leaves"}


@pytest.fixture(scope="module")
def molecule_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    Ensemble(rounds=1, epochs=2, width=8).fit(load(ALCOHOLS, split="60/20/20")).save(folder)
    return folder


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_every_row_gets_a_row(molecule_model, tmp_path, name):
    (tmp_path / "new.csv").write_text("name,smiles\na,CCO\nb,C1CC(\nc,\nd,CC[O-].[Na+]\n")
    with pytest.warns(DataWarning) as caught:
        frame = predict(molecule_model, tmp_path / "new.csv", tmp_path / name)
    with pytest.warns(DataWarning):
        numbers = Ensemble.load(molecule_model).predict(tmp_path / "new.csv")
    assert any("sodium" in str(each.message) for each in caught)
    written = (pd.read_csv if name == "out.csv" else pd.read_parquet)(tmp_path / name)
    for found in (frame, written):
        assert found.id.tolist() == ["a", "b", "c", "d"]
        assert found.prediction.to_numpy() == pytest.approx(numbers, nan_ok=True)
        assert found.reason.notna().tolist() == [False, True, True, False]
    assert np.isnan(numbers).tolist() == [False, True, True, False]


@pytest.mark.filterwarnings("ignore::gnnboost.data.DataWarning")
def test_a_file_of_unreadable_rows_alone(molecule_model):
    assert predict(molecule_model, pd.DataFrame({"smiles": ["(", None]})).reason.notna().all()


def test_a_link_and_its_files_mode_are_kept_and_users_files_refused(molecule_model, tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    predict(molecule_model, ALCOHOLS[:2], real)
    real.chmod(0o600)
    link.symlink_to(real)
    predict(molecule_model, ALCOHOLS[:3], link)
    assert link.is_symlink()
    assert (len(pd.read_csv(real)), stat.S_IMODE(real.stat().st_mode)) == (3, 0o600)
    pd.read_csv(real).assign(checked="by me").to_csv(real, index=False)
    with pytest.raises(InputError, match="does not hold predictions"):
        predict(molecule_model, ALCOHOLS, real)


@pytest.mark.parametrize("labels", [[True, False], [0.0, 1.0, None]])
def test_output_columns_have_one_name_from_a_file_and_a_frame(tmp_path, labels):
    nodes, edges = people()
    nodes["label"] = np.resize(np.array(labels), len(nodes))
    from_file = load(write_tables(tmp_path, nodes, edges))
    assert from_file.labels.names == load((nodes, edges)).labels.names
    assert from_file.labels.names in (("False", "True"), ("0", "1"))


def test_a_model_is_not_scored_on_its_training_items():
    nodes, edges = people()
    model = Ensemble(rounds=1, epochs=2).fit((nodes, edges))
    for other in (load((nodes, edges), split_seed=1), load((nodes[::-1], edges))):
        with pytest.raises(InputError, match="were its training items"):
            model.score(other)
    assert 0 <= model.score(load((nodes, edges[edges.source != "7"]))) <= 1


def test_a_sweep_keeps_the_known_labels_of_a_thinned_graph(tmp_path):
    model = Ensemble(rounds=1, epochs=5, label_inputs=True).fit(toy("nodes"))
    model.save(tmp_path)
    points = sweep(tmp_path, toy("nodes"), shares=[0, 0.9, 1])["points"]
    assert points[0]["test"] == model.score(toy("nodes"))
    assert len(points) == 3
