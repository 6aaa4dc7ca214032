# A short default search on generated data:  gnnboost search examples/demo.yaml --out runs/demo
data: homes
time: 3m
seeds: 10  # of the best trial and its controls, which solvable sets need, even past that time
control_trials: 2
