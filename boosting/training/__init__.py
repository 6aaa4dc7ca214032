"""Trains one torch module: its loaders, loss, optimiser and loop."""
