"""What users choose for a test suite or a script. This module is light, since every Python process loads it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    target: str
    configs: int | None = None  # how many of each autotuned kernel's are checked, if not all
    budget: int | None = None  # the bytes that one test may hold on the GPU
    max_steps: int | None = None
    save: str | None = None  # a folder for the scenarios of launches that fail


class OverBudget(BaseException):
    """Not an Exception, so that it passes through code that catches those."""
