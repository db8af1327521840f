"""Autograd across the boundary.

The results of a call are the outputs of one `autograd.Function`, whose inputs are the counterparts of the leaves that
the other process's graph reaches.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, Callable, Container, Iterator

import torch

from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.handles import ByHandle, Handle
from vendorbox.runtime.bridge.training.tensor_hooks import silenced
from vendorbox.runtime.bridge.values.tensors import lasting_tensors

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer
    from vendorbox.runtime.bridge.training.weight_sync import WeightSync


def without_values(tensor: Any) -> Any:
    """A tensor of the same form that takes no memory."""
    if tensor.is_sparse:
        return tensor.detach()
    return torch.empty_strided(tensor.shape, [0] * tensor.dim(), dtype=tensor.dtype, device=tensor.device)


class _Frozen(torch.autograd.Function):  # type: ignore[misc]
    """Gives a tensor with no values, whose gradient goes to the input."""

    @staticmethod
    def forward(context: Any, tensor: Any) -> Any:
        if hasattr(context, "set_materialize_grads"):
            context.set_materialize_grads(False)
        return without_values(tensor)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient


def frozen(tensor: Any) -> Any:
    """A tensor's present place in the graph. A later edit in place moves the tensor itself to another."""
    with lasting_tensors(), torch.enable_grad():
        return _Frozen.apply(tensor)


class CalleeGraph:
    """The callee's side of a call that awaits its backward."""

    def __init__(
        self, peer: BasePeer, weight_sync: WeightSync, outputs: list[Any], crossing: Container[int] = ()
    ) -> None:
        """`crossing` has the ids of leaves that are about to get a counterpart."""
        self._peer = peer
        self._outputs = [frozen(output) for output in outputs]
        leaves, self._is_reentrant = _leaves_below(outputs)
        self._shared = [
            leaf for leaf in leaves if id(leaf) in peer.originals or id(leaf) in crossing or peer.has_counterpart(leaf)
        ]
        weight_sync.train_in_this_thread(self._shared)
        known = set(map(id, self._shared))
        self._own = [leaf for leaf in leaves if id(leaf) not in known]
        self._own_gradients: list[tuple[Any, Any]] = []

    def describe(self) -> tuple[Any, ...]:
        """The arguments for `attach` in the caller's process, after the outputs."""
        originals = self._peer.originals
        inputs = tuple(originals[id(leaf)][0] if id(leaf) in originals else leaf for leaf in self._shared)
        return ByHandle(self), inputs, bool(self._own), self._is_reentrant

    def backward(self, gradients: list[Any], wanted: list[bool]) -> list[Any]:
        """Gives the gradient of each leaf that has crossed, from those of the outputs.

        The graph is retained, since later calls may have built on it. It goes with its handle.
        """
        used = [(output, each.to(output.device)) for output, each in zip(self._outputs, gradients) if each is not None]
        leaves = [leaf for leaf, is_wanted in zip(self._shared, wanted) if is_wanted] + self._own
        leaves = [leaf for leaf in leaves if leaf.requires_grad]
        found: dict[int, Any] = {}
        if used and leaves:
            outputs, gradients = map(list, zip(*used))
            with self._collecting():
                if self._is_reentrant:
                    return self._by_accumulating(outputs, gradients)
                results = torch.autograd.grad(outputs, leaves, gradients, retain_graph=True, allow_unused=True)
            found = {id(leaf): each.detach() for leaf, each in zip(leaves, results) if each is not None}
        self._own_gradients = [(leaf, found[id(leaf)]) for leaf in self._own if id(leaf) in found]
        return [found.get(id(leaf)) for leaf in self._shared]

    @contextlib.contextmanager
    def _collecting(self) -> Iterator[None]:
        """While it lasts, gradients stop at this graph's leaves, to be handed to the caller."""
        collected = self._peer.collected_leaves
        keys = [id(leaf) for leaf in self._shared if id(leaf) in self._peer.originals]
        collected += keys
        try:
            with silenced(self._shared if self._is_reentrant else self._shared + self._own):
                yield
        finally:
            for key in keys:
                collected.remove(key)

    def _by_accumulating(self, outputs: list[Any], gradients: list[Any]) -> list[Any]:
        """Finds the gradients through the leaves' `.grad`.

        `torch.utils.checkpoint` refuses `autograd.grad`. The weights that it hides get theirs as replicas.
        """
        before = [leaf.grad for leaf in self._shared]
        try:
            for leaf in self._shared:
                leaf.grad = None
            torch.autograd.backward(outputs, gradients, retain_graph=True)
            return [leaf.grad for leaf in self._shared]
        finally:
            for leaf, gradient in zip(self._shared, before):
                leaf.grad = gradient

    def accumulate_own(self) -> None:
        """Adds the last gradients to the weights that never crossed, which the callee's optimizer may train."""
        pairs, self._own_gradients = self._own_gradients, []
        if pairs:
            torch.autograd.backward(*zip(*pairs))


def leaves_in(values: list[Any]) -> set[int]:
    """The ids of the leaves that need a gradient, among some values and in the modules among them."""
    modules = [each for each in values if issubclass(type(each), torch.nn.Module)]
    tensors = [each for each in values if issubclass(type(each), torch.Tensor)]
    tensors += [weight for module in modules for weight in torch.nn.Module.parameters(module)]
    return {id(tensor) for tensor in tensors if tensor.requires_grad and tensor.grad_fn is None}


def _leaves_below(outputs: list[Any]) -> tuple[list[Any], bool]:
    leaves = {id(output): output for output in outputs if output.grad_fn is None}
    waiting = list({output.grad_fn: None for output in outputs if output.grad_fn is not None})
    seen = set(waiting)
    is_reentrant = False
    while waiting:
        node = waiting.pop()
        kind = type(node).__name__
        if kind == "AccumulateGrad":
            leaf = node.variable
            leaves[id(leaf)] = leaf
        is_reentrant = is_reentrant or kind == "CheckpointFunctionBackward"
        # An argument's second way leads into the caller's graph.
        for below, _ in node.next_functions[: 1 if kind == "ArrivalBackward" else None]:
            if below is not None and below not in seen:
                seen.add(below)
                waiting.append(below)
    return list(leaves.values()), is_reentrant


def attach(
    weight_sync: WeightSync,
    outputs: list[Any],
    graph: Handle,
    inputs: list[Any],
    has_own_leaves: bool,
    is_reentrant: bool,
    *,
    is_idle: Callable[[], bool] = bool,
) -> None:
    """Makes tensors that have just arrived the outputs of the call. While `is_idle`, no gradient goes through it."""
    call = _CallerSide(graph, inputs, is_reentrant, is_idle)
    weight_sync.train_in_this_thread(inputs)
    # It gets a gradient from `backward` and none from `autograd.grad`, just as the callee's own leaves should.
    with lasting_tensors(), torch.enable_grad():  # a result that needs a gradient does so in any mode
        anchor = torch.zeros((), device="cpu", requires_grad=has_own_leaves or is_reentrant or not inputs)
        if has_own_leaves:
            anchor.register_hook(call.accumulate_own)
        RemoteCall.apply(call, outputs, anchor, *inputs)


class _CallerSide:
    """The caller's side of a call that awaits its backward."""

    def __init__(self, graph: Handle, inputs: list[Any], is_reentrant: bool, is_idle: Callable[[], bool]) -> None:
        self.is_idle = is_idle
        self.graph: Handle | None = graph
        self.box = graph.peer.box
        self.inputs = inputs
        self.operation = "backward_in_place" if is_reentrant else "backward"
        self.awaits_accumulation: Handle | None = None

    def accumulate_own(self, _: object) -> None:
        graph, self.awaits_accumulation = self.awaits_accumulation, None
        if graph is not None:
            graph.peer.request("accumulate_own", (graph,))


class RemoteCall(torch.autograd.Function):  # type: ignore[misc]
    """A call's node in the caller's graph. Its backward runs in the other process."""

    @staticmethod
    def forward(context: Any, call: _CallerSide, outputs: list[Any], anchor: Any, *inputs: Any) -> tuple[Any, ...]:
        context.call = call
        context.has_own_leaves = bool(anchor._backward_hooks)
        if hasattr(context, "set_materialize_grads"):
            context.set_materialize_grads(False)  # or weights behind an unused output would get zeros, and decay
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        call = context.call
        graph = call.graph
        inputs = call.inputs
        if call.is_idle() or all(each is None for each in gradients):
            return (None,) * len(context.needs_input_grad)
        if graph is None:
            raise RuntimeError(
                f"Trying to backward through a call of box `{call.box}` a second time, but its graph has been freed. "
                "Specify retain_graph=True the first time."
            )
        detached = [each if each is None else each.detach() for each in gradients]
        results = graph.peer.request(call.operation, (graph, detached, list(context.needs_input_grad[3:])))
        results = [each if each is None else each.to(tensor.device) for each, tensor in zip(results, inputs)]
        found = [each for each in results if each is not None]
        if torch.is_grad_enabled() and found:
            _NoSecondDerivative.apply(call.box, found, *inputs, *(each for each in gradients if each is not None))
        if context.has_own_leaves:
            call.awaits_accumulation = graph
        if not _keeps_graph():
            call.graph = None
            call.inputs = []
        return (None, None, torch.zeros((), device="cpu") if context.needs_input_grad[2] else None, *results)


def _keeps_graph() -> bool:
    """Whether this backward pass retains its graph. Old torch does not tell, so there it counts as retained."""
    ask = getattr(getattr(torch._C, "_autograd", None), "_get_current_graph_task_keep_graph", None)
    return ask is None or bool(ask())


class _NoSecondDerivative(torch.autograd.Function):  # type: ignore[misc]
    """Raises when a gradient that has crossed is differentiated.

    `once_differentiable` would let a gradient penalty pass as a constant.
    """

    @staticmethod
    def forward(context: Any, box: str, gradients: list[Any], *depends_on: Any) -> tuple[Any, ...]:
        context.box = box
        return tuple(gradients)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> None:
        raise CannotCross(
            f"double backward cannot cross to or from box `{context.box}`",
            hint="take the first derivative inside a function of the box, and return it",
        )
