"""The suite's tasks. Release 0.2.1 reads them too, so this uses only what both versions have."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from gnnboost.data import Dataset, load

DATA = Path(os.environ.get("GNNBOOST_TEST_DATA", "../shared/data"))


@dataclass(frozen=True)
class Task:
    source: str
    reading: dict[str, Any] = field(default_factory=dict)
    varied_by: str | None = None  # the option that gives a small set further splits
    tables: tuple[str, ...] = ()  # in a folder where 0.2.1 cannot tell which is which
    transactions: bool = False
    chemprop: float | None = None  # the test score of Chemprop 2.3.1's defaults on the first split

    def load(self, split: int) -> Dataset:
        frames = tuple(pd.read_csv(DATA / self.source / name) for name in self.tables)
        varied = {self.varied_by: str(split)} if self.varied_by and split else {}
        return load(frames or DATA / self.source, **self.reading, **varied)

    def flags(self) -> list[str]:
        named = {"data": DATA / self.source, **self.reading}
        named |= zip(("nodes", "edges"), self.tables, strict=False)
        return [text for name, value in named.items() for text in (f"--{name}", str(value))]


_TRANSFERS = {
    "label": "isFraud",
    "ignore": "fraudStep",
    "id": "nodeid",
    "source": "sourceNodeId",
    "target": "targetNodeId",
}
SUITE = {
    "counties": Task("counties", {"label": "margin"}, "split_seed"),
    "molesol": Task("ogbg_molesol", chemprop=0.835),
    "tolokers": Task("tolokers.npz"),
    "cora": Task("cora"),
    "enzymes": Task("ENZYMES.zip", varied_by="split_seed"),
    "amazon-photo": Task("amazon_photo.npz"),
    "adme": Task("adme.csv", {"label": "LOG HLM_CLint (mL/min/kg)"}, chemprop=0.439),
    "facebook": Task("facebook", {"label": "page_type"}),
    "transfers": Task("transfers", _TRANSFERS, None, ("nodes.csv", "transactions.csv"), True),
    "chameleon": Task("chameleon_filtered_directed.npz", varied_by="split"),
    "molbace": Task("ogbg_molbace", chemprop=0.737),
    "proteins": Task("PROTEINS.zip", varied_by="split_seed"),
    "citeseer": Task("citeseer"),
    "coauthor-cs": Task("coauthor_cs.npz"),
}
TASKS = SUITE | {"molhiv": Task("ogbg_molhiv")}
ALIKE = (
    ("cora", "citeseer"),
    ("counties", "tolokers"),
    ("molesol", "molbace", "enzymes", "proteins"),
)
REPLAYED = [task for kind in ALIKE for task in kind]
