"""Argument parsing and printing. Nothing heavy is imported until a command runs."""

from .main import main, run

__all__ = ["main", "run"]
