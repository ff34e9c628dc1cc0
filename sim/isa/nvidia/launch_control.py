"""`clusterlaunchcontrol`, by which a cluster takes over the work of one that has not started.

A request may fail (PTX ISA, "clusterlaunchcontrol.try_cancel"), and here each one does: every cluster runs,
and does its own work.
"""

from __future__ import annotations

import numpy as np

from sim.barriers.transfers import to_mbarrier
from sim.handlers.call import Call
from sim.handlers.memory import Bytes
from sim.isa.nvidia.bulk_copies import AWAITED_ON_MBARRIER, ON_MBARRIER, destinations, issue
from sim.isa.nvidia.mbarriers import shared_operand
from sim.isa.nvidia.nvvm import nvvm
from sim.isa.nvidia.statement import Statement, ptx
from sim.state.codes import Space

RESPONSE_BYTES = 16  # the three coordinates of the cancelled cluster, then whether there is one


@ptx("clusterlaunchcontrol.try_cancel.async")
def _try_cancel(s: Statement) -> None:
    s.take(ON_MBARRIER, "b128")
    space, masks = s.space(), [(1 << s.b.shape.cluster_size) - 1] * s.take("multicast::cluster::all")

    def respond(call: Call, lane: int, to: int, barrier: int) -> None:
        for target, signalled in destinations(call, lane, to, barrier, masks):
            for copy in to_mbarrier(call, lane, signalled, RESPONSE_BYTES):
                refusal = Bytes(np.zeros((1, RESPONSE_BYTES), np.uint8))
                copy.store(np.array([target]), refusal, Space.CLUSTER, RESPONSE_BYTES)

    issue(s, respond, [shared_operand(s, 0, space), shared_operand(s, 1, space)], AWAITED_ON_MBARRIER)


@ptx("clusterlaunchcontrol.query_cancel.is_canceled")
def _is_cancelled(s: Statement) -> None:
    s.take("pred", "b128")
    s.write(0, s.source(1, 128).field(96, 32).ne(0))


@ptx("clusterlaunchcontrol.query_cancel.get_first_ctaid{,::x,::y,::z}")
def _cancelled_block(s: Statement, axis: str) -> None:
    s.take("v4", "b32", "b128")
    words = [s.source(1, 128).field(low, 32) for low in range(0, 128, 32)]
    s.write(0, words["xyz".index(axis[-1])] if axis else words)


nvvm(
    "llvm.nvvm.clusterlaunchcontrol.try_cancel.async.shared",
    "clusterlaunchcontrol.try_cancel.async.shared::cta [$0], [$1];",
)
nvvm(
    "llvm.nvvm.clusterlaunchcontrol.try_cancel.async.multicast.shared",
    "clusterlaunchcontrol.try_cancel.async.shared::cta.multicast::cluster::all [$0], [$1];",
)
nvvm(
    "llvm.nvvm.clusterlaunchcontrol.query_cancel.is_canceled",
    "clusterlaunchcontrol.query_cancel.is_canceled $d, $0;",
)
nvvm(
    "llvm.nvvm.clusterlaunchcontrol.query_cancel.get_first_ctaid.{x,y,z}",
    "clusterlaunchcontrol.query_cancel.get_first_ctaid::#0 $d, $0;",
)
