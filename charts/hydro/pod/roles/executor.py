"""The command of an executor container: it starts after its cache, and leaves without dropping a call."""
import logging
import os
import time

from base import net
from base.process import Program, begin, setting
from roles import cache, cloudburst, pins, ports, sockets

# Together with the cache's wait, these stay within the pod's grace period.
HAND_OVER_SECONDS = 60
FINISH_SECONDS = 20
KEEPER_ABSENT_SECONDS = 8


def await_hand_over(program: Program, node: str, keeper: str) -> None:
    """Waits for the keeper to pin this node's functions elsewhere, unless there is no keeper."""
    last_seen = time.monotonic()

    def may_leave() -> bool:
        nonlocal last_seen
        if net.listening(keeper, ports.KEEPER):
            last_seen = time.monotonic()
            return bool(pins.ask_keeper(keeper, leaving=node).get('handedOver'))
        return time.monotonic() - last_seen > KEEPER_ABSENT_SECONDS

    net.wait_for("the keeper to move this node's pins", lambda: program.wait(0) or may_leave(), HAND_OVER_SECONDS)


def leave(program: Program) -> None:
    """Has this node's functions pinned elsewhere, then stops taking calls and finishes those it has."""
    me = pins.Executor(setting('POD_IP'), int(setting('THREAD_ID')))
    await_hand_over(program, me.ip, setting('KEEPER_ADDR'))
    # An executor may exit the moment it is told to depart, so the scheduler has to hear of it first.
    gpu = os.environ.get('EXECUTOR_TYPE') == 'GPU'
    sockets.push(sockets.tcp(setting('SCHED_IPS'), ports.EXECUTOR_STATUS), pins.withdrawn(me, gpu))
    time.sleep(0.5)
    if sockets.push(me.address(ports.DEPART), b''):
        logging.info('departed' if program.wait(FINISH_SECONDS) else 'stopping with calls unfinished')


def main() -> None:
    begin()
    # An executor announces itself to the scheduler whatever its probes say, and without a cache it swallows calls.
    net.wait_for('the cache in this pod', lambda: net.listening(setting('POD_IP'), ports.CACHE))
    with cache.in_use():
        cloudburst.start().supervise(before_stop=leave)


if __name__ == '__main__':
    main()
