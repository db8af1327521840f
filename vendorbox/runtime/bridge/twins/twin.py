"""What a twin is: one of the two copies of a value that can be edited in place. This needs no torch."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer
    from vendorbox.runtime.bridge.transport.shared_blocks import SharedBlock


def references(holder: list[Any]) -> int:
    """How many references there are to a list's only item, besides the list's. Every Python counts alike this way."""
    return sum(map(sys.getrefcount, holder)) - 2


class Twin:
    """Notices the edits to one value, and takes on those of its counterpart."""

    number = 0  # the same in both processes
    is_received = False  # whether the value was made from the other process's
    is_view = False  # then its values are those of a whole, which has a twin or a replica of its own
    is_argument = False  # whether it first crossed in a request
    sent = received = 0  # how many messages have named it, each way
    offer: tuple[int, int] | None = None  # those counts in the other process, when it last had no use for the value
    revision = 0
    is_lost = False  # whether its last edit may not have arrived
    # A large argument lies in a block that both processes see, so it needs no record until the callee hands over.
    block: SharedBlock | None = None
    is_unrecorded = False  # then it was offered straight from its block
    thread: Any = None  # the one in which it last crossed
    memory: Any = None  # the same for values that may overlap

    def __init__(self, peer: BasePeer, holder: list[Any]) -> None:
        self.peer = peer
        self.holder = holder  # a list of the value alone

    @property
    def local(self) -> Any:
        """The value in this process."""
        return self.holder[0]

    def has_users(self, known: int = 0) -> bool:
        """Whether anything can still reach the value, besides this twin and so many known references."""
        return references(self.holder) > known

    def items(self) -> list[Any]:
        """What the value held at the last `note`. It and this twin each have a reference to every item."""
        return []

    def cost(self) -> int:
        """The work of `differs`, as a number of bytes that take as long to compare."""
        raise NotImplementedError

    def begin(self) -> None:
        """Records what has crossed along with the value."""

    def note(self) -> None:
        """Records the value as the other process has it."""
        raise NotImplementedError

    def note_graph(self) -> None:
        """Records that the value has become part of a graph, as a result does once its message has been read."""

    def is_marked(self) -> bool:
        """Whether an edit shows without a look at the contents."""
        return False

    def differs(self) -> bool:
        """Whether the value has been edited since the last `note`."""
        raise NotImplementedError

    def edit(self) -> Any:
        """What the counterpart needs to become equal. From now on it counts as sent."""
        raise NotImplementedError

    def apply(self, edit: Any) -> None:
        """Takes on an edit that the counterpart has sent."""
        raise NotImplementedError


class BulkTwin(Twin):
    """The twin of a value that lies in raw memory, which it may share with others."""

    @staticmethod
    def memory_of(value: Any) -> Any:
        """A key that is the same for values that may overlap, or None if the value has no plain memory."""
        raise NotImplementedError

    @staticmethod
    def span_of(value: Any) -> tuple[int, int] | None:
        """The address and size of a value that fills one run of memory, and is laid out alike in both processes."""
        raise NotImplementedError

    @staticmethod
    def as_view(value: Any, base: Any) -> tuple[Any, ...] | None:
        """The description of a value as a view of another, or None if it does not lie within that one."""
        raise NotImplementedError

    def note_form(self) -> None:
        """Records all but the contents."""
        raise NotImplementedError

    def has_other_values(self) -> bool:
        """Whether the contents differ from those at the last `note`, whatever the counters say."""
        return self.differs()

    def is_private(self) -> bool:
        """Whether an edit by another thread or process would leave a mark."""
        return False

    def is_in_own_memory(self) -> bool:
        """Whether the value lies in memory that no other process writes."""
        raise NotImplementedError
