"""What an LLVM module says of its kernels: attributes, metadata, and the annotations of LLVM 20 and before."""

from __future__ import annotations

import re
from collections import defaultdict

from sim.frontends.frontend import KernelFacts
from sim.readers.llvm.model import Function, Module

# What "amdgpu-cluster-dims" says for no clusters, and for clusters of any size.
SPECIAL_CLUSTERS: dict[tuple[int, ...], tuple[int, ...]] = {(0, 0, 0): (1, 1, 1), (1024, 1024, 1024): ()}


def kernel_facts(module: Module) -> dict[str, KernelFacts]:
    annotations: dict[Function, dict[str, str]] = defaultdict(dict)
    for function, key, value in module.annotations():
        annotations[function][key] = value.rpartition(" ")[2]
    # Without a calling convention to go by, any function may be the kernel.
    functions = module.kernels() or [f for f in module.functions.values() if f.blocks]
    return {function.name: _facts(module, function, annotations[function]) for function in functions}


def chip_of(module: Module, function: Function) -> str | None:
    if chip := function.attributes.get("target-cpu"):
        return chip
    if not (found := re.match(r"amdgpu(\d+)(?:\.(\w+))?-", module.triple)):
        return None
    major, rest = found[1], found[2] or ""
    return f"gfx{major}{rest}" if len(rest) == 2 else "-".join(filter(None, (f"gfx{major}", rest, "generic")))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,10}", text)))


def _facts(module: Module, function: Function, annotations: dict[str, str]) -> KernelFacts:
    def amd(name: str) -> tuple[int, ...]:
        return _numbers(function.attributes.get(f"amdgpu-{name}", ""))

    def nvidia(name: str, *keys: str) -> tuple[int, ...]:
        """An attribute, or else the annotations that it replaced. A zero leaves the size open."""
        annotated = ",".join(annotations.get(key, "1") for key in keys) if annotations.keys() & keys else ""
        sizes = _numbers(function.attributes.get(f"nvvm.{name}", annotated))
        return sizes if all(sizes) else ()

    is_amd = module.triple.startswith("amd") or "amdgpu_kernel" in function.keywords
    is_nvidia = module.triple.startswith("nvptx") or "ptx_kernel" in function.keywords
    wave = re.search(r"\+wavefrontsize(32|64)", function.attributes.get("target-features", ""))
    required = tuple(module.metadata.integers(function.metadata.get("reqd_work_group_size", "")))
    threads, cluster = amd("flat-work-group-size"), amd("cluster-dims")
    ranks = nvidia("maxclusterrank", "maxclusterrank") or nvidia("maxclusterrank", "cluster_max_blocks")
    return KernelFacts(
        function.line,
        "amd" if is_amd else "nvidia" if is_nvidia else None,
        chip_of(module, function),
        int(wave[1]) if wave else None,
        block=required or nvidia("reqntid", "reqntidx", "reqntidy", "reqntidz"),
        largest_block=threads[1:2] or nvidia("maxntid", "maxntidx", "maxntidy", "maxntidz"),
        cluster=SPECIAL_CLUSTERS.get(cluster, cluster if all(cluster) else ())
        or nvidia("cluster_dim", "cluster_dim_x", "cluster_dim_y", "cluster_dim_z"),
        largest_cluster=max(ranks, default=0),
        fewest_threads=min(threads, default=1),
        largest_grid=amd("max-num-workgroups"),
        most_registers=max(nvidia("maxnreg", "maxnreg"), default=0),
        fewest_groups=max(nvidia("minctasm", "minctasm"), default=0),
    )
