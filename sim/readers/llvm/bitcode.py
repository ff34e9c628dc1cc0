"""Turns bitcode into text. LLVM does that in another process, since damaged bitcode can crash it."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

from sim.common.errors import InputError

MAGIC_NUMBERS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # bare and wrapped
WITH_LLVMLITE = """
import sys, llvmlite.binding as llvm
sys.stdout.buffer.write(str(llvm.parse_bitcode(sys.stdin.buffer.read())).encode())
"""
DISASSEMBLERS = (*(f"llvm-dis-{version}" for version in range(30, 14, -1)), "llvm-dis")
PATIENCE = 60  # seconds


def is_bitcode(content: bytes) -> bool:
    return content.startswith(MAGIC_NUMBERS)


def disassemble(content: bytes, path: Path) -> bytes:
    """The newest `llvm-dis` on the PATH gets what llvmlite's LLVM cannot read."""
    commands = [[sys.executable, "-c", WITH_LLVMLITE]]
    commands += [[tool] for tool in map(shutil.which, DISASSEMBLERS) if tool][:1]
    complaints = []
    for command in commands:
        try:
            done = subprocess.run(command, input=content, capture_output=True, timeout=PATIENCE, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            complaints.append(str(error))
            continue
        if done.returncode == 0:
            return done.stdout
        complaints += done.stderr.decode(errors="replace").strip().splitlines()[-1:] or ["it is damaged"]
    raise InputError(f"cannot read the bitcode: {complaints[0]}", path)
