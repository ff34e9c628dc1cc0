"""Finds the module in what `-print-after`, `-print-before` and `-print-changed` write."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

from sim.common.errors import InputError

# Its group is the moment, such as "After GVNPass", less the function that the pass ran on.
BANNER = re.compile(r"(?:[;#] )?\*\*\* IR (?:Dump |Pass |Deleted )(.*?)(?: on .*)? \*\*\*")
MODULE_PART = re.compile(r"; ModuleID|source_filename|target |attributes #|declare |[@!]")
REFERS_OUTSIDE = re.compile(r"define .* #\d|(?!define ).*@(?!llvm\.)")


def dumped_lines(lines: list[str], path: Path) -> list[tuple[int, str]]:
    """The lines to read, with their numbers."""
    numbered = list(enumerate(lines, 1))
    banners = {number: found for number, line in numbered if (found := BANNER.match(line))}
    if not banners:
        return numbered
    has_module = any(map(MODULE_PART.match, lines))
    if not has_module and any(map(REFERS_OUTSIDE.match, lines)):
        cause = (
            "this dump has functions without their module's globals and attributes; add -print-module-scope"
        )
        raise InputError(cause, path, min(banners))
    parts = {start: numbered[start : end - 1] for start, end in pairwise([*banners, len(lines) + 1])}
    dumps = [start for start, part in parts.items() if any(line.startswith("define ") for _, line in part)]
    if len(dumps) < 2 or not has_module:
        return [(number, line) for number, line in numbered if number not in banners]
    # A function pass prints the module once for each function. All have been through it in the last.
    moment, *others = {banners[start][1] for start in dumps}
    if not others and len({lines[start - 1] for start in dumps}) == len(dumps):
        return parts[dumps[0] if moment.startswith("Before") else dumps[-1]]
    raise InputError(
        f"the file holds {len(dumps)} dumps, the first from line {dumps[0]}; keep one, or have "
        "`opt -print-module-scope -ir-dump-directory=DIR` write a file for each and give those to --passes",
        path,
        dumps[1],
    )
