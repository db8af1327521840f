import threading

import pytest

import vendorbox
from tests.runtime.bridge.host import IN_LAB, hosted

if IN_LAB:
    import nets_here
    import torch

in_lab = hosted("torches")


def nets():
    return vendorbox.load("old", "nets")


def leaf(*shape):
    return torch.rand(*shape, dtype=torch.float64, requires_grad=True)


@in_lab
def test_gradcheck():
    def mix(x, y):
        mixed = nets().mix(x, y.t())
        assert not mixed["rest"][1].requires_grad
        return mixed["product"], mixed["rest"][0]

    assert torch.autograd.gradcheck(mix, (leaf(2, 3), leaf(3, 2)))
    assert torch.autograd.gradcheck(lambda x: mix(x, x), (leaf(2, 2),))
    assert torch.autograd.gradcheck(lambda x: nets().echo([x, x * 2]), (leaf(2),))


@in_lab
def test_gradcheck_through_a_callback():
    def through(x, weight):
        return nets().evaluate("f(x * 2).sin()", x=x, f=lambda h: nets().mix(h, h)["product"].cos())

    assert torch.autograd.gradcheck(through, (leaf(3), leaf(3)))
    x, weight = leaf(3), leaf(3)
    nets().evaluate("f(x * 2).sum()", x=x, f=lambda h: h * weight).backward()
    torch.testing.assert_close((x.grad, weight.grad), (2 * weight, 2 * x))


@in_lab
def test_many_calls_await_their_backward():
    xs = [leaf(3) for _ in range(4)]
    ys = [nets().watched_square(nets().watched_square(x)) for x in xs]
    for place in (2, 0, 3, 1):
        ys[place].sum().backward()
        torch.testing.assert_close(xs[place].grad, 4 * xs[place] ** 3)


@in_lab
def test_the_workers_graph_goes_when_dropped_or_used():
    module, x = nets(), leaf(3)
    ys = [module.watched_square(x) for _ in range(3)]
    assert module.count_watched() == 3
    del ys[2]
    ys[0].sum().backward(retain_graph=True)
    assert module.count_watched() == 2
    ys[0].sum().backward()
    assert module.count_watched() == 1
    with pytest.raises(RuntimeError, match="a second time"):
        ys[0].sum().backward()
    torch.testing.assert_close(x.grad, 4 * x)
    del ys
    assert module.count_watched() == 0


@in_lab
def test_grad_mode_crosses():
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert nets().evaluate("torch.is_grad_enabled(), (x * 2).requires_grad", x=leaf(1)) == (False, False)
    assert nets().evaluate("torch.is_grad_enabled()")


@in_lab
def test_double_backward_raises():
    x = leaf(3)
    (first,) = torch.autograd.grad(nets().watched_square(x).sum(), x, create_graph=True)
    torch.testing.assert_close(first, 2 * x)
    with pytest.raises(vendorbox.BoxError, match="double backward"):
        (first.pow(2).sum() + x.sum()).backward()


@in_lab
def test_a_derivative_taken_in_the_box_can_be_differentiated():
    penalty = "torch.autograd.grad((x ** 3).sum(), x, create_graph=True)[0].pow(2).sum()"
    assert torch.autograd.gradcheck(lambda x: nets().evaluate(penalty, x=x), (leaf(3),))


@in_lab
def test_a_backward_in_the_box_reaches_the_labs_tensors():
    x, y = leaf(3), leaf(3)
    seen = nets().evaluate("[(a * b).sum().backward(), b.grad][1]", a=x * 2, b=y)
    torch.testing.assert_close((x.grad, y.grad, seen), (2 * y, 2 * x, 2 * x))


@in_lab
def test_state_that_the_box_keeps_between_calls():
    gradients = []
    for module in (nets_here, nets()):
        torch.manual_seed(0)
        cell, xs = module.Remembering(), torch.rand(3, 3, requires_grad=True)
        [cell(x) for x in xs][-1].sum().backward()
        gradients.append((xs.grad, cell.cell.weight.grad))
    torch.testing.assert_close(*gradients)
    assert gradients[1][0][0].abs().sum() > 0


@in_lab
def test_weights_that_never_crossed_get_gradients_from_backward_alone():
    results = []
    for module in (nets_here, nets()):
        torch.manual_seed(0)
        trainer, x = module.Trainer(), torch.rand(2, 3, requires_grad=True)
        torch.autograd.grad(trainer.predict(x).sum(), x)
        trainer.predict(x.detach()).pow(2).sum().backward()
        trainer.step()
        results.append(trainer.predict(x))
    torch.testing.assert_close(*results)


@in_lab
def test_threads_each_get_their_own_gradient():
    square, correct = nets().watched_square, []

    def work():
        for _ in range(20):
            x = leaf(20_000)
            square(x).sum().backward()
            correct.append(torch.equal(x.grad, 2 * x))

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert correct == [True] * 60
