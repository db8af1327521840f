"""Most take the same steps twice, with the box's classes and with the same file in the lab's own process."""

import copy
import io
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import vendorbox
from tests.helpers.lab import wait_until
from tests.runtime.bridge.host import IN_LAB, hosted

if IN_LAB:
    import nets_here
    import torch
    from torch import nn

in_lab = hosted("torches")


def nets():
    return vendorbox.load("old", "nets")


def assert_as_in_one_process(steps):
    results = []
    for module in (nets_here, nets()):
        torch.manual_seed(0)
        results.append(steps(module))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


def train(model, optimizer=None, steps=5, width=4):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        output = model(torch.rand(8, width, dtype=next(model.parameters()).dtype) - 0.3)
        (output[0] if isinstance(output, tuple) else output).sub(1).pow(2).mean().backward()
        optimizer.step()
    return dict(model.state_dict())


def net_of(module, kind="Net"):
    """Batch norm started from other weights in old torch."""
    net = getattr(module, kind)()
    nn.init.ones_(net.body[2].weight)
    return net


@in_lab
def test_it_is_a_module_with_the_same_parts():
    net, here = nets().Net(), nets_here.Net()
    assert isinstance(net, nn.Module)
    assert isinstance(net, nets().Net)
    assert [isinstance(each, nn.Linear) for each in net.body] == [False, True, False, False]
    assert [name for name, _ in net.named_parameters()] == [name for name, _ in here.named_parameters()]
    assert list(net.state_dict()) == list(here.state_dict())
    assert {type(each) for each in net.parameters()} == {nn.Parameter}
    assert net.body[1] is net.body.get_submodule("1") is nets().echo(net.body[1])
    assert (net.head.in_features, len(net.body), type(net).__name__) == (6, 4, "Net")
    assert "Linear(in_features=6" in repr(nn.Sequential(net))


@in_lab
def test_nested_in_a_model_it_trains_to_the_same_weights():
    assert_as_in_one_process(lambda module: train(nn.Sequential(nn.Linear(4, 4), net_of(module)), steps=20))


@in_lab
def test_fused_adam_and_double_precision():
    def steps(module):
        net = net_of(module).to(torch.float64)
        return train(net, torch.optim.Adam(net.parameters(), lr=0.01, fused=True))

    assert_as_in_one_process(steps)


@in_lab
def test_tied_and_checkpointed_weights():
    assert len(list(nets().Tied().parameters())) == 3
    assert_as_in_one_process(lambda module: train(module.Tied(), width=3))
    assert_as_in_one_process(lambda module: train(nn.Sequential(nn.Linear(3, 3), module.Checkpointed()), width=3))


@in_lab
def test_modes():
    net = nn.Sequential(nets().Net()).eval()
    assert nets().evaluate("[each.training for each in net.modules()]", net=net[0]) == [False] * 8
    frozen = nets().Frozen()
    assert frozen.train() is frozen
    assert (frozen.head.training, frozen.body[2].training) == (True, False)


@in_lab
def test_its_own_attributes_win_over_those_of_every_module():
    net = nets().Shadowing()
    net.type += "50"
    assert (nets().evaluate("net.type", net=net), net.compile()) == ("resnet50", "its own")


@in_lab
def test_a_buffer_that_is_replaced_and_returned():
    net, x = nets().Shadowing(), torch.tensor([1.0, 3.0], requires_grad=True)
    net(x).backward()
    assert (x.grad.tolist(), net.mean.item()) == ([0.5, 0.5], 2)


@in_lab
def test_weights_can_be_saved_after_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    net = nets().nn.Linear(1, 1)
    with pytest.raises(KeyboardInterrupt):
        nets().fit_until_interrupted(net, os.getpid())
    assert net.state_dict()["bias"].item() == 7


@in_lab
def test_state_dict_goes_both_ways():
    here, net, x = nets_here.Net(), nets().Net(), torch.rand(5, 4)
    train(here)
    net.load_state_dict(here.state_dict())
    torch.testing.assert_close(net.eval()(x), here.eval()(x))
    torch.save(train(net.train()), saved := io.BytesIO())
    here.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    torch.testing.assert_close(net.eval()(x), here.eval()(x))
    with pytest.raises(RuntimeError, match=r'Missing key.*"body.1.weight".*"body.2.running_mean"'):
        net.load_state_dict({})


@in_lab
def test_the_boxs_own_way_of_loading():
    model = nn.Sequential(nets().Renamed(1, 1))
    model.load_state_dict({"0.gamma": torch.tensor([[3.0]]), "0.bias": torch.tensor([1.0])})
    assert model(torch.tensor([2.0])).item() == 7


@in_lab
def test_edits_that_move_no_counter():
    def steps(module):
        net, x = net_of(module), torch.rand(5, 4)
        net(x)
        net.head.weight.data.clamp_(-0.01, 0.01)
        net.scale = 3.0
        module.evaluate("net.head.bias.data.fill_(2)", net=net)
        return net.head.bias.clone(), net(x), net.encode(x), net.body[2].running_mean

    assert_as_in_one_process(steps)


@in_lab
def test_an_edit_through_a_proxy_that_is_dropped_at_once():
    trainer = nets().Trainer()
    trainer.model.weight.data.zero_()
    trainer.model.bias.data.fill_(4)
    assert trainer.predict(torch.rand(3)).item() == 4
    state = trainer.model.state_dict()
    trainer.predict(torch.rand(3))
    state["bias"].fill_(5)
    assert trainer.predict(torch.rand(3)).item() == 5


@in_lab
def test_a_frozen_body_and_a_new_head_of_the_labs():
    def steps(module):
        net = net_of(module)
        net.body.requires_grad_(False)
        net.head = nn.Linear(6, 3)
        return train(net), net.body[1].weight.grad

    assert_as_in_one_process(steps)


@in_lab
def test_the_boxs_optimizer_trains_either_sides_model():
    def steps(module):
        results = []
        for model in (module.Tied(), nn.Linear(3, 1)):
            trainer, x = module.Trainer(model), torch.rand(4, 3)
            for _ in range(2):
                trainer.fit(x)
                model(x).sum().backward()
                trainer.step()
            results.append(dict(model.state_dict()))
        return results

    assert_as_in_one_process(steps)


@in_lab
def test_gradients_cross_from_a_thread_that_waits():
    module, net = nets(), nets().Tied()
    holder = module.Trainer(net)
    with ThreadPoolExecutor(1) as thread:

        def has_gradient():
            return module.evaluate("holder.model.first.bias.grad is not None", holder=holder)

        thread.submit(lambda: net(torch.rand(3)).sum().backward()).result()
        wait_until(has_gradient)  # that thread may still be on its way to its queue


@in_lab
def test_a_hook_on_a_layer_gives_features_with_gradients():
    def steps(module):
        net, x, features = net_of(module), torch.rand(5, 4, requires_grad=True), []
        hook = net.body[1].register_forward_hook(lambda layer, inputs, output: features.append(output))
        (net(x)[0].pow(2).sum() + features[0].pow(2).sum()).backward()
        hook.remove()
        net(x)
        return features, x.grad, net.body[1].weight.grad

    assert_as_in_one_process(steps)


@in_lab
def test_a_step_between_forward_and_backward_raises():
    net = nets().Tied()
    output = net(torch.rand(2, 3, requires_grad=True))
    with torch.no_grad():
        net.first.weight.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.sum().backward()


@in_lab
def test_copies_are_independent():
    model, x = nn.Sequential(nets().Tied()), torch.rand(2, 3)
    train(model, width=3)
    torch.save(model, saved := io.BytesIO())
    copies = copy.deepcopy(model), torch.load(io.BytesIO(saved.getvalue()), weights_only=False)
    before = model(x)
    train(model, width=3)
    assert not torch.equal(model(x), before)
    assert all(torch.equal(each(x), before) for each in copies)


@in_lab
def test_a_module_first_met_in_inference_mode_can_be_trained():
    trainer = nets().evaluate("Trainer(Tied())")
    with torch.inference_mode():
        net = trainer.model
        before = net(torch.ones(3))
    train(net, width=3)
    assert not torch.equal(net(torch.ones(3)), before)


@in_lab
def test_a_dropped_module_is_freed():
    module = nets()
    net = module.Net()
    train(net)
    module.evaluate("watched.extend(map(weakref.ref, (net, net.head.weight)))", net=net)
    assert module.count_watched() == 2
    del net
    assert module.count_watched() == 0


@in_lab
def test_in_a_compiled_model():
    model, x = nn.Sequential(nn.Linear(3, 3), nets().Tied(), nn.Tanh()), torch.rand(2, 3)
    torch.testing.assert_close(torch.compile(model, backend="eager")(x), model(x))
