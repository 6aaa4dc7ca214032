"""Argument parsing and printing. Nothing heavy is imported until a command runs."""

from .main import main

__all__ = ["main"]
