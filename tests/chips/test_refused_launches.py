import numpy as np
import pytest

import sim


def amd(attributes="", rest=""):
    return f"define amdgpu_kernel void @k() {attributes} {{\n  ret void\n}}\n{rest}", "gfx1250"


def nvvm(attributes="", **annotations):
    pairs = "".join(f', !"{key}", i32 {value}' for key, value in annotations.items())
    nodes = f"!nvvm.annotations = !{{!0}}\n!0 = !{{ptr @k{pairs}}}"
    return f"define ptx_kernel void @k() {attributes} {{\n  ret void\n}}\n{nodes}", "sm_90"


def ptx(directives="", body="", target="sm_90"):
    return (
        f".version 8.8\n.target {target}\n.address_size 64\n.entry k() {directives} {{ {body} ret; }}",
        target,
    )


def run(kernel, **launch):
    return sim.run(kernel[0], {}, **{"grid": 1, "block": 1, "target": kernel[1]} | launch)


REQUIRED = amd("!reqd_work_group_size !0", "!0 = !{i32 4, i32 2, i32 1}")
FLAT = amd('"amdgpu-flat-work-group-size"="32,64"')
TWO, FOUR = {"grid": 4, "cluster": 2}, {"grid": 4, "cluster": 4}


@pytest.mark.parametrize(
    ("kernel", "allowed", "refused", "cause"),
    [
        (ptx(), {"block": (1, 1, 64)}, {"block": (1, 1, 65)}, "64 threads along z, not 65"),
        (ptx(), {"grid": (1, 65535)}, {"grid": (1, 65536)}, "65,535 workgroups along y"),
        (ptx(), {"grid": (1, 1, 65535)}, {"grid": (1, 1, 65536)}, "65,535 workgroups along z"),
        (amd(), {"block": (1, 1, 1024)}, {"block": (1, 2, 1024)}, "at most 1,024 threads"),
        (amd(), TWO, TWO | {"target": "gfx942"}, "at most 1 workgroups on gfx942"),
        (amd(), TWO, {"grid": 3, "cluster": 2}, "no multiple of the cluster"),
        (ptx(), {"shared_bytes": 232448}, {"shared_bytes": 232449}, "sm_90 has 232,448"),
        (REQUIRED, {"block": (4, 2)}, {"block": 8}, r"a block of \[4, 2, 1\], not \[8, 1, 1\]"),
        (FLAT, {"block": (8, 8)}, {"block": 65}, "at most 64 threads"),
        (FLAT, {"block": 32}, {"block": 31}, "at least 32 threads"),
        (
            amd('"amdgpu-max-num-workgroups"="4,2,0"'),
            {"grid": (4, 2, 9)},
            {"grid": (1, 3)},
            "2 workgroups along y",
        ),
        (amd('"amdgpu-cluster-dims"="2,1,1"'), TWO, FOUR, r"a cluster of \[2, 1, 1\]"),
        (amd('"amdgpu-cluster-dims"="0,0,0"'), {}, TWO, r"a cluster of \[1, 1, 1\]"),
        (amd('"amdgpu-cluster-dims"="1024,1024,1024"'), FOUR, {"grid": 32, "cluster": 32}, "at most 16"),
        (amd('"target-features"="+wavefrontsize64"'), {"target": "gfx1310"}, {}, "compiled for waves of 64"),
        (amd('"target-features"="+wavefrontsize64"'), {"wave_size": 32}, {"wave_size": 64}, "of 32, not 64"),
        (amd('"target-features"="+wavefrontsize32"'), {}, {"target": "gfx942"}, "compiled for waves of 32"),
        (nvvm('"nvvm.reqntid"="4,2"'), {"block": (4, 2)}, {"block": 8}, "a block of"),
        (nvvm(reqntidx=4, reqntidz=2), {"block": (4, 1, 2)}, {"block": (4, 2)}, "a block of"),
        (nvvm('"nvvm.maxntid"="4,2"'), {"block": 8}, {"block": 9}, "at most 8 threads"),
        (nvvm(maxntidx=8), {"block": (2, 4)}, {"block": 9}, "at most 8 threads"),
        (nvvm(cluster_dim_x=2), TWO, FOUR, "a cluster of"),
        (nvvm('"nvvm.maxclusterrank"="2"'), TWO, FOUR, "clusters of at most 2"),
        (nvvm(maxclusterrank=2), TWO, FOUR, "clusters of at most 2"),
        (nvvm(cluster_max_blocks=2), TWO, FOUR, "clusters of at most 2"),
        (ptx(".maxclusterrank 2"), TWO, FOUR, "clusters of at most 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_launch_runs_up_to_its_limit_and_no_further(kernel, allowed, refused, cause):
    assert run(kernel, **allowed).status == "clean"
    with pytest.raises(sim.InputError, match=cause):
        run(kernel, **refused)


def static_in_ptx(size, target):
    return ptx(body=f".shared .b8 s[{size}]; st.shared.u8 [s], 1;", target=target)


def static_in_llvm(size, target):
    return (
        f"@s = addrspace(3) global [{size} x i8] undef\n\n\n"
        f'define ptx_kernel void @k() "target-cpu"="{target}" {{\n store i8 1, ptr addrspace(3) @s\n ret void\n}}'
    ), target


@pytest.mark.parametrize("kernel", [static_in_ptx, static_in_llvm])
def test_static_shared_memory_past_48_kib_needs_code_for_one_chip(kernel):
    assert run(kernel(49152, "sm_90"), shared_bytes=49152).status == "clean"
    assert run(kernel(49153, "sm_90a"), target="sm_90").status == "clean"
    with pytest.raises(
        sim.InputError, match=r":4: .*49,153 bytes .* sm_90 allows 49,152; the rest must be dynamic"
    ):
        run(kernel(49153, "sm_90"))


def test_the_cluster_comes_from_the_kernel():
    text = """define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-cluster-dims"="2,1,1" {
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %rank = call i32 @llvm.amdgcn.cluster.workgroup.id.x()
      %at = getelementptr i32, ptr addrspace(1) %out, i32 %group
      store i32 %rank, ptr addrspace(1) %at
      ret void
    }"""
    result = sim.run(text, {"out": np.zeros(4, np.int32)}, grid=4, block=1, target="gfx1250")
    assert result.buffers["out"].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(("triple", "chip"), [("9.0a", "gfx90a"), ("11", "gfx1100"), ("12.5", "gfx1250")])
def test_the_triple_may_name_the_chip_or_its_family(triple, chip):
    assert run(amd(rest=f'target triple = "amdgpu{triple}-amd-amdhsa"'), target=None).target == chip
