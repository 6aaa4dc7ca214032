# What a default ten-minute search chose:  gnnboost train examples/molesol.yaml --out runs/molesol-winner
data: ogbg-molesol

architecture: cheb
booster: independent
rounds: 2
self_training: 0.0
width: 48
layers: 3
cheb_order: 2
lambda_max: 2
norm: batch
residual: false
embed: true
head: 64
readout: scaled-sum
feature_scaling: standard
label_inputs: false
dropout: 0.05852245196193273
input_dropout: 0.018519132263915182
edge_dropout: 0.013430910758659218
learning_rate: 0.011696173705451696
weight_decay: 6.338700097936679e-06
schedule: cosine
epochs: 80
patience: 0
stop_on: loss
batch_size: 75
