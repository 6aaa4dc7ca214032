# Schäfer, "Enhancing Graph Neural Networks with Boosting" (ETH Zürich, 2021), with the controls
# that it lacks: independent learners, bagging and a constant.
# The thesis does not state its splits, learning rate, feature scaling or readout. These are ours.
datasets:
  cora:
  citeseer:
  pubmed:
  amazon-photo: {split: 20-per-class}
  amazon-computers: {split: 20-per-class}
  coauthor-cs: {split: 20-per-class}
  coauthor-physics: {split: 20-per-class}
  ogbn-arxiv: {feature_scaling: standard}
  mutag: &graphs {head: linear, feature_scaling: standard}
  enzymes: *graphs
  proteins: *graphs
  imdb-multi: *graphs
  reddit-binary: *graphs
architectures: [gcn, sage-mean, sage-pool, gat, gin, features, edges]
configurations:
  single: {booster: independent, rounds: 1}
  boosted: {booster: samme-r}
  mixed: {booster: mixed}
  independent: {booster: independent}
  bagging: {booster: bagging}

seeds: 10
rounds: 10
shrinkage: 1
layers: 3
width: thesis
epochs: 500
patience: 25
learning_rate: 0.01
weight_decay: 0
dropout: 0
norm: none
residual: false
embed: false
head: none
edge_direction: false
edge_weights: false
edge_statistics: false
fan_out: 0
feature_scaling: row-sum
