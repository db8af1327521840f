"""Keeps the modules and weights of both processes equal. Before either hands over, it sends what it has changed."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, Callable

from vendorbox.runtime.bridge.handles import Handle
from vendorbox.runtime.bridge.training.replica import COUNTERS, EVERYTHING, VALUES, ByReplica, Replica

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer


class WeightSync:
    """All the replicas that this process shares with the other, and the sending of their changes."""

    def __init__(self, peer: BasePeer) -> None:
        self._peer = peer
        self.by_id: dict[int, Replica] = {}
        self.copies: dict[int, Replica] = {}  # by the other process's key
        self.renew_locks()

    def renew_locks(self) -> None:
        """Makes new locks, as a forked child must: another thread may have held the old ones."""
        self._sending = threading.RLock()  # held until a change has arrived, so that no call overtakes it
        self._changing = threading.RLock()

    def copy_of(self, handle: Handle, make: Callable[[], Replica]) -> tuple[Replica, Any]:
        """The replica of the handle's object, made if need be, and the local object, which then cannot be dropped."""
        with self._changing:
            replica = self.copies.get(handle.key)
            if replica is None:
                replica = self.copies[handle.key] = make()
                self.by_id[id(replica.local)] = replica
            return replica, replica.local

    def tensors(self) -> list[Any]:
        """The weights that both processes have."""
        return [each.local for each in list(self.by_id.values()) if each.is_filled and each.is_tensor]

    def train_in_this_thread(self, tensors: list[Any]) -> None:
        """Makes the calling thread the one that may read these tensors' gradients."""
        thread = threading.current_thread()
        for tensor in tensors:
            replica = self.by_id.get(id(tensor))
            if replica is not None:
                replica.trainer = thread

    def fill(self, empty: list[Replica]) -> None:
        """Fetches the contents of new replicas.

        Only the receiver knows whether it still has a copy, so it is the one to ask.
        """
        changes = self._peer.request("fetch", tuple(replica.handle for replica in empty))
        with self._changing:
            for replica, change in zip(empty, changes):
                if not replica.is_filled:
                    replica.apply(change)
                    replica.is_filled = True

    def fetch(self, *originals: Any) -> tuple[Any, ...]:
        """Answers `fill`: gives all of each original's state, and follows its changes from now on."""
        from vendorbox.runtime.bridge.training.torch_replicas import replica_for

        with self._changing:
            replicas = [self.by_id.setdefault(id(each), replica_for(self._peer, each, None)) for each in originals]
            for replica in replicas:
                replica.forget()
            return tuple(replica.change(EVERYTHING) for replica in replicas)

    def update(self, *changes: tuple[Any, Any]) -> None:
        """Takes on the changes that the other process has sent."""
        with self._changing:
            for local, change in changes:
                self.by_id[id(local)].apply(change)

    def send_changes(self, depth: int, called: Any) -> None:
        """Sends what has changed in the replicas.

        A call of torch's own layers looks at the values of their weights alone, so that a walk over layers stays cheap.
        """
        with self._sending:
            replicas = list(self.by_id.values())
            close = self.by_id[id(called)].weights(self.by_id, depth) if id(called) in self.by_id else None
            if close is None:
                self._send([(replica, depth) for replica in replicas])
            else:
                self._send([(replica, VALUES if id(replica.local) in close else COUNTERS) for replica in replicas])
            self.drop_unused_copies()

    def _send(self, looks: list[tuple[Replica, int]]) -> None:
        changed: list[tuple[Replica, Any]] = []
        replica: Replica | None = None
        try:
            with self._changing:
                for replica, depth in looks:
                    change = replica.change(depth) if replica.is_filled else None
                    if change is not None:
                        changed.append((replica, change))
            replica = None
            if changed:
                self._peer.request("update", tuple((ByReplica(each.local), change) for each, change in changed))
        except BaseException:
            for each in [replica, *(each for each, _ in changed)]:
                if each is not None:
                    each.forget()
            raise

    def unused_copies(self) -> list[Replica]:
        """The replicas of the other process's objects that nothing here uses any more."""
        return [replica for replica in list(self.copies.values()) if replica.is_unused()]

    def drop_unused_copies(self) -> None:
        """Sends the last changes of the unused copies, and lets them go.

        No weak reference will do: `remote.weight.data.zero_()` must be sent after its tensor has lost all users.
        """
        with self._sending:
            for unused in iter(self.unused_copies, []):  # again, once a module has let go of its parts
                self._send([(replica, EVERYTHING) for replica in unused])
                with self._changing:
                    for replica in unused:
                        if replica.handle is not None and replica.is_unused():
                            del self.copies[replica.handle.key], self.by_id[id(replica.local)]
                            replica.local = None
                            replica.handle = None
                            replica.is_filled = False

    def drop_originals(self, freed: list[Any]) -> None:
        """Stops following those of this process's objects of which the other has no copy any more."""
        with self._changing:
            for original in freed:
                replica = self.by_id.get(id(original))
                if replica and replica.handle is None and id(original) not in self._peer.held_objects.objects:
                    del self.by_id[id(original)]
