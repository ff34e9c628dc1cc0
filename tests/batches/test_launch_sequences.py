"""Several launches in one run. Expected values are NumPy's; verdicts follow the PTX ISA on griddepcontrol."""

import numpy as np
import pytest

import sim

VENDORS = {
    "gfx942": ("amdgpu_kernel", "llvm.amdgcn.workitem.id.x"),
    "sm_90": ("ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x"),
}
MODULE = """\
@total = addrspace(1) global i32 100
@kept = addrspace(1) global ptr null
define {cc} void @fill(ptr %p, i32 %first) {{
  %t = call i32 @{thread}()
  %i = add i32 %t, %first
  %to = getelementptr i8, ptr %p, i32 %i
  store i8 7, ptr %to
  store atomic ptr %p, ptr addrspace(1) @kept monotonic, align 8
  %old = atomicrmw add ptr addrspace(1) @total, i32 1 monotonic
  ret void
}}
define {cc} void @gather(ptr %out) {{
  %p = load ptr, ptr addrspace(1) @kept
  %word = load i32, ptr %p
  %total = load i32, ptr addrspace(1) @total
  %twice = add i32 %word, %word
  store i32 %twice, ptr %out
  %second = getelementptr i32, ptr %out, i32 1
  store i32 %total, ptr %second
  ret void
}}
define {cc} void @stop() {{
  call void @llvm.trap()
  unreachable
}}
"""


@pytest.fixture(params=VENDORS)
def launch(request):
    cc, thread = VENDORS[request.param]
    common = {"ir": MODULE.format(cc=cc, thread=thread), "target": request.param, "grid": 1}
    return lambda kernel, block=1, **args: common | {"kernel": kernel, "block": block, "args": args}


def test_buffers_globals_and_pointers_last_from_launch_to_launch(launch):
    p, out = sim.uninitialized(64, np.uint8), sim.uninitialized(2, np.int32)
    result = sim.run_launches(
        [launch("fill", 3, p=p, first=0), launch("fill", p=p, first=3), launch("gather", out=out)]
    )
    result.assert_clean()
    assert result.buffers["out"].tolist() == [0x0E0E0E0E, 104]
    assert result.cycles == sum(each.cycles for each in result.launches)


def test_one_byte_that_no_launch_wrote_stays_uninitialised(launch):
    p, out = sim.uninitialized(64, np.uint8), sim.uninitialized(2, np.int32)
    result = sim.run_launches(
        [launch("fill", 2, p=p, first=0), launch("fill", p=p, first=3), launch("gather", out=out)]
    )
    [finding] = result.findings
    assert finding.kind == "uninitialized-read"
    assert "p[2]" in finding.message
    assert "in launch 3" in result.report()


def test_no_launch_follows_a_trap(launch):
    result = sim.run_launches([launch("stop"), launch("fill", p=np.zeros(4, np.uint8), first=0)])
    assert [finding.kind for finding in result.findings] == ["trap"]
    assert len(result.launches) == 1
    assert not result.buffers["p"].any()


def test_variables_of_different_modules_are_apart(launch):
    fill = launch("fill", p=np.zeros(4, np.uint8), first=0)
    other = fill | {"ir": fill["ir"].replace("i32 100", "i32 500")}
    gather = launch("gather", out=sim.uninitialized(2, np.int32))
    assert sim.run_launches([fill, other, gather]).buffers["out"][1] == 101


PTX = """\
.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 a, .param .u64 b, .param .u64 f) {{
  .reg .b64 %a, %b, %f, %offset;
  .reg .b32 %t, %v, %flag;
  .reg .pred %p;
  ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %f, [f];
  mov.u32 %t, %tid.x; mul.wide.u32 %offset, %t, 4;
  add.u64 %a, %a, %offset; add.u64 %b, %b, %offset; setp.eq.u32 %p, %t, 0;
  {}
  ret;
}}
"""
GO, WAIT, BARRIER = "griddepcontrol.launch_dependents;", "griddepcontrol.wait;", "bar.sync 0;"
WRITE, REWRITE = "st.global.u32 [%a], %t;", "st.global.u32 [%a], 99;"
READ = "ld.global.u32 %v, [%a]; st.global.u32 [%b], %v;"
RELEASE = "bar.sync 0; @%p st.release.gpu.global.u32 [%f], 1;"
POLL = "again: ld.{}.gpu.global.u32 %flag, [%f]; setp.eq.u32 %p, %flag, 0; @%p bra again;"


def chain(*bodies, dependent=True, **options):
    args = {name: np.full(64, 0 if name == "f" else -1, np.int32) for name in "abf"}
    launches = [
        {"ir": PTX.format(body), "args": args, "grid": 1, "block": 64, "dependent": dependent and index > 0}
        for index, body in enumerate(bodies)
    ]
    return sim.run_launches(launches, **options)


@pytest.mark.parametrize(
    "bodies",
    [
        (GO + WRITE, WAIT + READ),
        (GO + WRITE, f"@%p {WAIT}" + BARRIER + READ),
        (GO + READ, "ld.global.u32 %v, [%a];" + WAIT + "st.global.u32 [%b], %v;"),
        (GO + WRITE, "ld.global.u32 %v, [%a];" + WAIT + READ),
        (GO + "red.global.add.u32 [%f], 1;", "red.global.add.u32 [%f], 1;"),
        (GO + WRITE + RELEASE, POLL.format("acquire") + READ),
        (GO + WRITE, WAIT + GO, READ),
        (GO + WRITE, WAIT + GO + REWRITE, WAIT + READ),
    ],
)
def test_ordered_dependent_launches_are_clean(bodies):
    chain(*bodies).assert_clean()


@pytest.mark.parametrize(
    "bodies",
    [
        (GO + WRITE, READ + WAIT),
        (GO + READ, REWRITE + WAIT),
        (GO + WRITE, REWRITE),
        (GO + WRITE, f"@%p {WAIT}" + READ),
        (GO + WRITE, WAIT + GO + REWRITE, READ),
    ],
)
def test_an_access_before_the_wait_races_with_the_launch_before(bodies):
    [finding] = chain(*bodies).findings
    assert (finding.kind, finding.missing) == ("data-race", "launch-wait")
    assert [site.origin.launch for site in finding.sites] == [len(bodies) - 2, len(bodies) - 1]
    chain(*bodies, dependent=False).assert_clean()


def test_a_flag_between_dependent_launches_must_be_acquired():
    [finding] = chain(GO + WRITE + RELEASE, POLL.format("relaxed") + READ).findings
    assert finding.missing == "acquire"


def test_the_earlier_history_survives_a_long_prologue():
    spin = "mov.u32 %flag, 0; more: ld.global.u32 %v, [%a]; st.global.u32 [%b], %v; add.u32 %flag, %flag, 1;"
    spin += "setp.lt.u32 %p, %flag, 40000; @%p bra more;"
    first = GO + "ld.global.u32 %v, [%a]; @%p st.global.u32 [%f], %v;"
    chain(first, spin + WAIT + REWRITE).assert_clean()
    assert [finding.missing for finding in chain(first, spin + REWRITE).findings] == ["launch-wait"]


def test_each_site_is_shown_in_its_own_file(examples, command):
    scenario = examples / "dependent-launch.yaml"
    first = "  - kernel: square\n"
    scenario.write_text(scenario.read_text().replace(first, first + "    ir: dependent-launch/waits.ll\n"))
    status, text = command(scenario, "--variant", "early-read,n=8,block=32", "--witness")
    assert status == 0
    assert "no witness was sought, because the race is between two launches" in text
    for shown in (
        "(waits.ll:",
        "squares[i] = x[i] * x[i];",
        "(early_read.ll:",
        "int square = squares[n - 1 - i];",
    ):
        assert shown in text


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("kernel: square\n", "kernel: square\n    dependent: true\n", ":9: the first launch has none"),
        ("dependent: true", "dependent: 1", ":14: 'dependent' must be true or false"),
        ("dependent: true", "target: sm_100", ":14: the launches share a chip"),
        ("grid:", "target: sm_80\ngrid:", "needs sm_90 or later"),
        ("{name: squares}", "{name: squares, dtype: i32, shape: 1}", ":15: two buffers are named 'squares'"),
    ],
)
def test_bad_launches_are_refused(examples, old, new, cause):
    scenario = examples / "dependent-launch.yaml"
    scenario.write_text(scenario.read_text().replace(old, new, 1))
    [result] = sim.run_scenario(scenario, variant="waits,n=8,block=32")
    assert result.status == "error"
    assert cause in result.message
