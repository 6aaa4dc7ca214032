"""The files that make a saved model's folder an MLflow model, which can be served anywhere."""

import base64
import hashlib
import io
import json
import platform
import re
import warnings
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

_SOURCE = Path(__file__).parent.parent
_PACKAGES = ("analysis", "boosting", "cli", "data", "models", "store", "tuning")
_REQUIREMENTS, _EXAMPLE, _SERVING = (
    "requirements.txt",
    "input_example.json",
    "serving_input_example.json",
)


def mlflow_files(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> dict[str, bytes]:
    """`inputs` is an example payload, and `outputs` an example of one row of the answer."""
    import pandas as pd
    from mlflow.models import Model, infer_signature
    from mlflow.pyfunc import add_to_model

    with warnings.catch_warnings(action="ignore"):  # that an integer column cannot have gaps
        signature = infer_signature(dict(inputs), pd.DataFrame([outputs]))
    # The model checks its own input. MLflow's check would refuse paths and frames in Python, and
    # over HTTP a gap or a whole number among floats.
    signature._is_signature_from_type_hint = True
    about = {"artifact_path": _EXAMPLE, "type": "json_object", "serving_input_path": _SERVING}
    model = Model(signature=signature, saved_input_example_info=about)
    # MLflow hands the loader the model's own folder, so nothing is copied or pickled.
    environments = {"python_env": "python_env.yaml", "conda_env": "conda.yaml"}
    add_to_model(model, loader_module="gnnboost.tuning.serving", **environments)
    name, wheel = _wheel()
    python, listed = platform.python_version(), [f"-r {_REQUIREMENTS}"]
    conda = [f"python={python}", "pip", {"pip": listed}]
    texts = {
        "MLmodel": model.to_yaml(),
        _EXAMPLE: json.dumps(inputs),
        _SERVING: json.dumps({"inputs": inputs}),
        _REQUIREMENTS: "\n".join([f"./{name}", *_installed_requirements(), ""]),
        "python_env.yaml": yaml.safe_dump(
            {"python": python, "build_dependencies": ["pip"], "dependencies": listed}
        ),
        "conda.yaml": yaml.safe_dump(
            {"name": "gnnboost", "channels": ["conda-forge"], "dependencies": conda}
        ),
    }
    return {name: wheel} | {path: text.encode() for path, text in texts.items()}


def bad_request(message: str) -> Exception:
    """The error that MLflow's server answers with a 400 and this message."""
    from mlflow.exceptions import MlflowException

    error: Exception = MlflowException.invalid_parameter_value(message)
    return error


@cache
def _installed_requirements() -> list[str]:
    """gnnboost's own dependencies, at the versions that trained the model."""
    pins = []
    for requirement in metadata.requires("gnnboost") or ():
        name, marker = re.split(r"[^\w.-]", requirement)[0], requirement.partition(";")[2]
        with suppress(metadata.PackageNotFoundError):
            version = metadata.version(name).partition("+")[0]  # such as +cpu, which PyPI lacks
            pins += [f"{name}=={version}"] * ("extra" not in marker)
    return pins


@cache
def _wheel() -> tuple[str, bytes]:
    """This very code as a wheel. By name, pip would fetch whatever an index calls gnnboost."""
    about = metadata.metadata("gnnboost")
    stem, fields = (
        f"gnnboost-{about['Version']}",
        ("Name", "Version", "Requires-Python", "Requires-Dist"),
    )
    lines = [f"{field}: {value}\n" for field in fields for value in about.get_all(field, [])]
    paths = (path for package in _PACKAGES for path in sorted((_SOURCE / package).rglob("*")))
    files = {
        f"gnnboost/{path.relative_to(_SOURCE).as_posix()}": path.read_bytes()
        for path in paths
        if path.suffix in (".py", ".jinja", ".typed")
        or (path.parent.name in ("cli", "presets") and path.suffix == ".yaml")
    }
    files[f"{stem}.dist-info/METADATA"] = "".join(["Metadata-Version: 2.1\n", *lines]).encode()
    files[f"{stem}.dist-info/WHEEL"] = (
        b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = [f"{path},sha256={_sha256(data)},{len(data)}\n" for path, data in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "".join([*record, f"{stem}.dist-info/RECORD,,\n"]).encode()
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path, data in files.items():
            archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return f"{stem}-py3-none-any.whl", content.getvalue()


def _sha256(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
