"""The steps `finite`, `optimise` and `modes`."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from typing import Any, Iterator

import torch

from vendorbox.runtime.checks.faults import Fault, NotApplicable
from vendorbox.runtime.checks.kinds.model.subject import Trial
from vendorbox.runtime.checks.outputs.tensors import floats_in, is_finite, widened

_LARGEST_UPDATE = 0.01


def _label(name: str, module: Any) -> str:
    return f"`{name}` ({type(module).__name__})" if name else f"the model's own forward ({type(module).__name__})"


@contextmanager
def watching_outputs(model: Any) -> Iterator[list[str]]:
    """Gives the modules that began a run of outputs that are not finite, in the order in which they returned."""
    culprits: list[str] = []
    hooks = []
    modules = dict(model.named_modules())
    if any(hasattr(each, "_orig_mod") for each in modules.values()):
        yield culprits  # hooks would be compiled along with the model
        return
    for name, module in modules.items():

        def hook(_: Any, inputs: Any, output: Any, label: str = _label(name, module)) -> None:
            with suppress(RuntimeError):  # under vmap, a tensor has no one value
                if not is_finite(output):
                    culprits.append(label)
                elif not is_finite(inputs):
                    culprits.clear()  # it was harmless, like the -inf of an attention mask

        with suppress(RuntimeError):  # a TorchScript module takes no hooks
            hooks.append(module.register_forward_hook(hook))
    try:
        yield culprits
    finally:
        for each in hooks:
            each.remove()


def require_finite(trial: Trial, output: Any, loss: Any, culprits: list[str]) -> None:
    """The step `finite`: fails on NaN or infinity in the output, the loss or a gradient, and says where it began."""
    if not is_finite(output):
        where = f", first in {culprits[0]}" if culprits else ""
        raise Fault("non-finite-loss", f"the output has NaN or infinite values{where}")
    if not is_finite(loss):
        raise Fault("non-finite-loss", f"the loss is {loss.item()}, although the output is finite")
    broken = [name for name, parameter in trial.model.named_parameters() if not is_finite(parameter.grad)]
    if broken:  # the last in the model is the first that backward reached
        message = f"the gradient of `{broken[-1]}` has NaN or infinite values"
        raise Fault("non-finite-loss", message + _where_backward_breaks(trial))


def _where_backward_breaks(trial: Trial) -> str:
    """Backward again, noting for each module where its output's gradient is sound and its input's is not."""
    subject = trial.subject
    model = trial.subject.build()
    arrived: dict[str, bool] = {}
    culprits: list[str] = []

    def watch(label: str, inputs: Any, output: Any) -> None:
        def note_if_broken(gradient: Any) -> None:
            if not is_finite(gradient):
                culprits.append(label)

        for tensor in floats_in(output):
            if tensor.requires_grad:
                tensor.register_hook(lambda gradient: arrived.__setitem__(label, is_finite(gradient)))
        for tensor in floats_in(inputs):
            if tensor.requires_grad:
                tensor.register_hook(note_if_broken)

    with suppress(Exception):  # the fault stands, with or without its place
        labels = {module: _label(name, module) for name, module in model.named_modules()}
        for module in labels:
            module.register_forward_hook(lambda module, inputs, output: watch(labels[module], inputs, output))
        subject.train_step(model)
    return next((f", first in the backward pass of {label}" for label in culprits if arrived.get(label)), "")


def optimise(trial: Trial) -> None:
    """The step `optimise`: fails unless a step of SGD changes some parameter."""
    if "backward" not in trial.subject.job["steps"]:
        raise NotApplicable("`backward` is left out")
    trained = [parameter for parameter in trial.model.parameters() if parameter.grad is not None]
    if not trained:
        raise Fault("no-gradient", "no parameter got a gradient")
    largest = _largest_gradient(trained)
    if not largest and trial.subject.check["loss"] is None:
        # A last layer that starts at zero is at the minimum of the mean square, which is no fault of the model's.
        outputs = floats_in(trial.subject.batch().through(trial.model))
        trial.subject.backward(sum((each * torch.rand_like(each)).mean() for each in outputs))
        largest = _largest_gradient(trained)
    before = [parameter.detach().clone() for parameter in trained]
    if largest > 0:  # the rate follows the gradients, or tiny ones would vanish in rounding
        torch.optim.SGD(trained, lr=min(_LARGEST_UPDATE / largest, 1e30)).step()
    if all(torch.equal(old, parameter.detach()) for old, parameter in zip(before, trained)):
        raise Fault("no-gradient", "no parameter changed in an optimizer step: the gradients are zero")


def _largest_gradient(parameters: list[Any]) -> float:
    gradients = floats_in([parameter.grad for parameter in parameters])
    return max((float(widened(gradient).abs().max()) for gradient in gradients), default=0.0)


def change_modes(trial: Trial) -> None:
    """The step `modes`: trains, evaluates and trains again, as a loop with validation does."""
    trial.subject.train_step(trial.model, 1)  # a second step, before eval can cut a graph that the first has left
    trial.subject.evaluate(trial.model)
    trial.subject.train_step(trial.model, 2)
