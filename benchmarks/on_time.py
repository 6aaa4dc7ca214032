"""How long `search --time` takes in all, and what it gets done: `on_time.py 60 [TASK ...]`."""

import json
import sys
import tempfile

from commands import GNNBOOST, timed
from workloads import DATA

ONCE = ("blend", "constant")
TASKS = {
    "cora": [],
    "tolokers.npz": [],
    "counties": ["--label", "margin"],
    "PROTEINS.zip": [],
    "adme.csv": ["--label", "LOG HLM_CLint (mL/min/kg)"],
    "ogbg_molhiv": [],
}

if __name__ == "__main__":
    limit = float(sys.argv[1])
    for task in sys.argv[2:] or TASKS:
        with tempfile.TemporaryDirectory() as out:
            place = "--data", DATA / task, *TASKS.get(task, []), "--out", out
            done = timed(*GNNBOOST, "search", *place, "--time", limit, "--json")
        result = json.loads(done.output)
        seeded = [row["seeds"] for row in result["models"] if row["model"] not in ONCE]
        refitted = sum(member["refitted"] for member in result["blend"])
        print(
            f"{task}: {done.seconds:.0f} s, {done.seconds / limit:.2f} of the time; "
            f"{sum(result['trials'].values())} trials, {len(result['blend'])} in the blend, "
            f"{refitted} refitted, {max(seeded, default=0)} seeds of {len(seeded)} models; "
            f"test {result['metric']} {result['test']:.4f}",
            flush=True,
        )
