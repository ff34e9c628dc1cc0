"""Clusters that never start, because a running one has taken over their work."""

from __future__ import annotations

from sim.handlers.running import Running

ROUNDS = 4  # so few clusters start that each can take this many turns of work


class Cancellations:
    def __init__(self, running: Running) -> None:
        self._machine = running.machine
        self._allowed = False
        self.count = 0

    def allow(self) -> None:
        """Before the run starts."""
        m, self._allowed = self._machine, True
        m.window = min(m.window, max(1, m.cluster_count // ROUNDS))

    def take(self) -> int | None:
        """The number of the cluster that would have started next."""
        m = self._machine
        if not self._allowed or m.launched == m.cluster_count:
            return None
        cluster = m.launch_order[m.launched] if m.launch_order else m.launched
        m.launched, m.finished, self.count = m.launched + 1, m.finished + 1, self.count + 1
        return cluster
