"""Edits in place of what has crossed as a copy."""

import argparse
import collections
import os
import tempfile
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import vendorbox
from tests.runtime.bridge.comparing import as_in_one_process, idioms
from tests.runtime.bridge.host import IN_LAB, hosted

if IN_LAB:
    import numpy
    import torch

in_lab = hosted("torches")
LARGE = 300_000  # such a value lies in a block of shared memory


@in_lab
@as_in_one_process
def test_containers_that_the_callee_edits(box):
    inner = [1]
    for value, edit in (
        ([3, inner, 2], "x.reverse(); x[1].append(2); x.append(x[1])"),
        ({"a": 1, "b": inner}, "x['c'] = x.pop('a'); x['b'].clear()"),
        ({"a": 1}, "x['a'] = True"),
        ({1, 2}, "x.discard(1); x.add(5)"),
        (collections.OrderedDict(a=1, b=2), "x.move_to_end('a')"),
        (collections.defaultdict(list), "x['a'].append(1)"),
        (collections.Counter("ab"), "x.update('bc')"),
        (collections.deque([1, 2], 2), "x.append(3)"),
        (argparse.Namespace(a=1, b=[]), "del x.a; x.c = 2; vars(x)['d'] = 3; x.b += [1]"),
        (([0], {"deep": ([1],)}), "x[1]['deep'][0].append(2)"),
        (bytearray(b"ab"), "x[0] = 99"),
    ):
        yield box.run(f"{edit}; result = x", x=value) is value or type(value) is tuple, repr(value), inner
    with pytest.raises(ZeroDivisionError):
        box.run("x.append('before the error'); 1 / 0", x=inner)
    yield inner


@in_lab
@as_in_one_process
def test_tensors_and_arrays_that_the_callee_edits(box):
    for size in (6, LARGE):
        for edit in (
            "x.add_(1)",
            "x.data.mul_(2)",
            "x.numpy()[1] = 7",
            "x.data = x * 3",
            "x.unsqueeze_(0).neg_()",
            "x.transpose_(0, -1)",
        ):
            for part in (lambda x: x, lambda x: x[1:], lambda x: x[::2], lambda x: x.view(2, -1).t()):
                whole = torch.arange(float(size))
                view = part(whole)
                yield (
                    box.run(f"{edit}; result = x", x=view) is view,
                    whole.flatten()[:6],
                    view.shape,
                    view.flatten()[:6],
                )
        for edit in ("x += 1", "x[::-1].sort()", "torch.from_numpy(x).zero_()", "x.shape = (2, -1)"):
            whole = numpy.arange(float(size))
            box.run(edit, x=whole)
            yield whole.shape, whole.ravel()[:6]
    out, objects = torch.empty(0), numpy.array([[1], None], object)
    box.run("torch.add(torch.ones(2), 1, out=out); x[0].append(2); x[1] = 3", out=out, x=objects)
    yield out, objects
    with torch.inference_mode():
        box.run("x.add_(1)", x=(inferred := torch.ones(2)))
    masked, matrix = numpy.ma.MaskedArray([1, 2]), numpy.ones((2, 2)).view(numpy.matrix)
    box.run("masked[0] = numpy.ma.masked; masked[1] = 5; matrix *= matrix", masked=masked, matrix=matrix)
    yield inferred, masked, matrix
    with pytest.raises(ValueError, match="read-only"):
        box.run("x[0] = 1", x=numpy.broadcast_to(0.0, 3))


@in_lab
@as_in_one_process
def test_values_that_share_memory(box):
    for whole in (torch.zeros(2, 3), numpy.zeros((2, 3))):
        yield box.run("a[0] += 1; result = b.sum().item()", a=whole, b=whole)
        yield box.run("a[0] += 1; result = b.sum().item()", a=whole, b=whole[0])
        yield box.run("a[0] += 1; result = b.sum().item()", a=whole[:, 1], b=whole)
        box.run("a += 1; b += 2", a=whole[:, 0], b=whole[:, 2])
        row = box.run("result = x[1]", x=whole)
        row += 5
        yield whole
    whole = torch.ones(2, 3)
    row = whole[0]
    yield box.run("row.requires_grad_().sum().backward(); result = row", whole=whole, row=row) is row, row.grad
    box.run("row.data = torch.zeros(3); whole.add_(1)", whole=whole, row=(row := whole[1]))
    yield whole, row
    net = box.Net()
    yield box.run("w.fill_(1); result = net.first.weight.sum().item()", w=net.first.weight.data, net=net)
    state = box.run("result = net.state_dict()", net=net)
    state["first.bias"].zero_()
    yield net.first.bias, box.run("result = net.first.bias.tolist()", net=net)
    net, state = box.run("net = Net(); result = net, net.state_dict()")
    state["first.bias"].zero_()
    yield net.first.bias, state["first.weight"]


@in_lab
def test_an_edit_to_one_of_two_parts_that_overlap_raises():
    x = torch.zeros(3)
    with pytest.raises(vendorbox.BoxError, match="overlap"):
        idioms().run("a += 1", a=x[:2], b=x[1:])
    assert idioms().run("a += 1; result = b.tolist()", whole=x, a=x[:2], b=x[1:]) == [2, 0]


@in_lab
@as_in_one_process
def test_an_argument_that_the_callee_keeps(box):
    holder = box.Holder()
    for x in ([0.0, 0.0], torch.zeros(2), numpy.zeros(2), torch.zeros(LARGE), numpy.zeros(LARGE)):
        for keep in ("x", "[x][0][:]"):
            box.run(f"holder.kept = {keep}", holder=holder, x=x)
            box.run("holder.kept[0] += 1", holder=holder)
            x[1] += 2
            yield x[:2], box.run("result = float(holder.kept[1])", holder=holder), holder.kept is x


@in_lab
@as_in_one_process
def test_what_is_read_from_an_attribute(box):
    holder = box.Holder()
    box.SIZES.append(3)
    holder.items[1].append(4)
    holder.items[2]["k"] += 1
    holder.table["k"] += 1
    holder.options.names.add("b")
    holder.tensor[0].zero_()
    holder.array[1] *= 2
    yield holder.total
    holder.tensor.data.add_(1)
    vars(holder)["added"] = 5
    yield box.run("result = repr((SIZES, holder.items, holder.table, holder.added))", holder=holder), holder.total
    items, tensor = holder.items, holder.tensor
    box.run("holder.items.pop(0); holder.tensor.data.neg_(); SIZES.pop()", holder=holder)
    yield items, tensor, holder.options, items is holder.items


@in_lab
@as_in_one_process
def test_the_labs_callback_edits_too(box):
    def edit(items, tensor, array):
        items.append(len(items))
        tensor.data.add_(1)
        array += 1

    for size in (2, LARGE):
        yield box.run(
            f"x = [], torch.zeros({size}), numpy.zeros({size}); f(*x); f(*x); result = x[0], x[1][:2], x[2][:2]", f=edit
        )
        x = torch.zeros(size)
        yield box.run("x.data.add_(1); f(); result = x[0].item()", x=x, f=lambda x=x: x.data.mul_(3)), x[:2]


@in_lab
@as_in_one_process
def test_gradients_follow_an_edit(box):
    for edit in ("h.mul_(w)", "h.relu_()", "h[0] = 0", "h.data.mul_(2)", "plain[1:] = h[1:] * w[1:]", "h.detach_()"):
        x, w = torch.tensor([1.0, -2.0, 3.0], requires_grad=True), torch.full((3,), 2.0, requires_grad=True)
        h, plain = x * 2, torch.zeros(3)
        result = box.run(f"early = h.sum(); {edit}; result = early + h.exp().sum() / 1000", h=h, w=w, plain=plain)
        (result + (h * h).sum() + plain.sum()).backward()
        yield h, plain, x.grad, w.grad, h.requires_grad


@in_lab
@as_in_one_process
def test_the_gradient_of_an_argument(box):
    x = torch.ones(2, requires_grad=True)
    (3 * x).sum().backward()
    yield box.run("result = x.grad", x=x) is x.grad
    box.run("(x * x).sum().backward(); x.data.sub_(x.grad); x.grad.data.clamp_(max=4)", x=x)
    yield x, x.grad
    box.run("x.grad = None; x.requires_grad_(False)", x=x)
    yield x.grad, x.requires_grad
    box.run("x.requires_grad = True; (x * x).sum().backward()", x=x)
    yield x.grad, x.requires_grad
    optimizer = box.Descent([x], 0.1)
    for _ in range(2):
        x.pow(2).sum().backward()
        optimizer.step()
    yield x


@in_lab
@as_in_one_process
def test_the_boxs_optimizer_under_the_labs_control(box):
    net = box.Net()
    optimizer = box.Descent(list(net.parameters()), 0.1)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    for step in range(4):
        optimizer.zero_grad()
        net(torch.rand(4, 3)).pow(2).sum().backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 0.5)
        optimizer.step()
        scheduler.step()
        if step == 1:
            optimizer.param_groups[0]["lr"] = 1.0
            optimizer.state[net.first.weight]["speed"].zero_()
        yield net.first.weight, scheduler.get_last_lr(), optimizer.state_dict()["param_groups"][0]["lr"]
    own = torch.optim.SGD(net.parameters(), lr=1.0)
    box.run("for group in optimizer.param_groups: group['lr'] /= 4", optimizer=own)
    yield own.param_groups[0]["lr"]


@in_lab
def test_copies_are_freed_on_both_sides():
    box, holder = idioms(), idioms().Holder()
    watch = box.function("lambda x: __import__('weakref').ref(x['a'][0][0])")
    x = {"a": ([numpy.zeros(3)],)}
    there = watch(x)
    box.run("pass")
    assert there() is None
    here = weakref.ref(holder.array)
    box.run("pass")
    assert here() is None


@in_lab
def test_threads_share_one_argument():
    box, log, x = idioms(), [], torch.zeros(4, 2)
    edit = box.function("lambda log, x, row: (log.append(row), x[row].add_(1), None)[-1]")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: [edit(log, x, row) for _ in range(30)], range(4)))
    assert (sorted(log), x.tolist()) == (sorted([0, 1, 2, 3] * 30), [[30, 30]] * 4)


@in_lab
def test_edits_on_both_sides_at_once_raise():
    box, items = idioms(), []
    wait = box.function("lambda x, folder: (x.append(1), open(folder[0], 'w').close(), open(folder[1]).read())")
    with tempfile.TemporaryDirectory() as folder:
        pipes = (f"{folder}/edited", f"{folder}/go")
        for pipe in pipes:
            os.mkfifo(pipe)

        def meddle():
            with open(pipes[0]), open(pipes[1], "w"):
                items.append(2)

        (thread := threading.Thread(target=meddle)).start()
        with pytest.raises(vendorbox.BoxError, match="both here and in"):
            wait(items, pipes)
        thread.join()


@in_lab
def test_more_than_can_be_compared_at_each_call():
    box, holder = idioms(), idioms().Holder()
    holder.kept = tensor, array = torch.zeros(5_000_000), numpy.zeros(2_500_000)
    first = box.function("lambda holder: [float(each[0]) for each in holder.kept]")
    for _ in range(70):
        first(holder)
    tensor[0] = 1
    assert first(holder) == [1, 0]
    array[0] = 2
    with pytest.raises(vendorbox.BoxError, match="too late"):
        [first(holder) for _ in range(100)]
    array[0] += 1
    assert first(holder) == [1, 3]
