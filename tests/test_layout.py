import ast
import graphlib
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from samples import ROOT

MAY_IMPORT = {
    "data": set(),
    "models": {"data"},
    "boosting": {"data", "models"},
    "store": {"data"},
    "analysis": {"data", "store"},
    "tuning": {"data", "models", "boosting", "store", "analysis"},
    "cli": {"data", "store", "analysis", "tuning"},
}
FORBIDDEN = dict.fromkeys(("data", "models", "boosting"), frozenset({"ray", "optuna", "mlflow"}))
FORBIDDEN["analysis"] = frozenset({"ray", "torch"})


def imports(package):
    """The sibling packages and the libraries that a package imports, anywhere in its code."""
    siblings, libraries = set(), set()
    for file in (ROOT / package).rglob("*.py"):
        depth = len(file.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                libraries |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level in (0, depth):
                names = [node.module] if node.module else [alias.name for alias in node.names]
                (siblings if node.level else libraries).update(n.split(".")[0] for n in names)
    return siblings - {package}, libraries


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    siblings, libraries = imports(package)
    assert siblings <= MAY_IMPORT[package]
    assert not libraries & FORBIDDEN.get(package, set())


def test_no_files_import_each_other_in_a_circle():
    def sources(file):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                for alias in node.names:
                    places = [base / f"{alias.name}.py", base / alias.name / "__init__.py"]
                    places += [base.with_suffix(".py"), base / "__init__.py"]
                    yield next(place for place in places if place.is_file())

    files = [file for package in MAY_IMPORT for file in (ROOT / package).rglob("*.py")]
    graph = {file: set(sources(file)) for file in files}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(files)


def test_only_the_store_imports_mlflow_or_opens_a_study():
    for package in MAY_IMPORT.keys() - {"store"}:
        assert "mlflow" not in imports(package)[1]
        for file in (ROOT / package).rglob("*.py"):
            assert not re.search(r"create_study|load_study|optuna\.storages", file.read_text())


def test_help_imports_nothing_heavy():
    code = "import sys, gnnboost.cli; print({'numpy', 'torch', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_wheel_holds_every_source_file_under_one_namespace(tmp_path):
    for package in MAY_IMPORT:
        shutil.copytree(ROOT / package, tmp_path / package, ignore=lambda *_: ["__pycache__"])
    sources = {f"gnnboost/{f.relative_to(tmp_path)}" for f in tmp_path.rglob("*") if f.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    names = zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))).namelist()
    assert {name for name in names if ".dist-info" not in name} == sources
