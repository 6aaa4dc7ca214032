# A short search on generated data:  gnnboost search examples/demo.yaml --out runs/demo
data: demo
trials: 12
control_trials: 2

rounds: {low: 1, high: 4}
width: {low: 16, high: 48, step: 16}
cheb_order: {low: 2, high: 3}
dropout: {low: 0, high: 0.3}
edge_dropout: {low: 0, high: 0.2}
learning_rate: {low: 0.01, high: 0.04, log: true}
epochs: 80
patience: 15

# Twelve trials cannot explore the whole default space, so the rest is narrowed.
architecture: [cheb, gcn]
layers: [2, 3]
norm: none
residual: false
embed: false
head: none
feature_scaling: standard
input_dropout: 0
self_training: 0
