"""Prints pip constraints that hold each dependency at the oldest version pyproject.toml admits:

python tests/floors.py > floors.txt
pip install --constraint floors.txt --editable '.[dev]'
"""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    name, floor = re.match(r"([\w.-]+)(?:\[.*\])?[>=]=([\d.]+)", requirement).groups()
    print(f"{name}=={floor}")
