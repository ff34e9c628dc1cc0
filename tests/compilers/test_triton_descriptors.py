"""The host descriptors that do more than move tiles."""

import numpy as np
import pytest
from ml_dtypes import float4_e2m1fn, float8_e4m3fn
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import sim
from sim.triton import launch, tensor

triton = pytest.importorskip("triton", reason="Triton is not installed")
tl = triton.language
gluon = pytest.importorskip("triton.experimental.gluon")
gl = pytest.importorskip("triton.experimental.gluon.language")
hopper = pytest.importorskip("triton.experimental.gluon.language.nvidia.hopper")
host = pytest.importorskip("triton.experimental.gluon.nvidia.hopper")
TensorDescriptor = pytest.importorskip("triton.tools.tensor_descriptor").TensorDescriptor
mbarrier, tma = hopper.mbarrier, hopper.tma


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        yield


@triton.jit
def copy_tile(source, destination):
    destination.store([0, 0], source.load([0, 0]))


@pytest.mark.parametrize("target", ["sm_90a", "sm_80", "gfx942"])
def test_a_descriptor_rounds_to_tf32(target):
    """Half precision has as many bits of fraction. Only the first target has tensor maps."""
    x, out = np.arange(2040, 2168, 0.5, np.float32).reshape(16, 16), np.zeros((16, 16), np.float32)
    source = TensorDescriptor.from_tensor(tensor(x), [16, 16], round_f32_to_tf32=True)
    launch(copy_tile, 1, target)(source, TensorDescriptor.from_tensor(tensor(out), [16, 16])).assert_clean()
    assert_array_equal(out, x.astype(np.float16))


@gluon.jit
def load_tile(source, out, start, offsets):
    ROWS: gl.constexpr = source.block_shape[0]
    COLUMNS: gl.constexpr = source.block_shape[1]
    tile = gl.allocate_shared_memory(source.dtype, source.block_shape, source.layout)
    landed = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(landed, count=1)
    mbarrier.expect(landed, source.block_type.nbytes)
    if offsets is None:
        tma.async_load(source, start, landed, tile)
    else:
        tma.async_load_im2col(source, start, offsets, landed, tile)
    mbarrier.wait(landed, 0)
    layout: gl.constexpr = gl.BlockedLayout([1, 1], [4, 8], [4, 1], [1, 0])
    rows, columns = (
        gl.arange(0, ROWS, gl.SliceLayout(1, layout)),
        gl.arange(0, COLUMNS, gl.SliceLayout(0, layout)),
    )
    gl.store(out + rows[:, None] * COLUMNS + columns[None, :], tile.load(layout))


@pytest.mark.skipif(not hasattr(host, "TensorDescriptorIm2Col"), reason="im2col needs Triton 3.8")
@pytest.mark.parametrize(
    ("sides", "before", "strides", "tap", "padding"),
    [
        ((40,), (2,), (3,), (1,), "zero"),
        ((5, 7), (1, 0), (1, 2), (0, 2), "nan"),
        ((3, 4, 5), (1, 2, 0), (2, 1, 1), (2, 0, 1), "zero"),
    ],
)
def test_an_im2col_descriptor_gives_one_tap_of_a_convolution(sides, before, strides, tap, padding, tmp_path):
    x = np.random.default_rng(0).normal(size=(2, *sides, 48)).astype(np.float32)
    out, axes = np.zeros((64, 32), np.float32), len(sides)
    source = host.TensorDescriptorIm2Col.from_tensor(
        tensor(x),
        [64, 32],
        gl.NVMMASharedLayout(64, 32),
        padding,
        element_strides=[1, *strides, 1],
        pixel_box_lower_corner=[-n for n in before],
        pixel_box_upper_corner=[-1] * axes,
    )
    start, offsets = (0, *(-n for n in before), 24), tuple(map(gl.constexpr, tap))
    launch(load_tile, 1, "sm_90a", save=tmp_path / "a.yaml")(source, out, start, offsets).assert_clean()
    margins = [(0, 8), *((n, 1) for n in before), (0, 8)]
    padded = np.pad(x, margins, constant_values=np.nan if padding == "nan" else 0)
    windows = sliding_window_view(padded, (3,) * axes, tuple(range(1, axes + 1)))
    outputs = windows[:, *(slice(None, None, n) for n in strides), 24:, *tap]
    assert_array_equal(out, outputs.reshape(-1, 32)[:64])
    (again,) = sim.run_scenario(tmp_path / "a.yaml")
    assert_array_equal(again.buffers["out"], out)


@pytest.mark.skipif(triton.__version__.startswith(("3.7", "3.8")), reason="the descriptor asks for a GPU")
def test_a_padded_fp4_descriptor():
    pool, out = np.random.default_rng(0).integers(0, 256, 5000, np.uint8), np.ones((16, 128), np.uint8)
    x = pool[-pool.ctypes.data % 32 :][: 24 * 192].reshape(24, 192)  # Triton checks the host's address
    source = host.TensorDescriptor.from_tensor(
        tensor(x), [16, 128], gl.NVMMASharedLayout(128, 8, fp4_padded=True)
    )
    launch(load_tile, 1, "sm_100a")(source, out, (16, 64), None).assert_clean()
    assert_array_equal(out, np.pad(x[16:, 64:], [(0, 8), (0, 0)]))


@triton.jit
def mixed_matmul(a, b, c, ON_DEVICE: tl.constexpr):
    if ON_DEVICE:
        b = tl.make_tensor_descriptor(b, [128, 128], [128, 1], [128, 64])
    ones, total = tl.full((128, 4), 127, tl.uint8), tl.zeros((128, 128), tl.float32)
    for k in range(2):
        total = tl.dot_scaled(a.load([0, 128 * k]), ones, "e4m3", b.load([0, 64 * k]).T, ones, "e2m1", total)
    tl.store(c + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)[None, :], total)


@pytest.mark.parametrize("on_device", [False, True])
def test_fp8_times_padded_fp4(on_device):
    left, right = np.random.default_rng(0).integers(-3, 4, (2, 128, 256)).astype(np.float32)
    codes, c = right.astype(float4_e2m1fn).view(np.uint8), np.zeros((128, 128), np.float32)
    a, b = left.astype(float8_e4m3fn), codes[:, ::2] | codes[:, 1::2] << 4
    b = b if on_device else TensorDescriptor.from_tensor(tensor(b), [128, 64])
    launch(mixed_matmul, 1, "sm_100a")(
        TensorDescriptor.from_tensor(tensor(a), [128, 128]), b, c, on_device
    ).assert_clean()
    assert_array_equal(c, left @ right.T)
