# What a default ten-minute search chose:  gnnboost train examples/coauthor-cs.yaml --out runs/coauthor-cs-winner
data: coauthor-cs

architecture: gcnii
booster: samme-r
rounds: 3
shrinkage: 0.10196843505102736
self_training: 0.0
width: 112
layers: 2
teleport: 0.4123365525041519
norm: layer
residual: false
embed: false
head: none
readout: mean
feature_scaling: none
label_inputs: false
dropout: 0.24398278714843308
input_dropout: 0.06033882566988885
edge_dropout: 0.08883020032997449
learning_rate: 0.01000694387410348
weight_decay: 5.006429849943325e-07
schedule: constant
epochs: 300
patience: 30
stop_on: loss
batch_size: 128
