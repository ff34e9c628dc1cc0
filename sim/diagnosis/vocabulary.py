"""Each vendor's and language's own words for memory, scopes and the usual remedies."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sim.program.blocks import Site
from sim.program.launch import Launch
from sim.readers.source import suffix_of
from sim.state.codes import Order, Scope, Space


@dataclass(frozen=True)
class Vocabulary:
    wave: str
    workgroup: str
    shared: str
    device: str
    wave_sync: str
    group_sync: str
    fences: dict[Scope, str]  # with a place for the order's name, as `{ORDER}` or `{order}`

    def scope(self, scope: Scope) -> str:
        return ("single-thread", self.wave, self.workgroup, "cluster", self.device)[scope]

    def memory(self, space: Space) -> str:
        return self.shared if space == Space.SHARED else f"{space.name.lower()} memory"

    def fence(self, order: Order, scope: Scope) -> str:
        """The narrowest fence that holds `scope`."""
        spelling = self.fences[min(s for s in self.fences if s >= scope)]
        return f"`{spelling.format(ORDER=order.name, order=str(order.name).lower())}`"


_AMD_FENCE = '__builtin_amdgcn_fence(__ATOMIC_{{ORDER}}, "{}")'.format
_MLIR_FENCE = 'llvm.fence syncscope("{}") {{order}}'.format

VOCABULARIES = {
    "amd": Vocabulary(
        wave="wave",
        workgroup="workgroup",
        shared="LDS",
        device="agent",
        wave_sync='`__builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront")`',
        group_sync="`__syncthreads()` (a workgroup release fence, `s_barrier`, then an acquire fence)",
        fences={
            Scope.WAVE: _AMD_FENCE("wavefront"),
            Scope.WORKGROUP: _AMD_FENCE("workgroup"),
            Scope.CLUSTER: _AMD_FENCE("cluster"),
            Scope.DEVICE: _AMD_FENCE("agent"),
        },
    ),
    "nvidia": Vocabulary(
        wave="warp",
        workgroup="block",
        shared="shared memory",
        device="gpu",
        wave_sync="`__syncwarp()` (`bar.warp.sync`)",
        group_sync="`__syncthreads()` (`bar.sync`)",
        fences={
            Scope.WORKGROUP: "__threadfence_block()",
            Scope.CLUSTER: "fence.acq_rel.cluster",
            Scope.DEVICE: "__threadfence()",
        },
    ),
}

IN_MLIR = {
    "amd": replace(
        VOCABULARIES["amd"],
        wave_sync='`llvm.fence syncscope("wavefront") acq_rel`',
        group_sync="`gpu.barrier`",
        fences={
            Scope.WAVE: _MLIR_FENCE("wavefront"),
            Scope.WORKGROUP: _MLIR_FENCE("workgroup"),
            Scope.CLUSTER: _MLIR_FENCE("cluster"),
            Scope.DEVICE: _MLIR_FENCE("agent"),
        },
    ),
    "nvidia": replace(
        VOCABULARIES["nvidia"],
        wave_sync="`nvvm.bar.warp.sync`",
        group_sync="`gpu.barrier`",
        fences={
            Scope.WORKGROUP: _MLIR_FENCE("block"),
            Scope.CLUSTER: _MLIR_FENCE("cluster"),
            Scope.DEVICE: _MLIR_FENCE("device"),
        },
    ),
}


def vocabulary_at(site: Site, launch: Launch) -> Vocabulary:
    """With remedies in the language that the site was written in."""
    if suffix_of(launch.ir) in (".mlir", ".mlirbc"):
        return IN_MLIR[launch.target.vendor]
    words = VOCABULARIES[launch.target.vendor]
    if any(frame.file.endswith(".py") for frame in site.location.frames):
        barrier = f"a {words.workgroup} barrier (in Triton, `tl.debug_barrier()`)"
        return replace(words, wave_sync=barrier, group_sync=barrier)
    return words
