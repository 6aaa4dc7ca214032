"""What the report's models and measures are, for a reader who has seen no other page."""

ROLES = {
    "blend": "The saved model, as it was before any refit",
    "winner": "The best single trial, trained again on fresh seeds",
    "model": "The settings that you gave",
    "single": "One learner without boosting, with settings tuned for it",
    "independent": "As many learners, trained apart and averaged",
    "network": "One graph neural network",
    "trees": "Boosted trees on summaries of the graph, with no neural network",
    "features": "A network that sees each node's features and no edges",
    "edges": "A network that sees the edges and no features",
    "constant": "The one best answer for every item",
}
METRICS = {
    "accuracy": "the share of answers that are right",
    "balanced-accuracy": "the share of answers that are right, averaged over the classes",
    "roc-auc": "the chance that a positive item is ranked above a negative one, "
    "where guessing gives 0.5",
    "average-precision": "the share of flagged items that are positive, averaged over all "
    "thresholds, where guessing gives the share of positives",
    "f1": "the harmonic mean of precision and recall, "
    "at a threshold chosen on the validation items",
    "macro-f1": "the harmonic mean of precision and recall, averaged over the classes",
    "mae": "the mean size of an error, in the target's own units",
    "rmse": "the root of the mean squared error, in the target's own units",
}
