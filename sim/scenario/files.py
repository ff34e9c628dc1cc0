"""Which files a scenario names."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import yaml

from sim.common.errors import InputError
from sim.scenario.arrays import ARRAY_FILE
from sim.scenario.document import Entry, read_document
from sim.scenario.reader import read_scenario


def _mentions(node: yaml.Node, is_ir: bool = False) -> Iterator[yaml.Node]:
    """Goes by looks, so that a scenario with a mistake in it still has its files."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _mentions(value, key.value == "ir")
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _mentions(item, is_ir)
    elif (text := node.value.strip()) and (is_ir or ARRAY_FILE.fullmatch(text)):
        yield node


def _file_in(name: str) -> str:
    return (found[1] or found[2]) if (found := ARRAY_FILE.fullmatch(name)) else name


def _filled_in(scenario: Path, templates: list[Entry]) -> list[str]:
    """The names with each run's swept values. If the sweep cannot be read, any array file that fits."""
    try:
        runs = read_scenario(scenario) if templates else []
    except InputError:
        arrays = (_file_in(entry.text()) for entry in templates if ARRAY_FILE.fullmatch(entry.text()))
        patterns = (re.sub(r"\$\{?\w+\}?", "*", glob.escape(name)) for name in arrays)
        matching = partial(glob.glob, root_dir=scenario.parent)  # Path.glob takes no absolute pattern
        return [name for pattern in patterns for name in matching(pattern)]
    return [replace(entry, swept=run.swept).text() for run in runs for entry in templates]


def files_of(scenario: Path) -> set[Path]:
    """The scenario, and the IR and arrays of all its variants and sweeps."""
    names: set[str] = set()
    with suppress(InputError, OSError):
        if scenario.is_file():  # a pipe can be read only once
            nodes = {node.value: node for node in _mentions(read_document(scenario).node)}
            entries = [Entry(node, scenario, "a file") for node in nodes.values()]
            names.update(entry.text() for entry in entries)
            names.update(_filled_in(scenario, [entry for entry in entries if "$" in entry.text()]))
    return {scenario, *(scenario.parent / _file_in(name) for name in names)}
