"""Finds the module in what `cuobjdump -ptx` prints."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

from sim.common.errors import InputError

BANNER = re.compile(r"^(?:Fatbin \w+ code|member .+):[ \t]*$", re.MULTILINE)
VERSION = re.compile(r"^[ \t]*\.version\b", re.MULTILINE)
TARGET = re.compile(r"\.target\s+(\w+)")


def dumped_module(text: str, path: Path) -> str:
    """The PTX alone, on the lines that it has in `text`."""
    starts = [found.start() for found in BANNER.finditer(text)]
    if not starts:
        return text
    versions = ((VERSION.search(text, start, end), end) for start, end in pairwise([0, *starts, len(text)]))
    modules = {found.start(): text[found.start() : end] for found, end in versions if found}
    if not modules:
        cause = "cuobjdump found machine code but no PTX; give the PTX from `nvcc -ptx -lineinfo`"
        raise InputError(cause, path)
    # A program has a module for each source file, with kernels or without.
    first, *others = [start for start, module in modules.items() if ".entry" in module] or [min(modules)]
    if others:
        targets = dict.fromkeys(name for module in modules.values() for name in TARGET.findall(module))
        raise InputError(
            f"the file holds {1 + len(others)} PTX modules, for {', '.join(targets)}; "
            "keep one, or have `cuobjdump -xptx all` write a file for each",
            path,
            text.count("\n", 0, others[0]) + 1,
        )
    return "\n" * text.count("\n", 0, first) + modules[first]
