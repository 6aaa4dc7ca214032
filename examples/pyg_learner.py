"""A learner written with PyG. Run it from this folder:

gnnboost search --data demo --out runs/pyg --trials 8 \\
    --set architecture=pyg_learner:TagNet 'hops=[1,2,3]'
"""

from torch import Tensor, nn
from torch_geometric.nn import TAGConv


class TagNet(nn.Module):
    """The two sizes come first. `width` and `dropout` are gnnboost's settings; `hops` is ours."""

    def __init__(
        self, inputs: int, outputs: int, width: int, dropout: float, hops: int = 2
    ) -> None:
        super().__init__()
        self.hops = hops
        self.first, self.second = TAGConv(inputs, width, hops), TAGConv(width, outputs, hops)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """One row of logits a node. For a graph task, gnnboost pools them."""
        return self.second(self.dropout(self.first(x, edge_index).relu()), edge_index)
