"""Small datasets for the tests, and ways to look into a study."""

import gzip
import json
import socket
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from hypothesis import strategies as st

from gnnboost.data import Dataset, Features, Labels, clean_edges, load
from gnnboost.store.folder import StudyFolder
from gnnboost.store.runs import find_study
from gnnboost.store.tracking import open_client, session

ROOT = Path(__file__).parent.parent
TASKS = ("nodes", "nodes-in-sets", "graphs", "regression", "multitask")
GNNBOOST = [sys.executable, "-m", "gnnboost.cli"]
SMILES = [
    f"{'C' * length}{rest}"
    for length in (1, 2, 3)
    for rest in ("O", "c1ccccc1", "C1CC1", "c1ccncc1", "C1CCOC1", "C1CCCCC1", "c1ccsc1", "N1CCC1")
]
QUICK = {"rounds": {"low": 1, "high": 3}, "width": 8, "epochs": 5}
QUICK |= {"tree_count": 20, "kernel_steps": 2, "kernel_landmarks": 100}
QUICK_FLAGS = ["--data", "demo", "--set", *(f"{n}={json.dumps(v)}" for n, v in QUICK.items())]


def random_edges(sizes, chances, seed=0):
    random, ends, start = np.random.default_rng(seed), [], 0
    for size, chance in zip(sizes, np.broadcast_to(chances, len(sizes)), strict=True):
        ends.append(start + np.array(np.triu(random.random((size, size)) < chance, 1).nonzero()))
        start += size
    return clean_edges(*np.hstack(ends), np.array(sizes))[0]


graph_sets = st.builds(
    random_edges,
    st.lists(st.integers(1, 12), min_size=1, max_size=6),
    st.floats(0, 1),
    st.integers(0, 999),
)


@cache
def toy(task):
    """A problem that features alone, and edges alone, each say much about."""
    random = np.random.default_rng(0)
    if task in ("nodes", "nodes-in-sets"):
        sizes = [240] if task == "nodes" else [30] * 8
        hidden = random.integers(2, size=240)
        graph = np.repeat(np.arange(len(sizes)), sizes)
        chance = np.where(hidden, 14, 3)[:, None] * (hidden[:, None] == hidden) * 2 / sizes[0]
        linked = np.triu(random.random((240, 240)) < chance, 1) & (graph[:, None] == graph)
        edges, level, of_node = clean_edges(*linked.nonzero(), np.array(sizes))[0], "node", hidden
    else:
        hidden, sizes = random.integers(2, size=120), random.integers(7, 12, size=120)
        edges = random_edges(sizes, np.where(hidden, 0.95, 0.15))
        level, of_node = "graph", np.repeat(hidden, sizes)
    features = random.normal(size=(edges.nodes, 4)) + 2 * of_node[:, None] * [1, -1, 0, 0]
    labels = Labels.classes(hidden)
    if task == "regression":
        labels = Labels.columns(task, 100 + 10 * hidden + random.normal(size=len(hidden)))
    if task == "multitask":
        both = np.stack([hidden, 1 - hidden], axis=1).astype(float)
        labels = Labels.columns(task, np.where(random.random(both.shape) < 0.2, np.nan, both))
    return load(Dataset(edges, Features.of(edges.nodes, features), labels, level), split="60/20/20")


def people(count=60):
    """A node table and an edge table, with the kinds of column that real ones have."""
    random = np.random.default_rng(0)
    team = np.arange(count) % 2
    ids = ["007", "NA", "7", *(f"p{index}" for index in range(3, count))]
    nodes = pd.DataFrame(
        {
            "id": ids,
            "name": [f"Person {index}, junior" for index in range(count)],
            "height": np.round(1.6 + 0.2 * team + random.normal(0, 0.03, count), 2),
            "home town": random.choice(["Bern", "Zürich", "NA"], count),
            "label": np.array(["red", "blue"], object)[team],
        }
    )
    nodes.loc[5, "height"], nodes.loc[count - 4 :, "label"] = np.nan, None
    pairs = [(ids[index], ids[(index + step) % count]) for index in range(count) for step in (2, 4)]
    return nodes, pd.DataFrame(pairs, columns=["source", "target"])


def payments(seed=0):
    """Accounts and transfers. An account's label says whether it is paid large amounts."""
    random, ids = np.random.default_rng(seed), np.array([f"a{n}" for n in range(150)])
    rich, (payer, payee) = random.integers(2, size=150), random.integers(150, size=(2, 1200))
    amounts = np.round(np.exp(random.normal(size=1200) + 3 * rich[payee]), 2)
    edges = pd.DataFrame({"payer": ids[payer], "payee": ids[payee], "amount": amounts})
    return pd.DataFrame({"id": ids, "label": rich}), edges


def write_tables(folder, nodes, edges, **how):
    folder.mkdir(exist_ok=True)
    nodes.to_csv(folder / "nodes.csv", index=False, **how)
    edges.to_csv(folder / "edges.csv", index=False, **how)
    return folder


def write_digits(folder, halves=("t10k",)):
    """Forty 4x4 pictures in MNIST's files. Their label says which half is bright."""
    folder.mkdir(exist_ok=True)
    labels = np.arange(40, dtype=np.uint8) % 2
    pixels = np.random.default_rng(0).integers(50, size=(40, 2, 8), dtype=np.uint8)
    pixels[np.arange(40), labels] += 200
    for half in halves:
        for name, array in {"images-idx3": pixels.reshape(40, 4, 4), "labels-idx1": labels}.items():
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (folder / f"{half}-{name}-ubyte.gz").write_bytes(
                gzip.compress(header + array.tobytes())
            )
    return str(folder)


def gnnboost(*arguments, **how):
    """Runs a command in a process of its own, and gives its JSON."""
    done = subprocess.run(
        [*GNNBOOST, *map(str, arguments), "--json"], capture_output=True, text=True, **how
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def inline_search(data, out, *, clock=time.time, **named):
    """A search in this process, which by default has no controls and no report."""
    from gnnboost.tuning import search
    from gnnboost.tuning.execution.inline import Inline

    return search(data, out, executor=Inline(clock=clock), **{"seeds": 0, "report": False} | named)


def study_of(out, storage=None):
    return optuna.load_study(study_name=None, storage=storage or f"sqlite:///{out}/optuna.db")


def runs_of(out, kind=None, tracking_uri=None):
    folder = StudyFolder(out)
    with session(tracking_uri):
        study = find_study(client := open_client(folder, tracking_uri), folder.read_manifest().name)
        runs = [client.get_run(run.id) for run in (study.parent, *study.children)]
    return client, [run for run in runs if kind in (None, run.data.tags["gnnboost.kind"])]


def predictions_of(out, run):
    return pd.read_parquet(out / "artifacts" / run.info.run_id / "artifacts/predictions.parquet")


def assert_whole(out, trials, storage=None, tracking_uri=None):
    """Exactly these many trials finished, once each, and both stores agree and are at rest."""
    study, (client, runs) = study_of(out, storage), runs_of(out, tracking_uri=tracking_uri)
    finished = [trial for trial in study.trials if trial.state.name in ("COMPLETE", "PRUNED")]
    assert len(finished) == trials
    assert not [trial for trial in study.trials if trial.state.name == "RUNNING"]
    assert not [run for run in runs if run.info.status == "RUNNING"]
    done = [
        run for run in runs if run.info.status == "FINISHED" and "gnnboost.key" in run.data.tags
    ]
    assert len({run.data.tags["gnnboost.key"] for run in done}) == len(done)
    by_id = {run.info.run_id: run for run in done if run.data.tags["gnnboost.kind"] == "trial"}
    assert set(by_id) == {trial.user_attrs["mlflow_run_id"] for trial in finished}
    for trial in finished:
        run = by_id[trial.user_attrs["mlflow_run_id"]]
        assert run.data.tags["optuna.trial"] == str(trial.number)
        assert run.data.metrics["validation"] == trial.values[0]
        assert "predictions.parquet" in [a.path for a in client.list_artifacts(run.info.run_id)]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.time() + seconds
    while not (result := condition()):
        assert time.time() < deadline, "waited too long"
        time.sleep(0.05)
    return result
