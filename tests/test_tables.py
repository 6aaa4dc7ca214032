import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import people, write_tables

from gnnboost.data import InputError, load
from gnnboost.data.encoding import Encoding
from gnnboost.data.features import dense


@pytest.fixture
def folder(tmp_path):
    return write_tables(tmp_path / "people", *people())


def rewrite(folder, change, names=("nodes.csv", "edges.csv")):
    for name in names:
        text = (folder / name).read_text(encoding="utf-8")
        (folder / name).write_bytes(change(text).encode())


def essence(dataset):
    names = dataset.features.names, [column.name for column in dataset.features.categorical]
    return dataset.fingerprint, dataset.split.fingerprint, dataset.ids.tolist(), names


def test_the_obvious_case_needs_no_options(folder):
    dataset = load(folder)
    assert dataset.ids[:3].tolist() == ["007", "NA", "7"]
    assert dataset.labels.names == ("blue", "red")
    assert (~dataset.labels.known).sum() == 4
    assert dataset.features.names == ("height",)
    assert dataset.features.categorical[0].values == ("Bern", "NA", "Zürich")
    assert dataset.summary()["edges"] == 120
    assert any("name left out" in note for note in dataset.notes)
    assert any("one-way" in note for note in dataset.notes)


def spaced_header(text):
    header, body = text.split("\n", 1)
    return " " + header.upper().replace(",", " , ") + "\n" + body


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        spaced_header,
        lambda text: "\n" + text.replace("\n", "\n\n  \n,\n", 3) + ",,,,\n\n",
        lambda text: "Exported data\n\n" + text,
        lambda text: "\ufeffExport, 2 January,,,\n" + text,
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace("ü", "u\u0308", 3),
        str.rstrip,
    ],
)
def test_files_as_people_save_them(folder, change):
    clean = essence(load(folder))
    rewrite(folder, change)
    assert essence(load(folder)) == clean


@given(st.sampled_from(";\t|,"), st.sampled_from(".,"), st.sampled_from([0, 1, 2]))
def test_separators_decimal_marks_and_quoting(tmp_path_factory, separator, decimal, quoting):
    folder = tmp_path_factory.mktemp("people")
    nodes, edges = people()
    saved = nodes.assign(height=nodes.height.astype("string").str.replace(".", decimal))
    write_tables(folder, saved, edges, sep=separator, quoting=quoting)
    assert essence(load(folder)) == essence(load((nodes, edges)))


def test_parquet_and_frames_equal_csv(folder, tmp_path):
    nodes, edges = people()
    nodes.to_parquet(tmp_path / "vertices.parquet")
    edges.to_parquet(tmp_path / "links.parquet")
    clean = essence(load(folder))
    assert essence(load(tmp_path)) == clean
    assert essence(load({"nodes": nodes.set_index("id"), "edges": edges})) == clean


def test_thousands_or_decimals_is_asked_not_guessed(tmp_path):
    nodes, edges = people()
    nodes["height"] = [f"1,{100 + row}" for row in range(len(nodes))]
    write_tables(tmp_path, nodes, edges, sep=";")
    with pytest.raises(InputError, match="line 2: height '1,100' may hold decimals or thousands"):
        load(tmp_path)
    assert load(tmp_path, decimal=",").features.numeric[0, 0] == pytest.approx(1.1)
    write_tables(tmp_path, nodes.assign(score="0,5", height="1.200"), edges, sep=";")
    assert load(tmp_path).features.numeric[0].tolist() == [1200, 0.5]


def with_line(number, change):
    def apply(text):
        lines = text.split("\n")
        lines[number - 1] = change(lines[number - 1])
        return "Title\n\n" + "\n".join(lines)

    return apply


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("edges.csv", with_line(4, lambda _: ",p9"), "line 6: source is empty"),
        ("edges.csv", lambda text: text.split("\n", 1)[1], "line 1: this is an edge"),
        (
            "nodes.csv",
            with_line(9, lambda _: "p3,x,1,Bern,red"),
            "line 11: id 'p3' is repeated from line 7",
        ),
        (
            "nodes.csv",
            with_line(9, lambda _: "p7,x,inf,Bern,red"),
            "line 11: height 'inf' is infinite",
        ),
        (
            "nodes.csv",
            with_line(9, lambda _: "p7,x,tall,Bern,red"),
            "line 11: height 'tall' is not a number",
        ),
        (
            "nodes.csv",
            lambda text: text.replace("blue", "red"),
            "line 2: label 'red' is the only class",
        ),
        ("nodes.csv", lambda text: text[:-9], "line 61: the header has 5 .* cut short"),
        ("nodes.csv", with_line(9, lambda _: "p7,x,1,Bern,RED"), "line 11: label 'RED' is nearly"),
        ("nodes.csv", lambda text: text[:-1] + '"re', "line 61: a quote is never closed"),
    ],
)
def test_bad_tables_get_one_message_with_file_and_line(folder, cli, name, change, message):
    rewrite(folder, change, [name])
    with pytest.raises(InputError, match=f"{name}, {message}"):
        load(folder)
    code, output, errors = cli("data", folder)
    assert (code, output, errors.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("column", ["height", "label"])
@pytest.mark.parametrize("cells", [["1.5", "(2.5)"], ["12.5%", "7%"], ["0.5"] * 9 + ["#DIV/0!"]])
def test_numbers_in_other_dress_do_not_become_categories(column, cells):
    nodes, edges = people()
    with pytest.raises(InputError, match="is not a number"):
        load((nodes.assign(**{column: np.resize(cells, len(nodes))}), edges))


def test_other_encodings_and_wrong_column_names_are_named(folder):
    with pytest.raises(InputError, match=r"no column 'hieght'\. Did you mean 'height'"):
        load(folder, ignore="hieght")
    (folder / "nodes.csv").write_bytes((folder / "nodes.csv").read_text().encode("cp1252"))
    with pytest.raises(InputError, match=r"nodes\.csv is not UTF-8"):
        load(folder)


def test_ids_and_prose_do_not_become_features_unless_asked():
    nodes, edges = people()
    rows = np.arange(len(nodes))
    nodes = nodes.assign(row=rows, account_id=rows * 977, phone=790_000_000 + rows * 1013)
    nodes = nodes.assign(office_id=rows % 3, remark="it is a long story that is often told")
    dataset = load((nodes, edges))
    assert dataset.options.numeric == ("height",)
    assert dataset.options.categorical == ("home_town", "office_id")
    assert load((nodes, edges), numeric="row").options.numeric == ("height", "row")


def test_scaling_and_vocabularies_come_from_training_items():
    nodes, edges = people()
    nodes["part"] = ["Train"] * 30 + ["valid"] * 10 + ["TEST"] * 20
    nodes.loc[45, ["height", "home town"]] = [1000.0, "Basel"]
    dataset = load((nodes, edges), split="part")
    encoding = Encoding.fit(dataset, "standard")
    assert dataset.split.validation.tolist() == list(range(30, 40))
    assert encoding.centres == pytest.approx([nodes.height[:30].mean()])
    assert encoding.vocabularies == {"home_town": ["Bern", "NA", "Zürich"]}
    inputs = dense(encoding.apply(dataset.features))
    assert inputs[5, :2].tolist() == [0, 1]  # a gap is the mean, and is flagged
    assert inputs[45, 2:].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["01", "1", "-1"], ("-1", "01", "1")),
        (["0", "1", "NA"], ("0", "1")),
        (["EU", "NA", "AS"], ("AS", "EU", "NA")),
        ([0.5, 1.5, 2.25], "regression"),
    ],
)
def test_the_task_follows_the_labels(values, expected):
    nodes, edges = people()
    labels = load((nodes.assign(label=values * 20), edges)).labels
    assert expected in (labels.names, labels.task)


def test_a_graph_table_with_node_ids_that_restart_and_several_targets():
    graphs = pd.DataFrame({"graph": [f"g{n}" for n in range(40)], "a": [0, 1] * 20, "heat": 0.5})
    graphs["b"] = [1, None, 0, 1] * 10
    nodes = pd.DataFrame([(n, g) for n in range(3) for g in graphs.graph], columns=["id", "graph"])
    edges = pd.DataFrame({"graph": graphs.graph, "source": 0, "target": 2})
    dataset = load((nodes, edges, graphs), label=["a", "b"], split="50/25/25")
    assert (dataset.level, dataset.labels.task, dataset.ids[1]) == ("graph", "multitask", "g1")
    assert dataset.edges.degrees.tolist() == [1, 0, 1] * 40
    assert dataset.features.names == ("heat",)


def test_facebook_as_its_owners_saved_it(shared):
    summary = load(shared / "facebook", label="page_type").summary()
    expected = {"nodes": 22_470, "edges": 170_823, "classes": 4, "features": 0}
    assert {key: summary[key] for key in expected} == expected


def test_smiles_give_ogbs_graphs_features_and_scaffold_split(shared):
    ogb = load(shared / "ogbg_molbace")
    table = load(shared / "ogbg_molbace" / "mapping" / "mol.csv.gz")
    assert (table.edges.neighbours == ogb.edges.neighbours).all()
    assert (table.labels.values == ogb.labels.values).all()
    for ours, theirs in zip(table.features.categorical, ogb.features.categorical, strict=True):
        assert (
            np.array(ours.values)[ours.codes] == np.array(theirs.values)[theirs.codes]
        ).mean() > 0.99
    assert table.summary()["split"] == ogb.summary()["split"]
    assert np.isin(table.split.test, ogb.split.test).mean() > 0.95


def test_unreadable_smiles_are_reported_by_line(tmp_path):
    rows = [f"{'C' * n}O;{n},5" for n in range(1, 21)]
    rows[3] = "C1CC(;2,5"
    (tmp_path / "m.csv").write_text("Assay 7\n\nSMILES;logP\n" + "\n".join(rows))
    dataset = load(tmp_path / "m.csv", split="60/20/20")
    assert dataset.notes == ("unreadable SMILES left out (1): line 7",)
    assert dataset.labels.values[:4, 0].tolist() == [1.5, 2.5, 3.5, 5.5]


def test_an_edge_between_nodes_named_as_columns_is_not_a_header(tmp_path):
    (tmp_path / "nodes.csv").write_text(
        "id,label\n" + "".join(f"{c},{ord(c) % 2}\n" for c in "STUVWX")
    )
    (tmp_path / "edges.csv").write_text("a,b\nS,T\nT,U\nU,V\nV,W\n")
    assert load(tmp_path, split="34/33/33").summary()["edges"] == 4


def test_points_that_may_group_thousands_are_asked_about(tmp_path):
    nodes, edges = people()
    write_tables(tmp_path, nodes.assign(height=np.resize(["6.979", "346"], 60)), edges, sep=";")
    with pytest.raises(InputError, match="may hold decimals or thousands"):
        load(tmp_path)


@pytest.mark.parametrize("name", ["Total", "Grand total:", None, "Yhteensä"])
def test_a_total_row_is_left_out(tmp_path, name):
    nodes, edges = people()
    nodes["label"] = np.arange(60) % 7 + 0.5
    clean = load(write_tables(tmp_path, nodes, edges))
    nodes.loc[60, ["id", "label"]] = name, nodes.label.sum()
    dataset = load(write_tables(tmp_path, nodes, edges))
    assert essence(dataset) == essence(clean)
    assert "total rows left out: 1, from nodes.csv, line 62" in dataset.notes


def test_text_among_numbers_is_asked_about_and_may_be_a_gap():
    nodes, edges = people()
    nodes["height"] = nodes.height.astype(object).where(np.arange(60) % 4 > 0, "<0.3")
    with pytest.raises(InputError, match="--numeric height"):
        load((nodes, edges))
    assert np.isnan(load((nodes, edges), numeric="height").features.numeric[::4]).all()


def test_ids_that_became_floats_still_match(tmp_path):
    nodes = pd.DataFrame({"id": range(30), "label": np.arange(30) % 2})
    edges = pd.DataFrame({"source": np.arange(29.0), "target": np.arange(1.0, 30)})
    summary = load(write_tables(tmp_path, nodes, edges)).summary()
    assert (summary["nodes"], summary["edges"]) == (30, 29)


@pytest.mark.parametrize("scaling", ["none", "row-sum", "standard", "quantile"])
def test_a_gap_is_the_training_mean_under_every_scaling(scaling):
    nodes, edges = people()
    dataset = load((nodes, edges))
    encoding, filled = Encoding.fit(dataset, scaling), nodes.height[dataset.split.train].mean()
    gapped = dense(encoding.apply(dataset.features))[5]
    whole = dense(encoding.apply(load((nodes.fillna({"height": filled}), edges)).features))[5]
    assert np.count_nonzero(~np.isclose(gapped, whole, atol=1e-5)) == len(encoding.gapped)
