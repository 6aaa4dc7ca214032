import torch
from torch import Tensor, nn

from ..graph import Graph
from ..links import Links, normalised
from ..ops.dense import States, glorot, project, top, top_rows
from ..ops.product import added
from .base import Layer


class Chebyshev(Layer):
    """`sum_k T_k(L~) h W_k + b` over `cheb_order` terms (Defferrard et al.).

    `L~ = 2 L / lambda_max - I` with `L = I - D^-1/2 A D^-1/2`, and
    `T_0 = I`, `T_1 = L~`, `T_k = 2 L~ T_k-1 - T_k-2`.
    """

    def build(self, inputs: int, outputs: int) -> None:
        terms = self.blueprint.cheb_order
        self.hops = terms - 1
        # With lambda_max 2 the diagonal of L~ is zero. Otherwise loops give it a place.
        self.loops = self.needs_lambda_max = self.blueprint.lambda_max == "exact"
        self.weights = nn.ParameterList(glorot(inputs, outputs, terms=terms) for _ in range(terms))

    def forward(self, graph: Graph, h: States, hops: int, initial: Tensor | None = None) -> Tensor:
        weights = list(self.weights)
        if not isinstance(h, Tensor) or (self.hops and graph.projects_first(weights[0], hops)):
            return self._by_clenshaw(graph, h, weights, hops)
        terms = [h]
        for k in range(1, len(weights)):
            term = graph.spread(_scaled_laplacian, terms[-1], hops + self.hops - k)
            # lerp(a, b, 2) is 2b - a in one pass.
            terms.append(term if k == 1 else torch.lerp(top(terms[-2], len(term)), term, 2.0))
        out: Tensor = self.bias
        for term, weight in zip(terms, weights, strict=True):
            out = project(top(term, graph.rows(hops)), weight, out)
        return out

    def _by_clenshaw(self, graph: Graph, h: States, weights: list[Tensor], hops: int) -> Tensor:
        """The same sum from the highest term down, which lets each term be projected first."""
        sums: list[Tensor] = []
        for k in reversed(range(len(weights))):
            total = project(top_rows(h, graph.rows(hops + k)), weights[k])
            if sums:
                spread = graph.spread(_scaled_laplacian, sums[-1], hops + k)
                total = total.add_(spread, alpha=2 if k else 1)
            if len(sums) > 1:
                total = total.sub_(top(sums[-2], len(total)))
            sums.append(total)
        return added(sums[-1], self.bias)


def _scaled_laplacian(links: Links) -> Tensor:
    if links.lambda_max is None:
        return normalised(links).neg_()
    pattern = links.pattern
    scale, loops = (
        pattern.by_row(2 / links.lambda_max),
        pattern.rows + links.first == pattern.columns,
    )
    return torch.where(loops, scale - 1, -scale * normalised(links, uncounted=1))
