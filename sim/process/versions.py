"""The releases of PyTorch and Triton whose insides simrun knows."""

from __future__ import annotations

import re
from types import ModuleType

from sim.common.errors import InputError

SUPPORTED = {"torch": ((2, 13), (2, 14)), "triton": ((3, 7), (3, 9))}


def check_version(library: ModuleType) -> None:
    name, version = library.__name__, str(library.__version__)
    first, last = SUPPORTED[name]
    if not first <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= last:
        span = " to ".join(f"{major}.{minor}" for major, minor in (first, last))
        raise InputError(f"simrun can stand in for the GPU of {name} {span}, but this is {name} {version}")
