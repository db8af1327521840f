"""Keeps twins equal. Before either process hands over, it sends its edits, and tells which twins it has done with.

A process that has no more use for a twin *offers* to part, with the number of messages that have named it each way.
The other agrees once its own counts are the same. So no message of another thread's can name a twin that is gone.
"""

from __future__ import annotations

import ctypes
import itertools
import threading
from typing import TYPE_CHECKING, Any, Iterable

from vendorbox.runtime.bridge.errors import CannotCross, WorkerDied
from vendorbox.runtime.bridge.transport.memory import same_bytes
from vendorbox.runtime.bridge.twins import unused
from vendorbox.runtime.bridge.twins.overlaps import Overlaps
from vendorbox.runtime.bridge.twins.twin import BulkTwin, Twin
from vendorbox.runtime.bridge.twins.watchlist import Watchlist

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer
    from vendorbox.runtime.bridge.transport.shared_blocks import SharedBlock

_PATIENCE = 30  # seconds, for the message of another thread that brings a twin
_MOST_WHEN_IDLE = 1000
_OFFER, _PART, _LOOKED = range(3)
_COPY_IT = "give the other side a copy of its own (`clone`, `copy.deepcopy`)"


class TwinSync:
    """All the twins that this process shares with the other."""

    def __init__(self, peer: BasePeer) -> None:
        self._peer = peer
        self.by_number: dict[int, Twin] = {}
        self.by_id: dict[int, Twin] = {}  # without those that have been offered
        self.overlaps = Overlaps()
        self.notes: list[tuple[Any, ...]] = []  # for the next message
        self._watchlist = Watchlist()
        self._in_blocks: dict[Twin, None] = {}  # received, and yet to be looked at
        self._numbers = itertools.count(int(peer.is_lab), 2)
        self.renew_locks()

    def renew_locks(self) -> None:
        """Makes new locks, as a forked child must: another thread may have held the old ones."""
        self._sending = threading.RLock()  # held until an edit has arrived, so that no call overtakes it
        self.lock = threading.RLock()
        self._arrival = threading.Condition(self.lock)

    def link_sent(self, twin: Twin, is_argument: bool, blocks: dict[tuple[int, int], SharedBlock]) -> Any:
        """Links a value that is in a message, unless nothing here keeps it. Gives what `link_received` needs."""
        twin.is_argument = is_argument
        if not twin.has_users():
            return None
        block = self._block_under(twin, blocks) if is_argument and not twin.is_view else None
        if block is not None and isinstance(twin, BulkTwin) and _is_left_alone(twin):
            twin.block = block
            block.is_pinned = True
        self._link(twin, next(self._numbers))
        return twin.number, twin.block is not None, twin.is_view

    def link_received(self, twin: Twin, link: Any, is_argument: bool, blocks: dict[tuple[int, int], Any]) -> None:
        """Links a value that has been built from a message."""
        number, is_in_block, twin.is_view = link
        twin.is_received = True
        twin.is_argument = is_argument
        if is_in_block:
            twin.block = self._block_under(twin, blocks)
            self._in_blocks[twin] = None
        self._link(twin, number)
        self._arrival.notify_all()

    def dissolve(self, twin: Twin) -> None:
        """Ends a link from this side."""
        with self.lock:
            self._part(twin)
            self.notes.append((_PART, twin.number))

    def refuse(self, link: Any) -> None:
        """Ends a link at once, since the value could not be built."""
        self.notes.append((_PART, link[0]))

    def _block_under(self, twin: Twin, blocks: dict[tuple[int, int], SharedBlock]) -> SharedBlock | None:
        span = twin.span_of(twin.local) if blocks and isinstance(twin, BulkTwin) else None
        return None if span is None else blocks.get(span)

    def _link(self, twin: Twin, number: int) -> None:
        twin.number = number
        twin.thread = threading.current_thread()
        twin.begin()
        if twin.block is not None and isinstance(twin, BulkTwin):
            twin.note_form()
        else:
            twin.note()
        self.by_number[number] = twin
        self._take_up(twin)

    def _take_up(self, twin: Twin) -> None:
        self.by_id[id(twin.local)] = twin
        self._watchlist.add(twin)
        self.overlaps.add(twin)

    def _put_down(self, twin: Twin) -> None:
        if self.by_id.get(id(twin.local)) is twin:
            del self.by_id[id(twin.local)]
        self._watchlist.remove(twin)
        self.overlaps.remove(twin)

    def _part(self, twin: Twin) -> None:
        if self.by_number.pop(twin.number, None) is not None:
            self._put_down(twin)
            self._in_blocks.pop(twin, None)
            _leave_block(twin)

    def count_sent(self, twin: Twin) -> None:
        """Counts a message that names a twin."""
        twin.sent += 1
        if twin.block is None:
            twin.thread = threading.current_thread()
        self._watchlist.add(twin)

    def require_current(self, twin: Twin) -> None:
        """Raises if a twin that a message is about to name has rested through an edit."""
        if twin in self._watchlist.resting and twin.differs():
            self._watchlist.add_for_good(twin)
            raise self._lateness(twin)

    def named(self, number: int) -> Twin:
        """The twin that a message names."""
        with self.lock:
            if number not in self.by_number and not self._arrival.wait_for(lambda: number in self.by_number, _PATIENCE):
                raise CannotCross(f"a value from {self._peer.other} was lost with a failed call", hint="call again")
            twin = self.by_number[number]
            twin.received += 1
            if twin.is_unrecorded:
                twin.is_unrecorded = False
                twin.note()
            if twin.block is None:
                twin.thread = threading.current_thread()
            self._take_up(twin)
            if twin.offer is not None:
                self._consider_offer(twin)
            return twin

    def send_edits(self, also: Iterable[Twin] = ()) -> None:
        """Sends the edits that have been made here since the last hand-over. `also` are compared even if they rest."""
        with self._sending:
            edited: list[Twin] = []
            try:
                with self.lock:
                    late = self._find_edited(edited, also)
                    edits = tuple(self._edit_of(twin) for twin in edited)
                if edits:
                    self._peer.request("edit", edits)
            except BaseException as error:
                is_interrupted = isinstance(error, WorkerDied) or not isinstance(error, Exception)
                for twin in edited:
                    if is_interrupted:
                        twin.is_lost = True
                    else:
                        self.dissolve(twin)  # or one value that cannot cross would fail every call from now on
                raise
            if late is not None:
                raise self._lateness(late)

    def _find_edited(self, edited: list[Twin], also: Iterable[Twin]) -> Twin | None:
        """Fills the list. Gives a twin whose edit may be older than the last hand-over, if there is one."""
        watchlist = self._watchlist
        edited += [twin for twin in watchlist.watched() if _is_edited(twin)]
        edited += [twin for twin in watchlist.large if twin.is_marked()]
        due = list(dict.fromkeys([*watchlist.take_turn(), *(twin for twin in also if twin in watchlist.resting)]))
        late = [twin for twin in due if not (twin in watchlist.large and twin.is_marked()) and _is_edited(twin)]
        edited += late
        if due:
            self._offer(due)
        watchlist.grow_older()
        return late[0] if late else None

    def _edit_of(self, twin: Twin) -> tuple[Any, ...]:
        edit = twin.edit()
        revision = None if twin.is_lost else twin.revision
        twin.revision = 0 if twin.is_lost else twin.revision + 1
        twin.is_lost = False
        self._after_edit(twin)
        return twin, revision, edit

    def _after_edit(self, twin: Twin) -> None:
        _leave_block(twin)
        self._in_blocks.pop(twin, None)
        if twin.number in self.by_number:
            self._watchlist.add_for_good(twin)
            self.overlaps.add(twin)

    def _lateness(self, twin: Twin) -> CannotCross:
        return CannotCross(
            f"an edit in place to a {type(twin.local).__name__} has reached {self._peer.other} too late, since the two "
            "processes share more than can be compared at each call",
            hint=f"{_COPY_IT} of large values, and send it again after an edit",
        )

    def apply(self, *edits: tuple[Twin, int | None, Any]) -> None:
        """Takes on the edits that the other process has sent."""
        with self.lock:
            for twin, revision, edit in edits:
                is_stale = twin.is_marked() if twin.block is not None else twin.differs()
                if revision is not None and (is_stale or revision != twin.revision):
                    raise CannotCross(
                        f"a {type(twin.local).__name__} was edited in place both here and in {self._peer.other}",
                        hint=f"let one thread edit it at a time, or {_COPY_IT}",
                    )
                beside = [each for each in self.overlaps.within(twin.memory) if each.local is not twin.local]
                beside = [each for each in beside if each.block is None and not each.differs()]
                twin.apply(edit)
                twin.revision = 0 if revision is None else revision + 1
                self._after_edit(twin)
                self._require_untouched(beside)

    def _require_untouched(self, beside: list[Twin]) -> None:
        for twin in beside:
            if isinstance(twin, BulkTwin) and twin.has_other_values():
                raise CannotCross(
                    f"{self._peer.other} has edited one of two values that overlap here, and lie apart there",
                    hint="send the whole of which they are parts before them, or send copies",
                )
            twin.note()  # views share their version

    def last_notes(self, *, is_tidying: bool = False) -> list[tuple[Any, ...]]:
        """The notes for a message that hands over, once all that only the message needed has been let go."""
        spare = unused.among([*self._watchlist.watched(), *self._watchlist.large], self.by_id)
        thread = threading.current_thread()
        for twin in list(self._in_blocks):
            if twin.thread is thread or twin in spare or not (is_tidying or twin.thread.is_alive()):
                del self._in_blocks[twin]
                self.notes.append((_LOOKED, twin.number, twin.block is not None))
                twin.block = None
                if twin in spare:
                    twin.is_unrecorded = True
                else:
                    twin.note()
        self._offer_all(spare)
        notes, self.notes = self.notes, []
        return notes

    def _offer(self, twins: list[Twin]) -> None:
        self._offer_all([twin for twin in unused.among(twins, self.by_id) if twin not in self._in_blocks])

    def _offer_all(self, spare: Iterable[Twin]) -> None:
        for twin in spare:
            self._put_down(twin)
            self.notes.append((_OFFER, twin.number, twin.received, twin.sent))

    def needs_tidying(self) -> bool:
        """Whether a message would free anything."""
        with self.lock:
            some = [*self._watchlist.watched()[:_MOST_WHEN_IDLE], *self._watchlist.large]
            return bool(self.notes or unused.among(some, self.by_id))

    def take_notes(self, notes: list[tuple[Any, ...]]) -> None:
        """Acts on the notes that have come with a message."""
        looked = []
        for kind, number, *details in notes:
            twin = self.by_number.get(number)
            if twin is None:
                continue
            if kind == _PART:
                self._part(twin)
            elif kind == _OFFER:
                twin.offer = (details[0], details[1])
                self._consider_offer(twin)
            elif twin.block is not None:
                if details[0]:
                    _take_from_block(twin)
                _leave_block(twin)
                looked.append(twin)
        for twin in looked:
            if twin.number in self.by_number:
                twin.note()

    def _consider_offer(self, twin: Twin) -> None:
        if twin.offer == (twin.sent, twin.received):
            self.dissolve(twin)

    def start_over(self, theirs: frozenset[int] | None = None) -> frozenset[int]:
        """After a lost message: keeps the twins that both processes have, counts anew, and gives their numbers."""
        with self.lock:
            for twin in list(self.by_number.values()):
                is_unsettled = twin.block is not None or twin.is_unrecorded
                if is_unsettled or (theirs is not None and twin.number not in theirs):
                    self._part(twin)
                else:
                    twin.sent = twin.received = 0
                    twin.offer = None
                    self._take_up(twin)
            return frozenset(self.by_number)

    def resting(self) -> list[Twin]:
        """The twins that are not compared at every hand-over."""
        return list(self._watchlist.resting)

    def clear(self) -> None:
        """Lets go of every twin, since the other process has gone."""
        self.by_number, self.by_id, self._in_blocks = {}, {}, {}
        self._watchlist, self.overlaps = Watchlist(), Overlaps()


def _is_edited(twin: Twin) -> bool:
    if twin.block is None:
        return twin.is_lost or twin.differs()
    # After a fork, what the callee writes into the block stays in its process.
    return twin.is_marked() or (twin.is_received and twin.block.descriptor < 0)


def _is_left_alone(twin: BulkTwin) -> bool:
    """Whether the callee alone can write to an argument unnoticed, while the caller waits."""
    if not twin.is_in_own_memory():
        return False
    this = threading.current_thread()
    is_alone = twin.peer.is_lab and all(each is this or each.name == "vendorbox" for each in threading.enumerate())
    return is_alone or twin.is_private()


def _take_from_block(twin: Any) -> None:
    if not twin.is_marked():
        address, size = twin.span_of(twin.local)
        if not same_bytes(address, twin.block.contents, size):
            ctypes.memmove(address, twin.block.contents, size)


def _leave_block(twin: Twin) -> None:
    if twin.block is not None:
        twin.block.is_pinned = False
        twin.block = None
