# What a default ten-minute search chose:  gnnboost train examples/tolokers.yaml --out runs/tolokers-winner
data: tolokers

architecture: gcn
booster: samme-r
rounds: 5
shrinkage: 0.05032051724099046
self_training: 0.0
width: 64
layers: 4
norm: batch
residual: true
embed: true
head: linear
readout: mean
feature_scaling: quantile
label_inputs: false
dropout: 0.012780758586099672
input_dropout: 0.03923793979134784
edge_dropout: 0.03399479311873636
learning_rate: 0.011230069676834703
weight_decay: 1.3054491474578457e-07
schedule: constant
epochs: 300
patience: 30
stop_on: metric
batch_size: 128
