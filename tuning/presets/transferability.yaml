# Nilsson, "On the Experimental Transferability of Spectral Graph Convolutional Networks" (2020):
# MNIST on its pixel lattice, tested with a growing share of the edges removed. The head sees where
# each pixel is and might ignore the graph, so a network without edges is the control.
# The optimiser's settings and the split are ours.
datasets:
  mnist-images: {images: lattice}
architectures: [cheb]
configurations:
  plain:
  edge-dropout: {edge_dropout: 0.25}
  features: {architecture: features}
sweep: [0, 0.25, 0.5, 0.75]

seeds: 4
booster: independent
rounds: 1
layers: 2
cheb_order: 10
width: 32
last_width: 50
readout: flatten
head: 512
embed: false
norm: none
residual: false
dropout: 0
weight_decay: 0
edge_direction: false
edge_weights: false
edge_statistics: false
fan_out: 0
feature_scaling: none
learning_rate: 1e-3
schedule: cosine
batch_size: 64
epochs: 20
patience: 0
