"""Finds the source lines that debug information names."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from sim.common.errors import SimrunError
from sim.common.locations import SourceLine
from sim.readers.source import read_bytes
from sim.report.outcome import Outcome


class Sources:
    """Looks where the compiler saw each file, and then in `folders`, since IR is often moved with its source."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._files: dict[tuple[str, str], list[str]] = {}

    @staticmethod
    def of(result: Outcome) -> Sources:
        files = (result.ir, *(launch.ir for launch in result.launches), result.scenario)
        return Sources(list(dict.fromkeys(Path(file).parent for file in files if file)) or [Path()])

    def path_of(self, frame: SourceLine) -> Path | None:
        return next(filter(os.path.isfile, self._candidates(frame)), None)

    def text_of(self, frame: SourceLine) -> str | None:
        key = frame.directory, frame.file
        if key not in self._files:
            self._files[key] = self._read(frame)
        lines = self._files[key]
        return lines[frame.line - 1].rstrip() if 0 < frame.line <= len(lines) else None

    def _candidates(self, frame: SourceLine) -> Iterator[Path]:
        for name in (Path(frame.directory, frame.file), frame.file, PureWindowsPath(frame.file).name):
            yield from (folder / name for folder in self._folders)

    def _read(self, frame: SourceLine) -> list[str]:
        with contextlib.suppress(SimrunError):
            if path := self.path_of(frame):
                return read_bytes(path).decode("utf-8-sig", "replace").split("\n")
        return []
