"""A test whose name ends in the kind of a finding must fail with it. The others must pass."""

import copy
import io

import pytest
import torch
import triton
import triton.language as tl
from kernels import copy_kernel, double, ones
from torch.nn import functional
from torch.testing import assert_close


def test_operators_give_the_values_of_the_cpu():
    x = torch.randn(6, 8)
    for compute in (
        lambda t: (t @ t.T).softmax(-1).topk(2).values,
        lambda t: torch.cat([t[t > 0], t.T.reshape(-1).cumsum(0)]),
        lambda t: functional.conv2d(t[None, None], t[None, None, :3, :3]),
        lambda t: functional.rms_norm(t, (8,), t[0]),
        lambda t: functional.scaled_dot_product_attention(*[t[None, None]] * 3, is_causal=True),
        lambda t: torch.linalg.inv(t[:, :6] + 9 * torch.eye(6, device=t.device)),
        lambda t: torch.add(t, 2, out=t.new_empty(0)),
    ):
        result = compute(x.cuda())
        assert result.device == torch.device("cuda", 0)
        assert_close(result.cpu(), compute(x))


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_recurrent_layers_and_their_gradients(kind):
    def run(layer, x):
        out = layer(torch.nn.utils.rnn.pack_padded_sequence(x, [2, 3], enforce_sorted=False))[0].data
        return out, torch.autograd.grad(out.sum(), list(layer.parameters()))

    layer, x = kind(4, 5), torch.randn(3, 2, 4)
    assert_close(run(copy.deepcopy(layer).cuda(), x.cuda()), run(layer, x), check_device=False)


def test_a_product_of_halves_as_floats():
    x = torch.randn(4, 4, device="cuda").half()
    assert_close(torch.mm(x, x, out_dtype=torch.float32), x.float() @ x.float())


def test_halves_accumulate_in_floats():
    x = torch.randn(512, 64, device="cuda", dtype=torch.bfloat16)
    weight = ones(64, dtype=torch.bfloat16, requires_grad=True)
    functional.layer_norm(x, (64,), weight).backward(torch.ones_like(x))
    assert_close(weight.grad, functional.layer_norm(x.float(), (64,)).sum(0).bfloat16(), atol=0.02, rtol=0.01)


def test_a_softmax_of_halves_is_rounded_once():
    x = torch.randn(4, 32000, device="cuda", dtype=torch.bfloat16)
    assert torch.equal(x.log_softmax(-1).cpu(), x.cpu().float().log_softmax(-1).bfloat16())


def test_devices_do_not_mix():
    with pytest.raises(RuntimeError, match="same device"):
        ones() + torch.ones(128)
    with pytest.raises(ValueError, match="cpu tensor"):
        double(torch.ones(128))
    with pytest.raises(RuntimeError, match="ordinal"):
        torch.ones(1, device="cuda:1")


def test_properties_are_the_chips():
    target, properties = triton.runtime.driver.active.get_current_target(), torch.cuda.get_device_properties()
    assert torch.cuda.is_available()
    assert torch.accelerator.current_accelerator().type == "cuda"
    assert (target.backend == "hip") == bool(torch.version.hip) != bool(torch.version.cuda)
    assert (torch.cuda.get_device_capability(), properties.warp_size) in [((9, 0), 32), ((9, 4), 64)]


def test_memory_is_counted():
    before = torch.cuda.memory_allocated()
    x = ones(1024)
    assert torch.cuda.memory_allocated() - before == 4096
    assert "Allocated memory" in torch.cuda.memory_summary()
    del x
    assert torch.cuda.memory_allocated() == before
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 40, device="cuda")


def test_generators_have_cudas_state():
    torch.manual_seed(3)
    host_state, first = torch.get_rng_state(), torch.rand(4, device="cuda")
    assert torch.equal(host_state, torch.get_rng_state())
    assert torch.cuda.get_rng_state().view(torch.int64).tolist() == [3, 4]
    assert not torch.equal(first, torch.rand(4, device="cuda"))
    assert torch.equal(first, torch.rand(4, device="cuda", generator=torch.Generator("cuda").manual_seed(3)))


def test_tensors_are_saved_and_copied():
    x, file = torch.arange(8.0, device="cuda"), io.BytesIO()
    torch.save(x[2:], file)
    file.seek(0)
    for other in (torch.load(file), copy.deepcopy(x[2:])):
        assert other.is_cuda
        assert other.tolist() == [2, 3, 4, 5, 6, 7]
        assert other.data_ptr() == other.untyped_storage().data_ptr() + 8 != x[2:].data_ptr()


def test_a_view_keeps_its_misalignment_and_may_reach_its_whole_storage():
    x = ones(257)
    assert (x.data_ptr() % 256, x[1:].data_ptr() % 16) == (0, 4)
    double(x[1:129], x[1:129], blocks=2)
    assert x.sum() == 513


def test_past_the_storage__out_of_bounds():
    double(ones(), ones(256), blocks=2)


@triton.jit
def clear_through(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 0)


def test_an_address_can_be_followed():
    x, pinned = ones(), torch.ones(4).pin_memory()
    for tensor in (x, pinned):
        clear_through[(1,)](torch.tensor([tensor.data_ptr() + 4], device="cuda"))
    torch.cuda.synchronize()
    assert x[:3].tolist() == pinned[:3].tolist() == [1, 0, 1]


def test_the_address_of_a_temporary__invalid_access():
    clear_through[(1,)](torch.tensor([ones().data_ptr()], device="cuda"))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.bfloat16], ids=str)
def test_empty__uninitialized_read(dtype):
    double(torch.empty(128, dtype=dtype, device="cuda"))


def half_written():
    x = torch.empty(2, 128, device="cuda")
    x[0] = 1
    return x


PASSED_ON = {
    "clone": lambda x: x.clone(),
    "convert": lambda x: x.half(),
    "arithmetic": lambda x: x * 2 + 1,
    "index": lambda x: x[torch.tensor([0, 1])],
    "product": lambda x: x @ ones(128, 128),
    "stack": lambda x: torch.stack([x[0], x[1]]),
}


@pytest.mark.parametrize("how", PASSED_ON)
def test_the_written_half_stays_written(how):
    assert double(PASSED_ON[how](half_written())[0]).isfinite().all()


@pytest.mark.parametrize("how", PASSED_ON)
def test_the_other_half_stays_unwritten__uninitialized_read(how):
    double(PASSED_ON[how](half_written())[1])


@pytest.mark.parametrize("look", [lambda x: x.sum().item(), lambda x: bool((x < 0).any()), torch.nonzero])
def test_a_value_that_the_host_reads__uninitialized_read(look):
    look(half_written())


def test_a_storage_that_is_given_back_and_taken_again__uninitialized_read():
    (x := ones()).untyped_storage().resize_(0).resize_(512)
    double(x)


def test_what_a_resize_adds__uninitialized_read():
    double(ones(4).resize_(128))


def test_unwritten_elements_may_be_masked_copied_and_overwritten():
    x = half_written()
    assert torch.where(torch.tensor([[True], [False]], device="cuda"), x, 0).sum() == 128
    copy_kernel[(1,)](x[1], ones(), 128)
    x.cpu()
    x[1, ::2], x[1, torch.arange(1, 128, 2)] = 1, 1
    assert double(x[1]).sum() == 256


def test_a_kernels_copy__uninitialized_read():
    copy_kernel[(1,)](half_written()[1], x := ones(), 128)
    double(x)


def test_every_other_element__uninitialized_read():
    x = torch.empty(128, device="cuda")
    x[::2] = 1
    double(x)
