"""Writes the tutorial's two tables: a made-up shop's customers, and who referred whom."""

from pathlib import Path

import numpy as np
import pandas as pd

COUNT = 600
SEGMENTS = np.array(["casual", "regular", "wholesale"], object)

random = np.random.default_rng(0)
segment = random.integers(3, size=COUNT)
ids = np.array([f"C{number:04}" for number in range(COUNT)])
nodes = pd.DataFrame(
    {
        "id": ids,
        "email": [f"{name.lower()}@example.com" for name in ids],
        "basket": np.where(
            random.random(COUNT) < 0.1, np.nan, random.normal(60 + 20 * segment, 15)
        ),
        "region": random.choice(["north", "south", "east"], COUNT),
        "segment": np.where(random.random(COUNT) < 0.7, SEGMENTS[segment], None),
    }
)
chance = np.where(segment[:, None] == segment, 0.03, 0.002)
sources, targets = np.triu(random.random((COUNT, COUNT)) < chance, 1).nonzero()

Path("shop").mkdir(exist_ok=True)
nodes.round(2).to_csv("shop/nodes.csv", index=False)
edges = pd.DataFrame({"source": ids[sources], "target": ids[targets]})
edges.to_csv("shop/edges.csv", index=False)
