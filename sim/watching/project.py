"""The `[tool.simrun]` table of a project's pyproject.toml."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

from sim.common.errors import InputError
from sim.scenario.suppressions import KEYS, Suppression, suppression


def suppressions_near(folder: Path) -> list[Suppression]:
    """From the nearest file, in the folder or above it."""
    file = next(filter(Path.is_file, (each / "pyproject.toml" for each in (folder, *folder.parents))), None)
    if file is None:
        return []
    try:
        table = tomllib.loads(file.read_text("utf-8-sig")).get("tool", {}).get("simrun", {})
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read it: {error}", file) from None
    if (
        not isinstance(table, dict)
        or set(table) - {"suppress"}
        or not isinstance(table.get("suppress", []), list)
    ):
        raise InputError("[tool.simrun] has one key, `suppress`, which is a list of tables", file)
    try:
        return [suppression_from(entry) for entry in table.get("suppress", [])]
    except InputError as error:
        raise InputError(f"[tool.simrun]: {error.cause}", file) from None


def suppression_from(entry: Any) -> Suppression:
    is_whole = (
        isinstance(entry, dict)
        and set(entry) == set(KEYS)
        and isinstance(entry["at"], str | int | list | tuple)
    )
    if not is_whole or not all(isinstance(entry[key], str) for key in ("kind", "reason")):
        raise InputError(f"a suppression has a `kind`, an `at` and a `reason`, unlike {entry!r}")
    return suppression(**entry)
