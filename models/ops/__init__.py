"""Differentiable operators, dense and sparse, each faster than torch's own for its job."""
