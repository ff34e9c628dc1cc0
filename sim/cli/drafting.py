"""`--init`: writes a first scenario beside each input file."""

from __future__ import annotations

import shlex
from argparse import Namespace
from pathlib import Path

from sim.cli.terminal import Terminal
from sim.common.errors import InputError
from sim.frontends.inputs import open_input
from sim.report.lines import PLAIN
from sim.runs.requests import failure
from sim.scenario.drafts.text import scenario_text


def _write_draft(path: Path, target: str | None) -> Path:
    text = scenario_text(open_input(path), target)
    scenario = path.with_name(f"{Path(path.name.removesuffix('.gz')).stem}.yaml")
    try:
        with scenario.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        raise InputError("the file exists, and --init overwrites nothing", scenario) from None
    except OSError as error:
        raise InputError(f"cannot write the file: {error.strerror}", scenario) from None
    return scenario


def write_drafts(options: Namespace, terminal: Terminal) -> int:
    exit_code = 0
    for path in options.scenarios:
        try:
            scenario = shlex.quote(str(_write_draft(path, options.target)))
        except Exception as error:
            result = failure(error, path)
            terminal.warn(str(result.message))
            exit_code = max(exit_code, result.exit_code)
        else:
            terminal.show([[(f"wrote {scenario}; check its guesses, then run `simrun {scenario}`", PLAIN)]])
    return exit_code
