"""A TCP port that is open exactly while a program is healthy, for the kubelet to probe.

Hydro's own ports stay open while its main loop is stuck, and an exec probe would start Python every few seconds.
"""
import contextlib
import socket
import time
from typing import Callable, NoReturn, Optional

from base.process import setting
from roles import sockets


class HealthPort:
    """The port that HEALTH_PORT names. It starts closed."""

    def __init__(self) -> None:
        self._address = (setting('POD_IP'), int(setting('HEALTH_PORT')))
        self._socket: Optional[socket.socket] = None

    def report(self, healthy: bool) -> None:
        """Opens or closes the port. Call it every few seconds, as it also clears the probes' connections."""
        if not healthy:
            if self._socket:
                self._socket.close()
            self._socket = None
            return
        if not self._socket:
            self._socket = socket.socket()
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._socket.setblocking(False)
            self._socket.bind(self._address)
            self._socket.listen(128)
        with contextlib.suppress(OSError):
            while True:
                self._socket.accept()[0].close()


def follow(check: Callable[[], bool], patience_seconds: float, pause_seconds: float) -> NoReturn:
    """Keeps the health port open from when a check first passes until it has failed for so long."""
    health = HealthPort()
    passed = float('-inf')
    while True:
        if check():
            passed = time.monotonic()
        healthy = time.monotonic() - passed < patience_seconds
        health.report(healthy)
        time.sleep(pause_seconds if healthy else 0.5)


def follow_replies(port: int, patience_seconds: float) -> NoReturn:
    """Keeps the health port open while the program in this pod answers requests on `port`."""
    address = sockets.tcp(setting('POD_IP'), port)
    follow(lambda: sockets.request(address, seconds=5) is not None, patience_seconds, pause_seconds=5)
