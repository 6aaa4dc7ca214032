"""A saved model is an MLflow model that installs, takes JSON and is served."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from samples import free_port, people, toy, wait_until, write_tables

from gnnboost.boosting import Ensemble
from gnnboost.store.tracking import quiet_variables
from gnnboost.tuning import predict, train

MOLECULES = pd.DataFrame(
    {
        "smiles": [f"{'C' * n}O" for n in range(1, 31)],
        "ph": np.arange(30) % 4,
        "y": np.arange(30) / 7,
    }
)


def records(frame):
    return json.loads(frame.to_json(orient="records"))


def loaded(out):
    import mlflow

    return mlflow.pyfunc.load_model(str(out / "model"))


@pytest.mark.parametrize(
    ("data", "how"),
    [
        (people, {"label_inputs": True}),
        (lambda: MOLECULES, {"label": "y", "numeric": "ph", "split": "60/20/20"}),
        (lambda: toy("multitask"), {}),
    ],
)
def test_a_model_answers_its_own_example_in_the_form_of_its_signature(tmp_path, data, how):
    train(data(), tmp_path, rounds=1, epochs=1, **how)
    model = loaded(tmp_path)
    answer, signature = model.predict(model.input_example), model.metadata.signature
    assert answer.notna().all(axis=None)
    assert list(answer) == signature.outputs.input_names()
    assert list(model.input_example) == signature.inputs.input_names()


def test_a_model_of_tensors_takes_them_as_records(tmp_path):
    dataset = toy("graphs")
    train(dataset, tmp_path, rounds=1, epochs=2)
    edges, vectors = dataset.edges, dataset.features.numeric.tolist()
    nodes = pd.DataFrame({"id": range(edges.nodes), "graph": edges.graph_of_node, "x": vectors})
    links = pd.DataFrame({"source": edges.rows, "target": edges.neighbours})
    answer = loaded(tmp_path).predict({"nodes": records(nodes), "edges": records(links)})
    expected = Ensemble.load(tmp_path).outputs(dataset)
    assert answer.iloc[:, 2:].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_a_node_model_is_served_by_its_own_wheel_over_http(tmp_path):
    nodes, edges = people()
    edges["amount"] = np.arange(len(edges)) % 7
    tables, model = write_tables(tmp_path / "tables", nodes, edges), tmp_path / "out" / "model"
    train(tables, model.parent, rounds=1, epochs=5)
    wheel, *others = (model / "requirements.txt").read_text().splitlines()
    assert not [line for line in others if "gnnboost" in line or "==" not in line]
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-index",
        "--no-deps",
        "--no-compile",
    ]
    subprocess.run([*install, "--target", tmp_path / "site", wheel], cwd=model, check=True)
    assert "gnnboost/analysis/report.html.jinja" in zipfile.ZipFile(model / wheel).namelist()

    port, path = free_port(), f"{sys.prefix}/bin:{os.environ['PATH']}"
    variables = (
        os.environ | quiet_variables() | {"PYTHONPATH": str(tmp_path / "site"), "PATH": path}
    )
    serve = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager", "local"]
    server = subprocess.Popen(
        [*serve, "-m", model, "-p", str(port)], env=variables, cwd=tmp_path, start_new_session=True
    )

    def post(inputs):
        body, kind = json.dumps({"inputs": inputs}).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, kind)
        try:
            return 200, json.load(urllib.request.urlopen(request))["predictions"]
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)["message"].rpartition("Error: ")[2]
        except OSError:
            assert server.poll() is None
            return None

    try:
        nodes["height"] = nodes.height.astype(object).where(nodes.id != "p9", "tall")
        payload = {"nodes": records(nodes), "edges": records(edges)}
        status, rows = wait_until(lambda: post(payload))
        with pytest.warns(UserWarning, match="tall"):
            expected = predict(model, (nodes, edges))
        assert (status, rows[9]["prediction"], rows[9]["probability_red"]) == (200, None, None)
        pd.testing.assert_frame_equal(pd.DataFrame(rows), expected, check_dtype=False)
        for inputs, cause in [
            ({"nodes": payload["nodes"]}, "records for nodes and edges"),
            (payload | {"edges": records(edges[["source", "target"]])}, "columns: amount"),
            (payload | {"nodes": [1, 2]}, "must be an object"),
            (str(tables), "records for nodes and edges"),
        ]:
            status, message = post(inputs)
            assert status == 400
            assert cause in message
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
