import pytest

from sim.common.errors import Unsupported
from sim.readers.mlir.tools import OPT, find_tool


@pytest.fixture
def mlir_tools():
    try:
        return find_tool(OPT)
    except Unsupported as missing:
        pytest.skip(missing.cause)
