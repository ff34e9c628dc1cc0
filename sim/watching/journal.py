"""How other processes report: each leaves a file in a private folder as soon as it has news, so a crash loses none."""

from __future__ import annotations

import atexit
import json
import os
import pickle
import shutil
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from sim.common.errors import InputError, Unsupported
from sim.process.rules import Rules
from sim.watching.installing import Installed, install

if TYPE_CHECKING:
    from sim.process.checked import Checked

VARIABLE = "SIMRUN_WATCHER"
SITE = Path(__file__).with_name("site")


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @staticmethod
    def new() -> Journal:
        folder, owner = tempfile.mkdtemp(prefix="simrun-"), os.getpid()
        atexit.register(lambda: shutil.rmtree(folder, ignore_errors=True) if os.getpid() == owner else None)
        return Journal(Path(folder))

    def environment(self, rules: Rules) -> dict[str, str]:
        """With these variables, a Python process has a simulated GPU and reports here."""
        paths = dict.fromkeys([str(SITE), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))])
        return {
            "PYTHONPATH": os.pathsep.join(paths),
            VARIABLE: json.dumps([str(self._folder), asdict(rules)]),
        }

    def follow_children(self, installed: Installed) -> None:
        os.environ.update(self.environment(installed.rules))
        os.register_at_fork(after_in_child=lambda: setattr(installed, "listener", self.write))

    def write(self, news: Checked) -> None:
        partial = self._folder / f"{time.monotonic_ns():020}-{os.getpid()}.partial"
        partial.write_bytes(pickle.dumps(news))
        partial.replace(partial.with_suffix(".news"))

    def read(self) -> list[Checked]:
        """What has come since the last time."""
        files = sorted(self._folder.glob("*.news"))
        news = [pickle.loads(file.read_bytes()) for file in files]
        for file in files:
            file.unlink()
        return news


def join_from_environment() -> None:
    if VARIABLE not in os.environ:
        return
    folder, rules = json.loads(os.environ[VARIABLE])
    journal = Journal(Path(folder))

    def refuse(error: InputError) -> None:
        from sim.process.checked import Checked

        journal.write(Checked.of_gap(Unsupported(str(error))))
        raise SystemExit(2)

    installed = install(Rules(**rules), journal.write)
    installed.on_refusal = refuse
    atexit.register(installed.finish)
