"""What the training loop needs to know about a learner."""

from torch import nn


class Learner(nn.Module):
    """Called with a `Graph`, gives one row of outputs for each wanted item."""

    hops: int | None = None  # how far an output can see, if that is known
    loops = False  # whether the graph it is shown must have a loop at every node
    needs_lambda_max = False
    batch_statistics = False  # whether, in training, every node shown affects every output
