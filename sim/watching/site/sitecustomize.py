"""Python runs this at start-up, in a program that simrun has started."""

import contextlib
import importlib
import sys
from pathlib import Path

sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
_own = sys.modules.pop(__name__)
try:
    importlib.import_module(__name__)  # the one that this file hides
except ModuleNotFoundError:
    sys.modules[__name__] = _own

with contextlib.suppress(
    ModuleNotFoundError, SyntaxError
):  # another Python, in which simrun is not installed
    importlib.import_module("sim.watching.journal").join_from_environment()
