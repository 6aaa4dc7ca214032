# What a default ten-minute search chose:  gnnboost train examples/amazon-photo.yaml --out runs/amazon-photo-winner
data: amazon-photo

architecture: sage-mean
booster: independent
rounds: 4
self_training: 0.0
width: 96
layers: 2
norm: layer
residual: false
embed: true
head: linear
readout: mean
feature_scaling: row-norm
label_inputs: false
dropout: 0.4263041992311639
input_dropout: 0.15556321447998245
edge_dropout: 0.07457131266847626
learning_rate: 0.0068009881393581075
weight_decay: 7.939374126970741e-07
schedule: constant
epochs: 300
patience: 30
stop_on: loss
batch_size: 128
