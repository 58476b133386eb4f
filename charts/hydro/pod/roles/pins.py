"""What the scheduler, the executors and the keeper say to each other about pins."""
import json
import os
from typing import Any, Dict, List, NamedTuple, Optional

from base import net
from roles import ports, sockets, wire

EXECUTORS_PER_NODE = 3


class Executor(NamedTuple):
    """One executor, as the scheduler identifies it."""
    ip: str
    thread: int

    def __str__(self) -> str:
        return f'{self.ip}:{self.thread}'

    def address(self, port: int) -> str:
        return sockets.tcp(self.ip, port + self.thread)

    def listening(self) -> bool:
        return net.listening(self.ip, ports.DEPART + self.thread)


def ready_executors() -> Dict[Executor, bool]:
    """The executors of Ready pods, each with whether it has a GPU."""
    found = {}
    for variable, threads in (('FUNCTION_PODS', EXECUTORS_PER_NODE), ('GPU_PODS', 1)):
        for ip in net.addresses(os.environ[variable]) if variable in os.environ else ():
            found.update({Executor(ip, thread): variable == 'GPU_PODS' for thread in range(threads)})
    return found


def running(executor: Executor, gpu: bool, functions: List[str]) -> bytes:
    """The status with which an executor tells the scheduler what it has pinned."""
    return withdrawn(executor, gpu) + wire.encode((5, True), *((3, name) for name in functions))


def withdrawn(executor: Executor, gpu: bool) -> bytes:
    """The status that makes the scheduler forget an executor, until that executor next reports."""
    return wire.encode((1, executor.ip), (2, executor.thread), (6, gpu))


def ask_keeper(host: str, leaving: Optional[str] = None) -> Dict[str, Any]:
    """The keeper's latest report, or nothing if it is away or busy. `leaving` asks it to move a node's pins."""
    reply = sockets.request(sockets.tcp(host, ports.KEEPER), json.dumps({'leaving': leaving}).encode())
    return dict(json.loads(reply)) if reply else {}
