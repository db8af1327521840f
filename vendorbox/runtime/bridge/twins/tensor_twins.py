"""Twins of tensors: their values, their place in the graph, their gradient and their hooks."""

from __future__ import annotations

import threading
from typing import Any

import torch

from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.handles import ByValue
from vendorbox.runtime.bridge.training import tensor_hooks
from vendorbox.runtime.bridge.training.attributes import Attributes
from vendorbox.runtime.bridge.training.last_sent import LastSent, counters_of, is_alike
from vendorbox.runtime.bridge.training.replica import may_read_gradients
from vendorbox.runtime.bridge.twins.twin import BulkTwin, references
from vendorbox.runtime.bridge.values import tensor_users, tensors

_OWN_COST = 40_000


class TensorTwin(BulkTwin):
    """Keeps a tensor equal on both sides. An edit that autograd has recorded is recorded on the other side too."""

    _gradient: Any = None  # which is a twin in its own right
    _values: LastSent | None = None
    _is_retained = False

    @staticmethod
    def memory_of(value: Any) -> Any:
        if value.is_sparse or not value.numel():
            return None
        return value.data_ptr() - value.storage_offset() * value.element_size()

    @staticmethod
    def span_of(value: Any) -> tuple[int, int] | None:
        if value.is_sparse or not tensors.is_dense(value):
            return None
        return value.data_ptr(), tensors.byte_size(value)

    @staticmethod
    def as_view(value: Any, base: Any) -> tuple[Any, ...] | None:
        if value.requires_grad or value.grad is not None or value.dtype != base.dtype or value.device != base.device:
            return None
        if not tensors.is_dense(base) or tensors.has_lazy_sign(value):
            return None
        offset = value.storage_offset() - base.storage_offset()
        last = offset + sum((size - 1) * stride for size, stride in zip(value.shape, value.stride()))
        if offset < 0 or last >= base.numel() or value.data_ptr() != base.data_ptr() + offset * base.element_size():
            return None
        return "view", base, tuple(value.shape), value.stride(), offset

    def has_users(self, known: int = 0) -> bool:
        if references(self.holder) > known:
            return True
        if self.local.grad_fn is not None:
            return self.is_argument and not self.is_received  # the callee may yet put a hook on its copy
        if self.is_view:
            return tensor_users.is_in_a_graph(self.local)
        if tensor_users.is_held_by_torch(self.local):
            return True
        return not self.is_received and not self.is_in_own_memory()

    def is_in_own_memory(self) -> bool:
        if self.local.is_sparse or self.local.is_cuda:
            return True
        storage = tensor_users.storage_of(self.local)
        return hasattr(storage, "resizable") and bool(storage.resizable()) and not storage.is_shared()

    def is_private(self) -> bool:
        return not tensor_users.storage_users(self.local) and not _is_inference(self.local)

    def cost(self) -> int:
        if self.is_view:
            return _OWN_COST
        return _OWN_COST + tensors.byte_size(self.local._values() if self.local.is_sparse else self.local)

    def note_form(self) -> None:
        tensor = self.local
        self._counters = counters_of(tensor)
        self._form, self._requires_grad = _form_of(tensor), tensor.requires_grad
        self._node = tensor.grad_fn
        self._marks = _marks_of(tensor)

    def note(self) -> None:
        self.note_form()
        if self.is_view:
            return
        if self._values is None:
            self._values = LastSent()
        self._values.note(self.local)

    def note_graph(self) -> None:
        self.note_form()

    def begin(self) -> None:
        """The gradient that it has now has crossed with it."""
        self._gradient = self._read_gradient() if self.local.grad_fn is None else None
        self._hooks = tensor_hooks.LeafHooks()
        self._attributes = Attributes()
        self._attributes.change(tensors.attributes_of(self.local))

    def _read_gradient(self) -> Any:
        may_read = self.thread is threading.current_thread() or may_read_gradients(self.thread)
        return self.local.grad if may_read else self._gradient

    def is_marked(self) -> bool:
        tensor = self.local
        if self.peer.is_forked and tensor.is_cuda:
            return False  # CUDA does not survive a fork
        if self.is_view and tensor.grad_fn is not None:
            return False  # its whole carries the edit
        first = int(self.is_view)  # a view's version is its whole's
        if counters_of(tensor)[first:] != self._counters[first:] or _form_of(tensor) != self._form:
            return True
        if tensor.requires_grad != self._requires_grad:
            return True
        return self._has_other_news(tensor)

    def _has_other_news(self, tensor: Any) -> bool:
        """Whether its attributes, its gradient or its hooks have changed."""
        if (tensor.__dict__ or self._attributes.sent) and self._attributes.differ(tensors.attributes_of(tensor)):
            return True
        if self._node is None and not self._requires_grad and self._gradient is None:
            return tensor.grad is not None
        if self._node is None:
            return self._read_gradient() is not self._gradient or self._hooks.differ(tensor)
        return self.is_argument and self.is_received and tensor_hooks.has_new(tensor, self._is_retained)

    def differs(self) -> bool:
        tensor = self.holder[0]
        if self._marks is None or self._values is None:
            return self.is_marked() or self.has_other_values()
        return _marks_of(tensor) != self._marks or self._has_other_news(tensor) or self._values.has_other_bytes(tensor)

    def has_other_values(self) -> bool:
        if self.is_view or (self.peer.is_forked and self.local.is_cuda):
            return False
        return self._values is None or self._values.has_other_values(self.local)

    def edit(self) -> Any:
        tensor = self.local
        version, *place = counters_of(tensor)
        counts = version != self._counters[0] and not self.is_view
        has_moved = place != list(self._counters[1:])
        self.is_view = self.is_view and not has_moved
        values = new_form = None
        if tensor.grad_fn is not None and counts and tensor.grad_fn is not self._node:
            values = ByValue(tensor)
        elif not has_moved and _form_of(tensor) != self._form and tensor.numel() == self._form[0].numel():
            # As after `t_` or `squeeze_`: the memory is the same, and its other views must see no change of form.
            values, new_form = ByValue(tensor.detach().as_strided(*self._form)), (self._form[1], *_form_of(tensor))
        elif counts or has_moved or self.is_lost or self.has_other_values():
            values = ByValue(tensor.detach())
        is_leaf = tensor.grad_fn is None
        hooks, attributes = self._new_hooks(), self._attributes.change(tensors.attributes_of(tensor))
        self._gradient = self._read_gradient() if is_leaf else None
        self.note()
        return (values, counts, has_moved), new_form, is_leaf, tensor.requires_grad, self._gradient, hooks, attributes

    def _new_hooks(self) -> tuple[Any, ...]:
        tensor = self.local
        if tensor.grad_fn is None:
            return (self._hooks.change(tensor),) if self._hooks.differ(tensor) else ()
        if not (self.is_argument and self.is_received):
            return ()
        was_retained, self._is_retained = self._is_retained, tensor_hooks.is_retained(tensor)
        return tensor_hooks.hand_over(tensor, was_retained)

    def apply(self, edit: Any) -> None:
        (values, counts, has_moved), new_form, is_leaf, requires_grad, gradient, hooks, attributes = edit
        tensor = self.local
        self.is_view = self.is_view and not has_moved
        self._attributes.apply(vars(tensor), attributes)
        with torch.inference_mode() if _is_inference(tensor) else tensors.lasting_tensors():
            if values is not None:
                self._take_values(values.to(tensor.device) if self.peer.is_cpu_only else values, counts, has_moved)
            if new_form is not None:
                tensor.data = _in_new_form(tensor.data, *new_form)
            if is_leaf:
                self._take_gradient(requires_grad, gradient)
        for hook in hooks:
            if is_leaf:
                self._hooks.apply(tensor, hook)
            else:
                tensor.register_hook(tensor_hooks.as_function(hook))
        self.note()

    def _take_gradient(self, requires_grad: bool, gradient: Any) -> None:
        tensor = self.local
        if tensor.grad_fn is not None:
            tensor.detach_()
        if tensor.requires_grad != requires_grad:
            tensor.requires_grad = requires_grad
        if tensor.grad is not gradient:
            tensor.grad = gradient if gradient is None else gradient.to(tensor.device)
        self._gradient = tensor.grad

    def _take_values(self, values: Any, counts: bool, has_moved: bool) -> None:
        tensor = self.local
        if values.requires_grad:
            if not is_alike(tensor, values):
                raise CannotCross(
                    f"the shape of a tensor that needs a gradient was changed in place in {self.peer.other}",
                    hint="use the operation that gives a new tensor, such as `squeeze` for `squeeze_`",
                )
            with torch.enable_grad():  # whatever the mode is by now
                tensor.copy_(values)
            return
        with torch.no_grad():
            if tensor.is_sparse:
                tensor.copy_(values)
            elif is_alike(tensor, values) and not has_moved:
                # If it moves the version here too, a backward that needs the old values raises as it should.
                (tensor if counts else tensor.data).copy_(values)
            else:
                tensor.data = values  # as by `x.data = y`, which leaves the views of the old memory alone


def _marks_of(tensor: Any) -> tuple[Any, ...] | None:
    """All that shows without a look at the values, in one step. None unless it is an ordinary tensor on the CPU."""
    try:
        marks = tensor._version, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride(), tensor.requires_grad
    except RuntimeError:
        return None
    return None if tensor.is_cuda else marks


def _form_of(tensor: Any) -> tuple[Any, Any]:
    return tensor.shape, None if tensor.is_sparse else tensor.stride()


def _in_new_form(tensor: Any, old_strides: tuple[int, ...], shape: Any, strides: tuple[int, ...]) -> Any:
    """A view that has undergone the same change of shape and strides as the counterpart."""
    if tensor.stride() == old_strides:
        return tensor.as_strided(shape, strides)
    own = dict(zip(zip(tensor.shape, old_strides), tensor.stride()))
    if any(size != 1 and (size, stride) not in own for size, stride in zip(shape, strides)):
        raise CannotCross(
            "a tensor with gaps between its values was reshaped in place in the other process",
            hint="send `contiguous()`",
        )
    return tensor.as_strided(shape, [own.get(each, 1) for each in zip(shape, strides)])


def _is_inference(tensor: Any) -> bool:
    return hasattr(tensor, "is_inference") and bool(tensor.is_inference())
