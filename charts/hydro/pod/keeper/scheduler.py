"""The scheduler, as a peer sees it: every five seconds it sends its DAG names and pins, and it takes the same."""
import time
from typing import Dict, Iterable, List, NamedTuple, Set

from roles import pins, ports, sockets, wire
from roles.pins import Executor

# A pin that the scheduler repeats in every status and never uses. A process that lacks it has just started, so a
# DAG missing from its status was forgotten, not deleted.
RESTORED_MARK = 'rollsafe/restored'
NOWHERE = Executor('127.0.0.1', 99)


class Status(NamedTuple):
    """One status of the scheduler."""
    dags: Set[str]
    pins: Dict[str, Set[Executor]]
    restored: bool


def parse_status(data: bytes) -> Status:
    message = wire.Message(data)
    held: Dict[str, Set[Executor]] = {}
    for location in message.messages(2):
        held.setdefault(location.text(1), set()).add(Executor(location.text(2), location.number(3)))
    restored = held.pop(RESTORED_MARK, None) is not None
    return Status(set(message.texts(1)), held, restored)


class Scheduler:
    """What the keeper tells the scheduler."""

    def __init__(self, host: str) -> None:
        self._host = host

    def withdraw(self, executor: Executor, gpu: bool) -> None:
        """Stops calls going to an executor, until it next reports."""
        self._report(pins.withdrawn(executor, gpu))

    def dedicate(self, executor: Executor, gpu: bool, function: str) -> None:
        """Takes a newly pinned executor off the free list, which the scheduler does only for pins of its own."""
        self._report(pins.withdrawn(executor, gpu), pins.running(executor, gpu, [function]))

    def restore(self, dags: Iterable[str], unpinned: List[str]) -> None:
        """Makes a new scheduler load these DAGs from Anna, where each must exist."""
        if unpinned:
            # Calling a function that it has never seen pinned crashes the scheduler; after this it is NO_RESOURCES.
            self._report(pins.running(NOWHERE, False, unpinned), pins.withdrawn(NOWHERE, False))
            time.sleep(1)
        mark = wire.encode((1, RESTORED_MARK), (2, NOWHERE.ip), (3, NOWHERE.thread))
        status = wire.encode(*((1, name) for name in dags), (2, mark))
        sockets.push(sockets.tcp(self._host, ports.SCHEDULER_STATUS), status)

    def _report(self, *statuses: bytes) -> None:
        sockets.push(sockets.tcp(self._host, ports.EXECUTOR_STATUS), *statuses)
