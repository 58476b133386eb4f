"""ZeroMQ with a deadline on everything. Hydro's own clients have none."""
from typing import List, Optional

import zmq


def _connect(kind: int, address: str, seconds: float) -> zmq.Socket:
    socket = zmq.Context.instance().socket(kind)
    socket.sndtimeo = int(seconds * 1000)
    socket.linger = 5000
    # Nothing is queued for a peer that is away, where it would reach that peer's replacement much later.
    socket.immediate = True
    socket.reconnect_ivl = 10
    socket.connect(address)
    return socket


def tcp(host: str, port: int) -> str:
    """A ZeroMQ address."""
    return f'tcp://{host}:{port}'


def listen(host: str, port: int, kind: int = zmq.PULL) -> zmq.Socket:
    """A bound socket."""
    socket = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.bind(tcp(host, port))
    return socket


def push(address: str, *messages: bytes, seconds: float = 5) -> bool:
    """Sends messages in order. Says whether the peer was there."""
    with _connect(zmq.PUSH, address, seconds) as socket:
        try:
            for message in messages:
                socket.send(message)
            return True
        except zmq.Again:
            return False


def receive(socket: zmq.Socket, seconds: float) -> Optional[bytes]:
    """The next message, if it comes in time."""
    return bytes(socket.recv()) if socket.poll(int(max(seconds, 0) * 1000)) else None


def drain(socket: zmq.Socket) -> List[bytes]:
    """The messages that are waiting."""
    return [message for message in iter(lambda: receive(socket, 0), None) if message is not None]


def request(address: str, message: bytes = b'', seconds: float = 2) -> Optional[bytes]:
    """The reply to a request, if it comes in time."""
    with _connect(zmq.REQ, address, seconds) as socket:
        try:
            socket.send(message)
        except zmq.Again:
            return None
        return receive(socket, seconds)


def flush() -> None:
    """Closes every socket, and waits for pushed messages to leave. Call it last."""
    zmq.Context.instance().destroy()
