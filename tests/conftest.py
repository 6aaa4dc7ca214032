import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["GNNBOOST_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["DGLBACKEND"] = "pytorch"


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("GNNBOOST_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set GNNBOOST_TEST_DATA")
    return folder


@pytest.fixture
def dgl():
    return pytest.importorskip("dgl", reason="`make dgl` installs DGL")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its exit code, output and errors."""
    from gnnboost.cli import main

    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run
