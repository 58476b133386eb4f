"""The smoke test's checks. None registers a DAG: under one-off load, that can crash the scheduler."""
import importlib
import time
import uuid
from typing import Any, Callable, Dict, List

from base import net
from base.process import setting
from roles import cloudburst, pins, ports, sockets, wire

FUNCTION = 'rollsafe-smoke-incr'
MISSING_FUNCTION = 'rollsafe-smoke-missing'
WAIT_SECONDS = 60


class Failed(Exception):
    """A check that did not pass."""


def make_incr(name: str) -> Callable[[object, int], int]:
    """The test function. It is nested, so that it is pickled whole and not by its module's name."""
    def incr(_library: object, value: int) -> int:
        import sys
        # An executor that has this cached refuses every pin, and unpinning restarts it, which can drop a call.
        frame: Any = sys._getframe()
        while frame:
            frame.f_locals.get('function_cache', {}).pop(name, None)
            frame = frame.f_back
        return value + 1

    return incr


def _fresh_key() -> str:
    return f'rollsafe/smoke/{uuid.uuid4().hex}'


class Client:
    """The checks that go through Cloudburst's own client."""

    def __init__(self, scheduler: str, own_ip: str) -> None:
        self._scheduler = scheduler
        self._own_ip = own_ip
        self._connection: Any = None

    def connect(self) -> None:
        routing_address = None
        while not routing_address:
            routing_address = sockets.request(sockets.tcp(self._scheduler, ports.SCHEDULER_CONNECT))
        cloudburst.bypass_load_balancer(routing_address.decode())
        try:
            module: Any = importlib.import_module('cloudburst.client.client')
        except ImportError as error:
            raise Failed(f"cannot load the function image's client: {error}") from None
        self._connection = module.CloudburstConnection(self._scheduler, self._own_ip)

    def store_a_value(self) -> None:
        key = _fresh_key()
        if not self._connection.put_object(key, 'stored'):
            raise Failed('the write was refused; the router knows no storage server')
        # With several copies, a read may reach one that has not heard of the write yet.
        if not net.wait_for('the value', lambda: self._has(key), WAIT_SECONDS):
            raise Failed('the value cannot be read back')

    def reach_every_cache(self) -> None:
        """Calls a function that does not exist on each executor: one with a working cache stores the error."""
        expected = int(setting('MIN_EXECUTORS'))
        if not net.wait_for('the executors', lambda: len(pins.ready_executors()) >= expected, WAIT_SECONDS):
            raise Failed(f'{len(pins.ready_executors())} executors are Ready, of at least {expected}')
        pending = {executor: _fresh_key() for executor in pins.ready_executors()}
        for executor, key in pending.items():
            sockets.push(executor.address(ports.RUN_FUNCTION), wire.encode((1, MISSING_FUNCTION), (4, key)), seconds=10)

        def silent() -> List[str]:
            return sorted(str(executor) for executor, key in pending.items() if not self._has(key))

        if not net.wait_for('the executors to answer', lambda: not silent(), WAIT_SECONDS):
            raise Failed(f"nothing came from {', '.join(silent())}; see the cache-container logs on those nodes")

    def call_a_function(self) -> None:
        incr = self._connection.register(make_incr(FUNCTION), FUNCTION)
        deadline = time.monotonic() + WAIT_SECONDS
        result: object = None
        while time.monotonic() < deadline:
            # The call is refused while no executor is free, and fails until every copy of Anna has the function.
            future = incr(1)
            result = future.get() if future else None
            if result == 2:
                return
            time.sleep(1)
        raise Failed('no executor is free; add function nodes or delete a DAG' if result is None else f'got {result!r}')

    def _has(self, key: str) -> bool:
        return self._connection.kvs_client.get(key)[key] is not None


def dags_are_pinned(keeper: str) -> None:
    """A fresh function can work while the users' DAGs still give NO_RESOURCES."""
    began = time.monotonic()
    report: Dict[str, Any] = {}

    def settled() -> bool:
        report.update(pins.ask_keeper(keeper))
        return bool(report.get('restored') and report['age'] < time.monotonic() - began and not report['unpinned'])

    if net.wait_for('the keeper', settled, WAIT_SECONDS):
        return
    if report.get('unpinned'):
        raise Failed(f"no executor holds {', '.join(report['unpinned'])}; add nodes, or delete the DAGs that use them")
    raise Failed('the keeper has not heard from the scheduler; see the logs of the keeper and of management')
