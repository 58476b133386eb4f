"""Looking up pods and waiting for them."""
import logging
import socket
import time
from typing import Callable, Set


def addresses(name: str) -> Set[str]:
    """The IPv4 addresses behind a name, which for a headless Service are its pods. Empty if the lookup fails."""
    try:
        return {str(entry[4][0]) for entry in socket.getaddrinfo(name, None, socket.AF_INET, socket.SOCK_STREAM)}
    except socket.gaierror:
        return set()


def listening(host: str, port: int) -> bool:
    """Whether a TCP port takes connections."""
    try:
        socket.create_connection((host, port), timeout=1).close()
        return True
    except OSError:
        return False


def wait_for(what: str, condition: Callable[[], object], seconds: float = float('inf'), pause: float = 0.5) -> bool:
    """Waits until a condition holds, and logs what for. Says whether it held in time."""
    began = time.monotonic()
    next_report = began + 1
    while not condition():
        now = time.monotonic()
        if now - began >= seconds:
            logging.warning('gave up waiting for %s after %d s', what, seconds)
            return False
        if now >= next_report:
            logging.info('waiting for %s', what)
            next_report = now + 15
        time.sleep(pause)
    return True
