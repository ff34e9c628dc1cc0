"""Checks of what a workgroup leaves behind."""

from __future__ import annotations

from collections.abc import Callable

from sim.handlers.running import Running
from sim.state.structs import Group


def after_exit(running: Running, group: Group, check: Callable[[], None]) -> None:
    """Run `check` at the end of the launch, unless the workgroup is then still stuck in a deadlock."""
    index = group.index

    def check_if_gone() -> None:
        if group.index != index or not group.live_waves:
            check()

    running.when_finished.append(check_if_gone)
