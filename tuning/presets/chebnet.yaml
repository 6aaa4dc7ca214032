# Nilsson, "On the Experimental Transferability of Spectral Graph Convolutional Networks" (2020).
datasets:
  zinc: {cheb_order: 2, width: 106, lambda_max: exact, metric: mae}
  mnist: {cheb_order: 4, width: 77}
  cifar10: {cheb_order: 4, width: 77}
  cluster: {cheb_order: 5, width: 70, lambda_max: exact, residual: true}
  ogbg-molhiv: &ogb
    configurations: {5-layers: {layers: 5}}
    cheb_order: 3
    width: 300
    dropout: 0.5
    residual: true  # ours: the slides do not say
    schedule: constant
    epochs: 100
    patience: 100
    stop_on: metric
  ogbg-molpcba: *ogb
architectures: [cheb]
configurations:
  4-layers: {layers: 4}
  16-layers: {layers: 16}
  edge-dropout-15: {layers: 4, edge_dropout: 0.15}
  edge-dropout-30: {layers: 4, edge_dropout: 0.3}

seeds: 4
booster: independent
rounds: 1
embed: true
norm: batch
residual: false
head: mlp
readout: mean
dropout: 0
weight_decay: 0
edge_direction: false
edge_weights: false
edge_statistics: false
fan_out: 0
feature_scaling: none
learning_rate: 1e-3
schedule: plateau
batch_size: 128
epochs: 1000
patience: 0
