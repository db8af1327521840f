"""A `model` check: one training step on synthetic tensors."""

from __future__ import annotations

from typing import Any

import torch

import vendorbox
from vendorbox.runtime.checks.journal import Fault, Journal, NotApplicable
from vendorbox.runtime.checks.tensors import floats_in, is_finite, synthesise

_LARGEST_UPDATE = 0.01


def check_model(box: str, check: dict[str, Any], device: Any, journal: Journal) -> None:
    with journal.step("import"):
        factory = vendorbox.load(box, check["model"])
    with journal.step("build"):
        model = factory(*check["args"], **check["kwargs"])
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"{check['model']} returned a {type(model).__name__}, not a torch.nn.Module")
        model.to(device)
        model.train()
    with journal.step("forward"):
        inputs = [synthesise(spec, device) for spec in check["inputs"]]
        culprits = _watch_outputs(model)
        output = model(*inputs)
        loss = _loss(box, check, output, device)
    with journal.step("backward"):
        if not loss.requires_grad:
            raise NotApplicable
        loss.backward()
    with journal.step("finite"):
        _require_finite(model, output, loss, culprits)
    with journal.step("optimise"):
        _optimise(model)


def _watch_outputs(model: Any) -> list[str]:
    """Fills with the modules whose output is not finite, in the order in which they return."""
    culprits: list[str] = []
    for name, module in model.named_modules():
        label = f"`{name}` ({type(module).__name__})" if name else f"the model's own forward ({type(module).__name__})"

        def hook(_: Any, inputs: Any, output: Any, label: str = label) -> None:
            if not is_finite(output):
                culprits.append(label)

        try:
            module.register_forward_hook(hook)
        except RuntimeError:
            pass  # a compiled TorchScript module takes no hooks
    return culprits


def _loss(box: str, check: dict[str, Any], output: Any, device: Any) -> Any:
    name, floats = check["loss"], floats_in(output)
    targets = [synthesise(check["target"], device)] if check["target"] else []
    if name and ":" in name:
        function = vendorbox.load(box, name)
        function = function() if isinstance(function, type) else function
        loss = (function.to(device) if isinstance(function, torch.nn.Module) else function)(output, *targets)
        return sum(tensor.mean() for tensor in _require_floats(floats_in(loss), name))
    _require_floats(floats, "the model")
    if name is None:
        return sum(tensor.double().pow(2).mean() for tensor in floats)
    functional = torch.nn.functional
    function = getattr(functional, name + "_loss", None) or getattr(functional, name, None)
    if function is None:
        raise ValueError(f"loss `{name}` is neither in torch.nn.functional nor MODULE:CALLABLE")
    return function(floats[0], *targets).mean()


def _require_floats(floats: list[Any], maker: str) -> list[Any]:
    if not floats:
        raise TypeError(f"{maker} returned no float tensor to take a loss from; use a `script` check")
    return floats


def _require_finite(model: Any, output: Any, loss: Any, culprits: list[str]) -> None:
    # A culprit alone is no fault: attention masks are full of -inf.
    if not is_finite(output):
        where = f", first in {culprits[0]}" if culprits else ""
        raise Fault("non-finite-loss", f"the output has NaN or infinite values{where}")
    if not is_finite(loss):
        raise Fault("non-finite-loss", f"the loss is {loss.item()}, although the output is finite")
    broken = [name for name, parameter in model.named_parameters() if not is_finite(parameter.grad)]
    if broken:  # the last in the model is the first that backward reached
        raise Fault("non-finite-loss", f"the gradient of `{broken[-1]}` has NaN or infinite values")


def _optimise(model: Any) -> None:
    trained = [parameter for parameter in model.parameters() if parameter.grad is not None]
    if not trained:
        raise Fault("no-gradient", "no parameter got a gradient; look for a detach, no_grad or frozen weights")
    largest = max((float(g.abs().max()) for p in trained for g in floats_in(p.grad)), default=0.0)
    before = [parameter.detach().clone() for parameter in trained]
    if largest > 0:  # the rate follows the gradients, or tiny ones would vanish in rounding
        torch.optim.SGD(trained, lr=min(_LARGEST_UPDATE / largest, 1e30)).step()
    if all(torch.equal(old, parameter.detach()) for old, parameter in zip(before, trained)):
        raise Fault("no-gradient", "no parameter changed in an optimizer step: the gradients are zero")
