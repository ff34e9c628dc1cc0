"""Numbers as people type them after a flag."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable


def at_least(least: int) -> Callable[[str], int]:
    """A flag's type: a whole number, which may be spelled `1_000`, `0x10` or `1e9`."""

    def parse(text: str) -> int:
        try:
            number = int(text, 16) if "x" in text.lower() else float(text)
        except ValueError:
            number = least - 1
        if not number >= least or number % 1 != 0:
            raise argparse.ArgumentTypeError(f"expected a whole number of at least {least}, not '{text}'")
        return int(text) if text.isdecimal() else int(number)

    return parse


def byte_count(text: str) -> int:
    """A flag's type: `4096`, `512K`, `8MB` or `1.5GiB`, all in powers of 1,024."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmg])i?)?b?", text.lower())):
        raise argparse.ArgumentTypeError(f"expected a size such as 8MB, not '{text}'")
    return int(float(match[1]) * (1 << 10 * " kmg".index(match[2] or " ")))
