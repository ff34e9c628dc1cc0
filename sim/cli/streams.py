"""Lets the command go on, and write its files, when standard output or standard error takes nothing."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast

UNWRITABLE = 2


def _point_at_nothing(descriptor: int, mode: int) -> None:
    if (opened := os.open(os.devnull, mode)) != descriptor:
        os.dup2(opened, descriptor)
        os.close(opened)


class _Guarded:
    """Keeps a stream's first error, and drops what comes after it."""

    def __init__(self, stream: TextIO | None, descriptor: int) -> None:
        if stream is None:  # it is closed: writes must fail, and not go to the next file that is opened
            _point_at_nothing(descriptor, os.O_RDONLY)
            stream = os.fdopen(descriptor, "w", closefd=False)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # names may not fit the locale's encoding
        self._stream = stream
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            if not self.error:
                action()
        except OSError as error:
            self.error = error
            if isinstance(error, BrokenPipeError):  # the reader has had enough, so the command ends
                raise

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def finish(self) -> None:
        with suppress(BrokenPipeError):
            self.flush()
        if self.error:
            _point_at_nothing(self._stream.fileno(), os.O_WRONLY)  # Python flushes it once more


def with_guarded_streams(command: Callable[[], int]) -> int:
    """The command's exit status, or at least 2 if standard output lost some of its text."""
    out, err = _Guarded(sys.stdout, 1), _Guarded(sys.stderr, 2)
    try:
        with redirect_stdout(cast(TextIO, out)), redirect_stderr(cast(TextIO, err)):
            try:
                status = command()
            except SystemExit:  # as after --help
                out.flush()
                if not out.error:
                    raise
                status = 0
            out.flush()
        if isinstance(out.error, BrokenPipeError):  # argparse and rich catch it
            raise out.error
        if out.error:
            err.write(f"simrun: cannot write to standard output: {out.error.strerror}\n")
        return max(status, UNWRITABLE) if out.error else status
    finally:
        out.finish()
        err.finish()
