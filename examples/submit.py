"""A search to send to a running cluster:  ray submit cluster.yaml examples/submit.py"""

from gnnboost.tuning import search

result = search("demo", "~/runs/demo", address="auto", trials=4, seeds=2, rounds=[1, 2], epochs=30)
print(f"test {result.metric} {result.test:.4g} after {result.trials}")
