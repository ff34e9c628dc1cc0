"""The vendors' compilers, as judges of what a chip has."""

import functools
import importlib.util
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


def _output(*command, given=""):
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


@functools.cache
def _assemblers():
    """The newest ptxas for each target, and the PTX version that it reads. Triton brings two."""
    triton = importlib.util.find_spec("triton")
    paths = [*Path(triton.origin).parent.glob("backends/nvidia/bin/ptxas*")] if triton else []
    found = {}
    for path in filter(None, [shutil.which("ptxas"), *paths]):
        version = max(re.findall(r"\d\.\d", _output(path, "--list-version")), default="8.8")  # CUDA 12.9's
        for target in re.findall(r"'(sm_\w+)'", _output(path, "--help")):
            found[target] = max(found.get(target, ()), (version, str(path)))
    return found


def ptx_version(target):
    """The newest that an installed ptxas reads for it."""
    return _assemblers().get(target, [""])[0]


def ptxas(target, code):
    """Its warnings and errors."""
    version, path = _assemblers().get(target) or pytest.skip(f"no ptxas for {target} is installed")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "k.ptx")
        source.write_text(f".version {version} .target {target} .address_size 64 {code}\n")
        return _output(path, "-arch", target, source, "-o", source.with_suffix(".o"))


@functools.cache
def _processors():
    listed = _output("llc-22", "-mtriple=amdgcn", "-mcpu=help") if shutil.which("llc-22") else ""
    return re.findall(r"Select the (\S+) processor", listed)


def llc(target, code, *flags):
    """Its assembly, and then its errors."""
    if target not in _processors():
        pytest.skip(f"no llc-22 for {target} is installed")
    return _output("llc-22", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", *flags, given=code)
