"""A random program as LLVM IR. Each statement loads its operands from a table, so nothing is folded away."""

import re

import numpy as np
from naive_order import CLUSTER, DEVICE, SPACES, WAVE, WORKGROUP
from random_programs import ACCESSES, MEMORY_BYTES, MOST_MBARRIERS, Operands, Statement

ROW = f"<{len(Operands._fields)} x i32>"
ORDERS = {(0, 0): "monotonic", (1, 0): "acquire", (0, 1): "release", (1, 1): "acq_rel"}
AMD_SCOPES = {WAVE: "wavefront", WORKGROUP: "workgroup", DEVICE: "agent"}
NVIDIA_SCOPES = {WORKGROUP: "block", CLUSTER: "cluster", DEVICE: "device"}
GLOBAL, LDS, REMOTE = "ptr addrspace(1)", "ptr addrspace(3)", "ptr addrspace(7)"
BULK_IN = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
GROUPS = {
    "copies": "cp.async.{}_group",
    "bulk": "cp.async.bulk.{}_group",
    "bulk reads": "cp.async.bulk.{}_group.read",
}
PROXY_SPACES = {SPACES: "", ("lds",): ".shared::cta", ("global",): ".global"}
# A wait may block, or run many times. It counts as run at this load, which shows that it is over.
WAIT_IS_OVER = f"load volatile i32, {GLOBAL} %table"
# What a statement can name, as `%name.`. Each is defined only where it is used.
POINTERS = {
    "global_at": f"getelementptr i8, {GLOBAL} %global, i32 %at.",
    "global_source": f"getelementptr i8, {GLOBAL} %global, i32 %source.",
    "lds_at": f"getelementptr i8, {LDS} @lds, i32 %at.",
    "lds_source": f"getelementptr i8, {LDS} @lds, i32 %source.",
    "lds_row": f"call {LDS} @llvm.ptrmask.p3.i32({LDS} %lds_at., i32 -256)",
    "remote_at": f"call {REMOTE} @llvm.nvvm.mapa.shared.cluster({LDS} %lds_at., i32 %rank.)",
    "mbarrier": f"getelementptr i64, {LDS} @mbarriers, i32 %barrier.",
    "remote_mbarrier": f"call {REMOTE} @llvm.nvvm.mapa.shared.cluster({LDS} %mbarrier., i32 %rank.)",
    "ranks": "trunc i32 %value. to i16",
}
DEFINITIONS = {
    name: f"extractelement {ROW} %row., i32 {n}" for n, name in enumerate(Operands._fields)
} | POINTERS


def asm(text, *operands):
    letters = ",".join({GLOBAL: "l", "i16": "h"}.get(operand.rsplit(" ", 1)[0], "r") for operand in operands)
    return f'call void asm sideeffect "{text}", "{letters}"({", ".join(operands)})'


def ordering(program, s):
    scopes = AMD_SCOPES if program.is_amd else NVIDIA_SCOPES
    return f'syncscope("{scopes[s.scope]}") {ORDERS[s.acquires, s.releases]}' if s.scope else ""


def access(program, s):
    at = f"{LDS} %lds_at."
    if s.space == "global":
        at = f"{GLOBAL} %global_at."
    elif program.cluster > 1:
        at = f"{REMOTE} %remote_at."
    kind, atomic, ones = f"i{8 * s.size}", "atomic" * bool(s.scope), int("01" * s.size, 16)
    forms = {
        "load": f"load {atomic} {kind}, {at}",
        "store": f"store {atomic} {kind} %new., {at}",
        "update": f"atomicrmw xchg {at}, {kind} %new.",
        "swap": f"cmpxchg {at}, {kind} %old., {kind} %new.",
    }
    values = [
        line
        for name, operand in (("new", "value"), ("old", "source"))
        for line in (
            f"%{name}_byte. = zext i32 %{operand}. to i256",
            f"%{name}_bytes. = trunc i256 %{name}_byte. to {kind}",
            f"%{name}. = mul {kind} %{name}_bytes., {ones}",
        )
        if f"%{name}." in forms[s.kind]
    ]
    on_failure = ORDERS[s.acquires, False] if s.kind == "swap" else ""
    return [*values, f"{forms[s.kind]} {ordering(program, s)} {on_failure}, align {s.size}"]


def fence(program, s):
    return [
        f"fence {ordering(program, s)}"
        + ("" if s.spaces == SPACES else f", !mmra !{SPACES.index(*s.spaces)}")
    ]


def amd_lines(program, s):
    call, bits = "call void @llvm.amdgcn.", 8 * s.size
    copy_in = f"global.load.async.to.lds.b{bits}({GLOBAL} %global_source., {LDS} %lds_at., i32 0, i32 0)"
    wait = asm(f"s_wait_dscnt {s.left}")
    if program.target == "gfx942":
        copy_in = f"global.load.lds({GLOBAL} %global_source., {LDS} %lds_row., i32 4, i32 0, i32 0)"
        wait = asm(f"s_waitcnt {s.queue}({s.left})")
    copy_out = f"global.store.async.from.lds.b{bits}({GLOBAL} %global_at., {LDS} %lds_source., i32 0, i32 0)"
    return {
        "barrier": [f"{call}s.barrier()"],
        "sync_lanes": [f"{call}wave.barrier()"],
        "shuffle": ["call i32 @llvm.amdgcn.ds.bpermute(i32 0, i32 %thread)"],
        "copy_in": [call + copy_in],
        "copy_out": [call + copy_out],
        "wait_counter": [f"{call}s.wait.asynccnt(i16 {s.left})" if s.queue == "asynccnt" else wait],
    }[s.kind]


def nvidia_lines(program, s):
    call, mbarrier = "call void @llvm.nvvm.", f"{LDS} %mbarrier."
    order = "acquire" if s.acquires else "release" if s.releases else "relaxed"
    how = f"{order}.{'cluster' if s.scope == CLUSTER else 'cta'}"
    wait = (
        f"{{ .reg .pred p; again: mbarrier.{s.queue}.parity.{how}.shared.b64 p, [$0], $1; @!p bra again; }}"
    )
    bulk_in = f"{LDS} %lds_at.", f"{GLOBAL} %global_source.", mbarrier, "i16 %ranks."
    multicast = (".multicast::cluster", ", $3") if program.cluster > 1 else ("", "")
    bulk_out = f"cp.async.bulk.global.shared::cta.bulk_group [$0], [$1], {s.size};"
    arrive = f"mbarrier.arrive.expect_tx.{how}.shared::cluster.b64 _, [$0], $1;"
    return {
        "barrier": [f"{call}barrier.cta.sync.aligned.all(i32 0)"],
        "sync_lanes": [f"{call}bar.warp.sync(i32 %value.)"],
        "shuffle": ["call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 %value., i32 %thread, i32 0, i32 31)"],
        "copy_in": [asm(f"cp.async.ca.shared.global [$0], [$1], {s.size};", *bulk_in[:2])],
        "bulk_in": [asm(f"{BULK_IN}{multicast[0]} [$0], [$1], {s.size}, [$2]{multicast[1]};", *bulk_in)],
        "bulk_out": [asm(bulk_out, f"{GLOBAL} %global_at.", f"{LDS} %lds_source.")],
        "commit": [asm(GROUPS.get(s.queue, "").format("commit") + ";")],
        "wait_group": [asm(GROUPS.get(s.queue, "").format("wait") + f" {s.left};")],
        "proxy_fence": [asm(f"fence.proxy.async{PROXY_SPACES[s.spaces]};")],
        "init": [asm("mbarrier.init.shared.b64 [$0], $1;", mbarrier, "i32 %value.")],
        "arrive": [asm(arrive, f"{REMOTE} %remote_mbarrier.", "i32 %value.")],
        "arrive_after_copies": [asm("cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", mbarrier)],
        "wait": [asm(wait, mbarrier, "i32 %value."), WAIT_IS_OVER],
        "cluster_arrive": [asm(f"barrier.cluster.arrive.{order};")],
        "cluster_wait": [asm("barrier.cluster.wait;"), WAIT_IS_OVER],
    }[s.kind]


def with_definitions(lines):
    for name, definition in reversed(DEFINITIONS.items()):
        if any(f"%{name}." in line for line in lines):
            lines = [f"%{name}. = {definition}", *lines]
    return lines


class Text:
    """`lines` are the IR, and `table` its first argument. `steps` are all (statement, trip), in program order."""

    def __init__(self, program):
        self.program, self.steps, self._rows = program, [], []
        registers = ("amdgcn.workitem.id", "amdgcn.workgroup.id")
        if not program.is_amd:
            registers = ("nvvm.read.ptx.sreg.tid", "nvvm.read.ptx.sreg.ctaid")
        self.lines = [
            f"@lds = addrspace(3) global [{MEMORY_BYTES} x i8] undef, align 256",
            f"@mbarriers = addrspace(3) global [{MOST_MBARRIERS} x i64] undef, align 8",
            f"define void @k({GLOBAL} %table, {GLOBAL} %global) {{",
            f"%thread = call i32 @llvm.{registers[0]}.x()",
            f"%group = call i32 @llvm.{registers[1]}.x()",
            f"%first = mul i32 %group, {program.block}",
            "%me = add i32 %first, %thread",
        ]
        for number, (trips, body) in enumerate(program.loops):
            self._add_loop(number, trips, body)
        self.lines += ["ret void", "}"]
        self.lines += [
            f'!{n} = !{{!"amdgpu-synchronize-as", !"{tag}"}}' for n, tag in enumerate(("local", "global"))
        ]
        self.table = np.concatenate(self._rows)

    def _add_loop(self, n, trips, body):
        if trips > 1:
            self.lines += [f"br label %before{n}", f"before{n}:", f"br label %loop{n}", f"loop{n}:"]
            self.lines += [f"%trip{n} = phi i32 [0, %before{n}], [%next{n}, %latch{n}]"]
        statements = [
            made for s in body for made in self._add_statement(s, f"%trip{n}" if trips > 1 else "0")
        ]
        self.steps += [(statement, trip) for trip in range(trips) for statement in statements]
        if trips > 1:
            self.lines += [f"br label %latch{n}", f"latch{n}:", f"%next{n} = add i32 %trip{n}, 1"]
            self.lines += [f"%more{n} = icmp ult i32 %next{n}, {trips}"]
            self.lines += [f"br i1 %more{n}, label %loop{n}, label %done{n}", f"done{n}:"]

    def _add_statement(self, s, trip):
        spell = access if s.kind in ACCESSES else fence if s.kind == "fence" else None
        own = (spell or (amd_lines if self.program.is_amd else nvidia_lines))(self.program, s)
        if s.rows is None:
            self.lines += own
            s.line = len(self.lines)
            return [s]
        row = f"[{len(Operands._fields)} x i32]"
        lines = [
            f"%index. = add i32 {trip}, {sum(map(len, self._rows))}",
            f"%where. = getelementptr [{self.program.threads.size} x {row}], {GLOBAL} %table, i32 %index., i32 %me",
            f"%row. = load {ROW}, {GLOBAL} %where., align 4",
            *with_definitions(["%if. = trunc i32 %runs. to i1"]),
            "br i1 %if., label %do., label %after.",
            "do.:",
            *with_definitions(own),
            "br label %after.",
            "after.:",
        ]
        first = len(self.lines)
        self.lines += [re.sub(r"(%\w+\.|^\w+\.(?=:))", rf"\g<1>{first}", line) for line in lines]
        self._rows.append(s.rows)
        s.line = len(self.lines) - 2
        return [Statement("operands", line=first + 3), s]
