"""`simrun -- PROGRAM`: runs it with a simulated GPU. It keeps its streams, and simrun writes only to standard error."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sim.cli.interrupts import on_interrupt
from sim.cli.outputs import FOR_ALL_RUNS
from sim.cli.terminal import Terminal
from sim.common.errors import InputError, Unsupported
from sim.process.checked import count_line
from sim.process.rules import Rules
from sim.program.targets import find_target
from sim.report.destinations import Destinations
from sim.report.document import json_report
from sim.report.files import replacing
from sim.report.lines import BOLD, PLAIN
from sim.report.result import Result
from sim.report.text import closing_lines
from sim.watching.watch import Watch

SECONDS_BETWEEN_LOOKS, KILLED = 0.1, 128
NEVER_CALLED = (
    "the program never used the GPU; simrun sees PyTorch and Triton, in a Python where it is installed"
)


def _write_report(results: Sequence[Result], path: Path) -> None:
    with replacing(path) as stream:
        stream.write(f"{json.dumps(json_report(results), indent=1)}\n".encode())


WRITERS: dict[str, Callable[[Sequence[Result], Path], object]] = {
    "report": _write_report,
    **FOR_ALL_RUNS,
}


def run_program(options: Namespace) -> int:
    terminal = Terminal(to_stderr=True)
    files = {flag: path for flag in WRITERS if (path := getattr(options, flag))}
    try:
        destinations = Destinations((), map(Path, options.program))
        for flag, path in files.items():
            destinations.claim(f"--{flag}", path)
        save = options.save and str(options.save.absolute())
        rules = Rules(find_target(options.target).name, options.configs, None, options.max_steps, save)
        watch = Watch(shlex.join(options.program), rules, options.strict, (), terminal.show, options.notes)
        status = _run(options.program, watch, rules)
    except InputError as error:
        terminal.warn(str(error))
        return 2
    watch.catch_up()
    checked = watch.checked
    if not checked.has_run and not checked.ledger.gap:
        checked.ledger.gap = Unsupported(NEVER_CALLED)
    result = watch.result()
    if status:
        result.remarks.append(f"the program ended with status {status}")
    counts = count_line(rules.target, checked.kernels.values(), checked.launches, len(result.findings))
    terminal.show([[("simrun", BOLD), (f" on {counts}", PLAIN)], *closing_lines(result, options.notes)])
    for flag, path in files.items():
        try:
            WRITERS[flag]([result], path)
        except (OSError, InputError) as error:
            terminal.warn(f"--{flag}: cannot write to {path}: {getattr(error, 'strerror', None) or error}")
            return 2
    return result.exit_code or status


def _run(command: Sequence[str], watch: Watch, rules: Rules) -> int:
    """Its exit status, as a shell gives it."""
    with on_interrupt(lambda *_: None):  # the terminal tells the program too, and the report follows its end
        try:
            child = subprocess.Popen(
                command, env=os.environ | watch.journal.environment(rules), close_fds=False
            )
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
        before = signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        while child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(SECONDS_BETWEEN_LOOKS)
            watch.catch_up()
        signal.signal(signal.SIGTERM, before)
    return KILLED - child.returncode if child.returncode < 0 else child.returncode
