"""A function in the lab's own file that returns a model, its inputs and perhaps a loss."""

from __future__ import annotations

import copy
import inspect
from typing import Any, Callable

import torch

from vendorbox.runtime.checks.lab_files import import_lab_file
from vendorbox.runtime.checks.protocol import Job


class LabFunction:
    """Calls a check's `function` for each new model, and hands out copies of the inputs that it gave first."""

    def __init__(self, job: Job, device: Any) -> None:
        path, self._name = job["check"]["file"], job["check"]["model"]
        self._function: Any = getattr(import_lab_file(job["box"], path), self._name, None)
        if not callable(self._function):
            raise TypeError(f"{path} defines no function `{self._name}`")
        self._device = device
        self._inputs: Any = None
        self.loss: Callable[[Any], Any] | None = None

    def construct(self) -> Any:
        """A new model."""
        takes_device = "device" in inspect.signature(self._function).parameters
        returned = self._function(device=self._device) if takes_device else self._function()
        if not isinstance(returned, tuple) or len(returned) not in (2, 3):
            raise TypeError(f"`{self._name}` must return (model, inputs) or (model, inputs, loss)")
        if self._inputs is None:  # a later call has another seed, and two models must see the same inputs
            self._inputs = returned[1]
            self.loss = returned[2] if len(returned) == 3 else None
        return returned[0]

    def inputs(self) -> tuple[list[Any], dict[str, Any]]:
        """The model's arguments by place and by name, anew since a model may change them."""
        if self._inputs is None:
            self.construct()
        inputs = _copy_on(self._inputs, self._device)
        if type(inputs) is dict:
            return [], inputs
        return list(inputs) if type(inputs) in (list, tuple) else [inputs], {}


def _copy_on(value: Any, device: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().clone().to(device).requires_grad_(value.requires_grad)
    if type(value) in (list, tuple):
        return type(value)(_copy_on(each, device) for each in value)
    if type(value) is dict:
        return {key: _copy_on(each, device) for key, each in value.items()}
    value = copy.deepcopy(value)
    return value.to(device) if hasattr(type(value), "to") else value
