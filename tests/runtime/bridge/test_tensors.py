import itertools
import os
import random
import sys
from unittest.mock import patch

import pytest

import vendorbox
from tests.helpers.lab import wait_until
from tests.runtime.bridge.host import IN_LAB, hosted

if IN_LAB:
    import numpy
    import torch

in_lab = hosted("torches")


def nets():
    return vendorbox.load("old", "nets")


def is_old():
    return nets().torch.__version__.startswith("1.")


@in_lab
def test_torch_in_the_block_is_the_labs():
    with vendorbox.use("old"):
        import nets as remote
        import numpy as numpy_in_block
        import torch as torch_in_block
    assert (torch_in_block, numpy_in_block) == (torch, numpy)
    assert type(remote.evaluate("torch.ones(2)")) is torch.Tensor


@in_lab
def test_every_dtype_in_every_shape():
    names = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
    newer = "" if is_old() else " complex64 complex128 uint16 float8_e4m3fn"
    for name in (names + newer).split():
        whole = torch.arange(24).reshape(2, 3, 4).to(getattr(torch, name))
        views = (whole, whole.permute(2, 0, 1), whole[:, 1:, ::2], whole[0, 0].expand(3, 4), whole[1, 2, 3], whole[:0])
        for view, back in zip(views, nets().copied(views), strict=True):
            assert (back.dtype, back.shape, back.tolist()) == (view.dtype, view.shape, view.tolist())
        assert nets().evaluate("str(x.dtype), tuple(x.shape)", x=whole) == (f"torch.{name}", (2, 3, 4))


@in_lab
def test_the_box_sees_the_values_and_the_memory_format():
    x = torch.rand(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert nets().evaluate("x.tolist(), x.stride()", x=x) == (x.tolist(), x.stride())


@in_lab
def test_what_one_side_lacks_raises():
    for tensor, what in (
        (torch.empty(2, device="meta"), "holds no values"),
        (torch.eye(2).to_sparse_csr(), "sparse_csr"),
        *([(torch.ones(2, dtype=torch.complex64), "1.3.1 has no tensors of complex64")] if is_old() else []),
        *([(torch.ones(2, dtype=torch.uint16), "1.3.1 has no tensors of uint16")] if is_old() else []),
    ):
        with pytest.raises(vendorbox.BoxError, match=what):
            nets().copied(tensor)
    with pytest.raises(vendorbox.BoxError, match="holds no values"):
        torch.vmap(lambda row: nets().copied(row))(torch.ones(2, 2))


@in_lab
def test_sparse_and_conjugated_tensors():
    assert torch.equal(nets().copied(torch.eye(3).to_sparse()).to_dense(), torch.eye(3))
    assert nets().copied(torch.tensor([1 + 2j]).conj().imag).tolist() == [-2]


@in_lab
def test_a_result_is_its_own_memory():
    sent = [torch.full((size,), float(size)) for size in (10, 3_000_000, 10, 70_000)]
    results = [nets().copied(each) for each in sent]
    assert all(map(torch.equal, results, sent))
    assert nets().evaluate("x.add_(1)", x=sent[0])[0] == 11
    assert (sent[0][0], results[0][0]) == (11, 10)


@in_lab
def test_large_values_of_every_kind():
    whole = torch.arange(2_000_000).reshape(1000, 2000) % 7
    for dtype in (torch.bool, torch.float16, torch.bfloat16, torch.float32, torch.int64):
        for view in (whole.to(dtype), whole.to(dtype).t(), whole.to(dtype)[1:, 1:]):
            assert torch.equal(nets().copied(view), view)
    array = nets().evaluate("x + 1", x=whole.numpy().T)
    assert array.flags.writeable
    assert numpy.array_equal(array, whole.numpy().T + 1)


@in_lab
def test_large_results_that_are_kept_never_change():
    echo, size = nets().copied, 300_000
    views = [echo(torch.full((size,), float(number)))[-2:] for number in range(300)]
    assert [view[1].item() for view in views] == list(range(300))
    many = echo([torch.full((size,), float(number)) for number in range(40)])
    assert [each.mean().item() for each in many] == list(range(40))


@in_lab
def test_a_large_result_is_not_shared_with_a_forked_child():
    echo = nets().copied
    written, dropped = echo(numpy.full(500_000, 1.0)), echo(numpy.full(500_000, 2.0))
    go, ready = os.pipe()
    if (child := os.fork()) == 0:
        os.read(go, 1)
        written[:] = 9
        os._exit(0 if (dropped == 2).all() and (echo(written) == 9).all() else 1)
    del dropped
    for _ in range(3):
        echo(numpy.zeros(500_000))
    os.write(ready, b".")
    assert os.waitpid(child, 0)[1] == 0
    assert (written == 1).all()


@in_lab
def test_large_calls_reuse_their_memory_and_leave_no_file_open():
    count, echo, x = "len(__import__('os').listdir('/dev/fd'))", nets().copied, torch.zeros(2_000_000)
    counts = []
    for _ in range(2):
        for _ in range(30):
            echo(x)
        counts.append((eval(count), nets().evaluate(count)))
    assert all(after <= before + 2 for before, after in zip(*counts, strict=True))


@in_lab
def test_an_idle_lab_gives_spare_memory_back():
    count = "sum(int(line.split()[1]) for line in open('/proc/self/status') if line.startswith('RssShmem'))"
    if sys.platform == "linux":
        kept = nets().copied(torch.ones(500_000))
        nets().copied(torch.ones(20_000_000))
        before = eval(count), nets().evaluate(count)
        with patch("vendorbox.runtime.bridge.transport.shared_blocks._IDLE_SECONDS", 0):
            wait_until(lambda: max(eval(count) - before[0], nets().evaluate(count) - before[1]) < -70_000)
        assert kept.sum() == 500_000


@in_lab
def test_a_slice_brings_only_its_own_values():
    assert nets().evaluate("x.storage().size()", x=torch.zeros(1_000_000)[5:6]) == 1


@in_lab
def test_torchs_small_values():
    x = torch.tensor([[1.0, 5.0]])
    values = (x.shape, torch.float16, torch.device("cpu"), torch.strided)
    assert nets().echo(values) == values
    best = nets().evaluate("x.max(1)", x=x)
    assert (best.values.item(), best.indices.item(), best[0].item()) == (5, 1, 5)
    assert nets().evaluate("best.indices.item()", best=x.max(1)) == 1
    packed = torch.nn.utils.rnn.pack_sequence([torch.ones(2, 1), torch.ones(1, 1)])
    assert type(nets().evaluate("nn.GRU(1, 2)(packed)[0]", packed=packed)) is type(packed)
    assert nets().evaluate("a is b", a=x, b=x)


@in_lab
def test_arrays():
    whole = numpy.arange(24).reshape(2, 3, 4)
    dtypes = ("?", "u1", "i8", "f2", ">f4", "c16", "U3", "S2", "M8[s]", "O", [("a", "i2"), ("b", "f8", (2,))])
    for dtype, view in itertools.product(dtypes, (whole, whole.T, whole[:, ::-1, 1], whole[:0], whole[0, 0, 0, ...])):
        array = view.astype(dtype)
        back = nets().copied(array)
        assert (back.dtype, back.shape, back.flags.writeable) == (array.dtype, array.shape, True)
        assert numpy.array_equal(back, array)
    assert nets().evaluate("x.tolist()", x=whole[:, ::-1].T) == whole[:, ::-1].T.tolist()
    for value in (numpy.float32(0.1), numpy.float64(2), numpy.int64(3), numpy.True_, numpy.dtype("f2"), numpy.uint8):
        back = nets().copied(value)
        assert (type(back), back) == (type(value), value)
    assert nets().copied(numpy.ma.masked_equal([1, 2], 2)).tolist() == [1, None]


@in_lab
def test_an_image_behind_a_proxy_gives_its_array():
    image = nets().evaluate(
        "type('Image', (), {'__array_interface__': a.__array_interface__, 'a': a})()", a=numpy.eye(2)
    )
    assert numpy.asarray(image).tolist() == [[1, 0], [0, 1]]


@in_lab
def test_random_numbers_are_those_of_one_process():
    draw = "torch.rand(3).tolist(), numpy.random.randn(), __import__('random').random()"
    results = []
    for evaluate in (eval, nets().evaluate, nets().evaluate):
        random.seed(5), numpy.random.seed(5), torch.manual_seed(2**64 - 1)
        results.append([evaluate(draw), eval(draw), evaluate(draw)])
    assert results[0] == results[1] == results[2]
    # Normal numbers come in pairs, so taking the second changes nothing but the spare one.
    draw, results = "torch.randn(1).item()", []
    for evaluate in (eval, nets().evaluate):
        torch.manual_seed(0)
        results.append([each(draw) for each in (eval, evaluate, evaluate, eval, eval, evaluate)])
    assert len(set(results[1])) == 6
    assert is_old() or results[0] == results[1]


@in_lab
def test_forked_loader_workers():
    samples, noise = nets().Samples(), set()
    samples.last = None
    nets().evaluate("torch.ones(500, 500).mm(torch.ones(500, 500)).sum()")  # its thread pool is running
    for epoch in range(2):
        samples.epoch = epoch
        loader = torch.utils.data.DataLoader(samples, 2, num_workers=2, multiprocessing_context="fork", timeout=60)
        for number, (values, drawn, epochs) in enumerate(loader):
            assert nets().copied(values).mean(1).tolist() == [2 * number, 2 * number + 1]
            assert epochs.tolist() == [epoch, epoch]
            noise.update(drawn.flatten().tolist())
    assert len(noise) == 2 * 8 * 2
    assert samples.last is None
