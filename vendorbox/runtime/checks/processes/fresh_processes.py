"""Second processes for a check, which have seen neither the box nor CUDA."""

from __future__ import annotations

import multiprocessing
import multiprocessing.connection
import signal
from typing import Any, Callable

from vendorbox.runtime.checks.faults import Fault, NotApplicable, as_fault
from vendorbox.runtime.checks.processes.process_tree import STACK_SIGNAL
from vendorbox.runtime.checks.protocol import Job

_NEEDED = {"spawn": 1, "placement": 1, "distributed": 2}


class ProcessDied(Fault):
    """A fresh process has ended before it could answer."""


class FreshProcesses:
    """Runs functions in processes that have not imported the box.

    In a forked check they are forked at its very start, which saves importing torch again. Otherwise they are spawned.
    """

    def __init__(self, job: Job) -> None:
        count = sum(_NEEDED.get(step, 0) for step in job["steps"]) if job["forked"] else 0
        self._waiting = [_FreshProcess("fork") for _ in range(count)]

    def run(self, function: Callable[..., Any], *argument_lists: tuple[Any, ...]) -> list[Any]:
        """Calls the function in one process for each list of arguments, at once. The first failure is raised here."""
        processes = [self._waiting.pop() if self._waiting else _FreshProcess("spawn") for _ in argument_lists]
        try:
            for fresh, arguments in zip(processes, argument_lists):
                fresh.connection.send((function, arguments))
            answers: dict[_FreshProcess, Any] = {}
            while len(answers) < len(processes):
                pending = {fresh.connection: fresh for fresh in processes if fresh not in answers}
                for ready in multiprocessing.connection.wait(list(pending)):
                    answers[pending[ready]] = pending[ready].answer()
            return [answers[fresh] for fresh in processes]
        finally:
            for fresh in processes:
                fresh.process.kill()
                fresh.process.join()


class _FreshProcess:
    def __init__(self, method: str) -> None:
        context: Any = multiprocessing.get_context(method)
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,))
        self.process.start()
        theirs.close()

    def answer(self) -> Any:
        try:
            answer, raised = self.connection.recv()
        except (EOFError, OSError):
            self.process.join()
            raise ProcessDied("crash", f"a second process {how_it_ended(self.process.exitcode)}") from None
        if raised:
            raise raised
        return answer


def how_it_ended(status: int) -> str:
    """An exit status in words, such as "was killed by SIGSEGV"."""
    if status >= 0:
        return f"exited with status {status}"
    names = {each.value: each.name for each in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"


def _serve(connection: Any) -> None:
    # While it only waits, its stack is of no interest.
    if STACK_SIGNAL:
        signal.pthread_sigmask(signal.SIG_BLOCK, [STACK_SIGNAL])
    function, arguments = connection.recv()
    if STACK_SIGNAL:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [STACK_SIGNAL])
    try:
        connection.send((function(*arguments), None))
    except NotApplicable as reason:
        connection.send((None, reason))
    except BaseException as error:
        connection.send((None, as_fault(error)))
    connection.poll(None)  # a rank that left would make the other fail in its turn, and hide the cause
