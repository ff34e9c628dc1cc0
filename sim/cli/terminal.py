"""The command's two streams: reports on standard output, progress and warnings on standard error."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sim.report.lines import Line, plain, printable

if TYPE_CHECKING:
    from rich.progress import Progress

SECONDS_BEFORE_PROGRESS = 1.0


class Terminal:
    def __init__(self, to_stderr: bool = False) -> None:
        self._reports = sys.stderr if to_stderr else sys.stdout
        wanted = self._reports.isatty() or os.environ.get("FORCE_COLOR")
        self._colour = wanted and not os.environ.get("NO_COLOR")
        self._bar: Progress | None = None
        self._started = time.monotonic()

    def show(self, lines: Sequence[Line]) -> None:
        if not self._colour:
            print(plain(lines), file=self._reports, flush=True)
            return
        from rich.console import Console
        from rich.text import Text

        console = Console(file=self._reports, soft_wrap=True)
        for line in lines:
            console.print(Text.assemble(*((printable(text), style) for text, style in line)))

    def warn(self, message: str) -> None:
        print(f"simrun: {printable(message)}", file=sys.stderr)

    def progress(self, unit: str, done: int, total: int) -> None:
        if not sys.stderr.isatty() or time.monotonic() - self._started < SECONDS_BEFORE_PROGRESS:
            return
        self._bar = self._bar or _new_bar()
        self._bar.update(self._bar.task_ids[0], description=unit, completed=done, total=total, refresh=True)

    def end_progress(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _new_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    bar = Progress(
        *(BarColumn(), MofNCompleteColumn(), "{task.description}", TimeRemainingColumn()),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=None)
    bar.start()
    bar.console.show_cursor()  # Ctrl-C leaves no time to bring it back
    return bar
