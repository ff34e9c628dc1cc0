"""Short AMD kernels for the tests of waits, copies and barriers."""

import re

import numpy as np

import sim

BARRIER = 'target("amdgcn.named.barrier", 0)'
RELEASE, ACQUIRE = 'fence syncscope("workgroup") release', 'fence syncscope("workgroup") acquire'
BARE = "s.barrier()"
SYNC = f"{RELEASE}\n{BARE}\n{ACQUIRE}"
X = np.arange(1000, 1512, dtype=np.int32)

# %t is the thread, %wave its wave, %mine its LDS word, and %theirs that of the thread at the other end.
PRELUDE = """
  %t = i32 workitem.id.x()
  %lanes = i32 wavefrontsize()
  %wave = udiv i32 %t, %lanes
  %mirror = sub i32 {last}, %t
  %mine = getelementptr i32, LDS @lds, i32 %t
  %theirs = getelementptr i32, LDS @lds, i32 %mirror
  %source = getelementptr i32, GLOBAL %x, i32 %t
  %result = getelementptr i32, GLOBAL %out, i32 %t
"""
WRITE = "store i32 %t, LDS %mine"
READ = "%got = load i32, LDS %theirs\nstore i32 %got, GLOBAL %result"
CALL = re.compile(r"^\s*(?:(%\w+ =) (i\d+|ptr addrspace\(\d\)) )?([a-z][\w.]+)\(", re.MULTILINE)


def asm(text, constraints="~{memory}", operands=""):
    return f'call void asm sideeffect "{text}", "{constraints}"({operands})'


def by_wave(*bodies):
    """Wave i runs body i."""
    cases = " ".join(f"i32 {wave}, label %wave{wave}" for wave in range(len(bodies)))
    blocks = "".join(f"wave{wave}:\n{body}\nbr label %after\n" for wave, body in enumerate(bodies))
    return f"switch i32 %wave, label %after [{cases}]\n{blocks}after:"


def module(lines, threads=64, header=""):
    """A line such as `%n = i32 wave.id()` stands for a call of that amdgcn intrinsic."""
    names = {}

    def call(match):
        names[name := f"@llvm.amdgcn.{match[3]}"] = match[2] or "void"
        return f"{match[1] or ''} call {names[name]} {name}("

    body = CALL.sub(call, "\n".join([PRELUDE.format(last=threads - 1), *lines]))
    declarations = "\n".join(f"declare {kind} {name}(...)" for name, kind in names.items())
    text = f"""
target triple = "amdgcn-amd-amdhsa"
@lds = addrspace(3) global [512 x i32] poison, align 16
@next = addrspace(3) global i64 poison, align 8
@a = addrspace(3) global {BARRIER} poison
@b = addrspace(3) global {BARRIER} poison
define amdgpu_kernel void @k(GLOBAL %x, GLOBAL %out) {{
{body}
  ret void
}}
{declarations}
{header}
"""
    return text.replace("LDS", "ptr addrspace(3)").replace("GLOBAL", "ptr addrspace(1)")


def run(*lines, target="gfx1250", waves=2, header="", **launch):
    threads = waves * (64 if len(target) == len("gfx942") else 32)
    args = {"x": X, "out": np.zeros(512, np.int32)}
    launch = {"grid": 1, "block": threads} | launch
    result = sim.run(module(lines, threads, header), args, target=target, **launch)
    assert result.message is None, result.report()
    return result


def kinds(result):
    return {str(finding.kind) for finding in result.findings}


def verdict(result):
    """ "clean", "note", or the kinds of finding."""
    return " ".join(sorted(kinds(result))) or ("note" if result.notes else "clean")


def output(result, count):
    result.assert_clean()
    return result.buffers["out"][:count].tolist()
