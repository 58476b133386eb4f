"""The command of a cache container: it gets its config at every start, and outlives the pod's executors."""
import contextlib
import fcntl
import os
from typing import ContextManager, Iterator

from base import anna, net
from base.process import Program, begin, repository, setting

OUTLIVE_SECONDS = 90


@contextlib.contextmanager
def _lock(mode: int) -> Iterator[None]:
    # The folder of the pod's Unix sockets is the one thing that all its containers share.
    descriptor = os.open(setting('SOCKET_FOLDER'), os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def in_use() -> ContextManager[None]:
    """Keeps the cache from stopping while the caller lives."""
    return _lock(fcntl.LOCK_SH)


def unused() -> bool:
    """Whether every executor of the pod has ended."""
    try:
        with _lock(fcntl.LOCK_EX | fcntl.LOCK_NB):
            return True
    except BlockingIOError:
        return False


def outlive_executors(program: Program) -> None:
    """Waits for the executors, whose last results go through the cache."""
    net.wait_for('the executors to depart', lambda: program.wait(0) or unused(), OUTLIVE_SECONDS)


def main() -> None:
    begin()
    home = repository('anna-cache')
    anna.write_config(home)
    Program('/start-cache.sh', home).supervise(before_stop=outlive_executors)


if __name__ == '__main__':
    main()
