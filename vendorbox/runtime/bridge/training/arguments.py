"""Arguments that come from inside the caller's graph.

Each arrives above a leaf that stands for its original. When the caller's backward passes through the call, the
gradient stops at that leaf and is handed back. When the callee starts a backward of its own, it goes on to the caller.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import torch

from vendorbox.runtime.bridge.training.gradients import attach, without_values
from vendorbox.runtime.bridge.values.tensors import lasting_tensors

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.handles import Handle
    from vendorbox.runtime.bridge.training.weight_sync import WeightSync


def take_in(weight_sync: WeightSync, arrived: list[tuple[Any, Handle]], graph: tuple[Any, ...] | None) -> None:
    """Makes tensors that have just arrived depend on their originals.

    With the caller's graph they also depend on the weights below, so that `autograd.grad` finds a way to those.
    """
    with lasting_tensors(), torch.enable_grad():
        leaves = [_leaf_for(value, original) for value, original in arrived]
        ways = [None if graph is None else without_values(value) for value, _ in arrived]
        collected = arrived[0][1].peer.collected_leaves
        keys = [id(leaf) for leaf, _ in leaves]
        if graph is not None:
            attach(weight_sync, ways, *graph, is_idle=lambda: any(key in collected for key in keys))
        for (value, _), (leaf, _), way in zip(arrived, leaves, ways):
            Arrival.apply([value], collected, leaf, way)


def _leaf_for(value: Any, original: Handle) -> tuple[Any, Any]:
    """The leaf, and its node, which must live until the argument holds it."""
    leaf = without_values(value).requires_grad_()
    peer = original.peer
    originals = peer.originals
    key = id(leaf)
    originals[key] = (original, weakref.ref(leaf, lambda _: originals.pop(key, None)))
    node = leaf.view_as(leaf).grad_fn.next_functions[0][0]
    node.metadata["leaf"] = leaf  # old torch would let the Python object go, and its id with it

    def pass_on(_: object, incoming: tuple[Any, ...]) -> None:
        """The node runs only if the callee itself calls `backward`."""
        if incoming[0] is not None and key not in peer.collected_leaves:
            peer.request("accumulate", (original, incoming[0].detach()))

    node.register_hook(pass_on)
    return leaf, node


class Arrival(torch.autograd.Function):  # type: ignore[misc]
    """An argument's node in the callee's graph."""

    @staticmethod
    def forward(context: Any, value: list[Any], collected: list[int], leaf: Any, way: Any) -> Any:
        context.collected, context.key, context.has_way = collected, id(leaf), way is not None
        if hasattr(context, "set_materialize_grads"):
            context.set_materialize_grads(False)
        return value[0]

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, ...]:
        if context.has_way and context.key not in context.collected:
            return None, None, None, gradient
        return None, None, gradient, None


def accumulate(tensor: Any, gradient: Any) -> None:
    """Sends a gradient back from an argument, for a callee that has called `backward` itself."""
    # The caller's own `backward` may come through the same graph later.
    torch.autograd.backward([tensor], [gradient.to(tensor.device)], retain_graph=True)
