# A gnnboost search file:  gnnboost search search.yaml --data demo --out runs/demo
#
# A value fixes a setting, a list is a choice, and {low, high} is a range, which may also have
# a step, or log: true. A setting that is left out is searched, or set, to suit the data.
# Flags and --set KEY=VALUE override this file.

# --- The data. Tables usually need only their label named.
# data: my_tables
# label: category
# ignore: [name, comment]
# split: 60/20/20          # or 20-per-class, scaffold, a column, or the number of an own split
# metric: accuracy         # balanced-accuracy, roc-auc, average-precision, mae, rmse

# --- The search
trials: 30
# time: 10m                # for the whole command, with the final seeds that fit
# sampler: frugal          # tpe, random, qmc, gp, nsga2
# pruner: median           # halving, hyperband, none
# trial_seeds: 1           # seeds that each trial averages
# confirm_seeds: 2         # more seeds for a trial that would take the lead
# folds: 5                 # score each trial by cross-validation
# blend: 8                 # the most trials in the saved model
# refit: true              # then learn from all labels; the default where gnnboost drew the split
# seeds: 10                # fresh seeds for the winner and its controls; 0 skips the controls
# gpus_per_trial: 0.25
# start:                   # configurations to try first
#   - {rounds: 4, width: 64}

# --- The ensemble
# architecture: [cheb, gcn]        # also sage-mean, sage-pool, gat, gin, gine, appnp, gcnii, or your module:Class
# booster: [samme-r, gradient]     # also samme, adaboost-m1, mixed, bagging, independent
rounds: {low: 1, high: 8}
# shrinkage: {low: 0.05, high: 1, log: true}
# self_training: [0, 3]            # also learn guessed labels; for classes on a single graph

# --- Each learner
width: {low: 16, high: 128, step: 16}
cheb_order: {low: 2, high: 4}      # terms, so 2 is one hop; drawn only for cheb
dropout: {low: 0, high: 0.7}
edge_dropout: {low: 0, high: 0.5}
# layers: [2, 3]
# edge_direction: [false, true]    # also edge_weights and edge_statistics
# learning_rate: {low: 1e-3, high: 3e-2, log: true}
# weight_decay: {low: 1e-6, high: 5e-3, log: true}
# epochs: 200
# patience: 25             # 0 turns early stopping off
