import re

import pytest
from chip_tools import llc, ptxas

from sim.program.targets import TARGETS


def chips(vendor):
    chosen = [target for target in TARGETS.values() if target.vendor == vendor]
    return pytest.mark.parametrize("target", chosen, ids=lambda target: target.name)


@chips("nvidia")
def test_a_multiprocessor_holds_what_ptxas_says(target):
    warps = target.threads_per_unit // 128
    bounds = {
        "threads": (128, warps),
        "more_threads": (128, warps + 1),
        "groups": (32, target.groups_per_unit),
        "more_groups": (32, target.groups_per_unit + 1),
    }
    code = "".join(
        f".entry {name}() .maxntid {threads} .minnctapersm {groups} {{ ret; }}"
        for name, (threads, groups) in bounds.items()
    )
    warned = re.findall(r"entry (\w+) is out of range", ptxas(target.name, code))
    assert set(warned) == {"more_threads", "more_groups"}


@chips("nvidia")
def test_static_shared_memory_is_what_ptxas_allows(target):
    code = ".entry k() { .shared .b8 s[999999]; st.volatile.shared.u8 [s], 1; ret; }"
    assert f"{target.static_shared:#x} max" in ptxas(target.name, code)


@chips("amd")
def test_a_compute_unit_holds_what_llc_says(target):
    said = llc(
        target.name,
        """@s = addrspace(3) global [999999 x i8] undef
        define amdgpu_kernel void @small() "amdgpu-flat-work-group-size"="1,256" { ret void }
        define amdgpu_kernel void @large() { store volatile i8 1, ptr addrspace(3) @s  ret void }""",
    )
    waves, wave_size = (int(re.search(rf"{key}: +(\d+)", said)[1]) for key in ("Occupancy", "wavefront_size"))
    simds = 2 if 0x1010 <= target.version < 0x1250 else 4
    assert (wave_size, simds * waves * wave_size) == (target.wave_sizes[0], target.threads_per_unit)
    assert f"exceeds limit ({target.static_shared})" in said
