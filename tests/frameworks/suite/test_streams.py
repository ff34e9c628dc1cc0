import pytest
import torch
import triton
import triton.language as tl
from kernels import double, ones


def forked():
    (side := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
    return side


def test_an_operator_before_a_side_stream__data_race():
    x = ones()
    with torch.cuda.stream(torch.cuda.Stream()):
        double(x)


def test_an_operator_after_a_side_stream__data_race():
    x = ones()
    with forked():
        y = double(x)
    y.sum()


WAITS = {
    "stream": lambda side: torch.cuda.current_stream().wait_stream(side),
    "event": lambda side: side.record_event().wait(),
    "host": lambda side: side.record_event().synchronize(),
    "query": lambda side: side.query(),
    "device": lambda side: torch.accelerator.synchronize(),
}


@pytest.mark.parametrize("how", WAITS)
def test_a_wait_orders(how):
    x = ones()
    with torch.cuda.stream(side := forked()):
        y = double(x)
    WAITS[how](side)
    assert y.sum() == 256


def test_a_value_that_reaches_the_host_orders():
    (x := ones()).sum().item()
    with torch.cuda.Stream():
        assert double(x).sum() == 256


def interleave(first):
    x, side = ones(256), forked()
    with side:
        double(x[::2], x[::2])
    x[first::2] += 1


def test_interleaved_views_need_no_order():
    interleave(1)


def test_the_same_view__data_race():
    interleave(0)


def scatter_and_gather(row):
    table, rows, side = ones(8, 128), torch.tensor([[1, 5], [2, row]], device="cuda"), forked()
    with side:
        table[rows[0]] = 1  # which is there already
    table[rows[1]]


def test_other_rows_need_no_order():
    scatter_and_gather(6)


def test_the_same_row__data_race():
    scatter_and_gather(5)


def free_while_in_use(is_recorded):
    x, out = ones(), ones()
    with forked() as side:
        double(x, out)
    if is_recorded:
        x.record_stream(side)
    del x
    ones()


def test_a_recorded_tensor_may_be_freed():
    free_while_in_use(True)


def test_memory_reused_while_another_stream_reads_it__invalid_access():
    free_while_in_use(False)


def test_backward_follows_the_streams_of_forward():
    x = ones(requires_grad=True)
    with forked() as side:
        y = x * 3
    torch.cuda.current_stream().wait_stream(side)
    y.square().sum().backward()
    assert x.grad.sum() == 18 * 128


def test_a_download_that_is_waited_for():
    host = ones().to("cpu", non_blocking=True)
    assert host.is_pinned()
    assert host[:4].shape == (4,)
    torch.cuda.synchronize()
    assert host.sum() == 128


@pytest.mark.parametrize("read", ["sum", "tolist", "numpy"])
def test_a_download_that_is_read_at_once__data_race(read):
    getattr(ones().to("cpu", non_blocking=True)[:4], read)()


def test_an_upload_that_is_refilled_at_once__data_race():
    (host := torch.ones(128).pin_memory()).cuda(non_blocking=True)
    host.zero_()


def test_pinned_memory_that_a_kernel_writes__data_race():
    double(ones(), host := torch.ones(128).pin_memory())
    host.sum()


def test_the_statistics_of_batch_norm__data_race():
    x, mean, variance = ones(2, 4), ones(4), ones(4)
    with forked():
        torch.nn.functional.batch_norm(x, mean, variance, training=True)
    mean.sum()


def test_events_time_launches():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    double(ones())
    end.record()
    end.synchronize()
    assert 1e-5 < start.elapsed_time(end) < 1


def test_a_graph_runs_only_when_it_is_replayed():
    x, graph = ones(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
        y = double(x * 3).sum()
        with pytest.raises(RuntimeError, match="capturing"):
            y.item()
    assert x[0] == 1
    for expected in (12, 18):
        graph.replay()
        assert y == 128 * expected


@pytest.mark.parametrize("use", [double, torch.exp])
def test_a_graph_whose_input_is_freed__invalid_access(use):
    x, graph = ones(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        use(x)
    del x
    ones()
    graph.replay()


def test_a_graph_keeps_addresses_and_numbers():
    x, scale, graph = ones(), torch.tensor(2.0), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * scale + torch.ones(128, device="cuda")
    old, x.data = x.data, 0 * ones()
    scale.fill_(5)
    old += 1
    graph.replay()
    assert y[0] == 5


def test_a_capture_must_join_its_branches():
    x, capture = ones(), torch.cuda.graph(torch.cuda.CUDAGraph())
    with pytest.raises(RuntimeError, match="unjoined"), torch.cuda.Stream(), capture, forked():
        double(x)


def branches(joins_first):
    x, graph = ones(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with forked() as side:
            y = double(x)
        if joins_first:
            torch.cuda.current_stream().wait_stream(side)
        total = y.sum()
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    assert total == 256


def test_a_graph_with_branches():
    branches(True)


def test_a_graph_that_joins_too_late__data_race():
    branches(False)


@triton.jit
def spin(flag):
    while tl.atomic_add(flag, 0, sem="acquire") == 0:
        pass


@pytest.mark.skipif(bool(torch.version.hip), reason="it needs NVIDIA, where this poll is a load")
def test_a_kernel_may_wait_for_another_stream():
    flag = torch.zeros(1, dtype=torch.int32, device="cuda")
    with forked():
        spin[(1,)](flag)
    flag.fill_(1)
    torch.cuda.synchronize()


def test_a_kernel_that_nothing_wakes__deadlock():
    spin[(1,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
