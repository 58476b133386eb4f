"""A client of Anna that gives up, and that tells a missing key from a store that cannot answer."""
import time
import uuid
from typing import Optional

from roles import ports, sockets, wire

GET, PUT = 1, 2
LAST_WRITER_WINS = 1
NO_ERROR, NO_SUCH_KEY = 0, 1
TIMEOUT_SECONDS = 10


class Unavailable(Exception):
    """The store gave no usable answer."""


class Kvs:
    """Anna, reached through a router. Replies come to this pod's own address."""

    def __init__(self, router: str, own_ip: str) -> None:
        self._router = sockets.tcp(router, ports.KEY_LOOKUP)
        self._reply_to = sockets.tcp(own_ip, ports.CLIENT_REPLY)
        self._replies = sockets.listen(own_ip, ports.CLIENT_REPLY)

    def lattice(self, key: str) -> Optional[wire.Message]:
        """A key's stored lattice, or None if there is no such key."""
        result = self._request(GET, key, b'')
        return None if result.number(3) == NO_SUCH_KEY else wire.Message(result.blob(4))

    def get(self, key: str) -> Optional[bytes]:
        """A last-writer-wins value, or None if there is no such key."""
        lattice = self.lattice(key)
        return lattice.blob(2) if lattice else None

    def put(self, key: str, value: bytes) -> None:
        """Stores a last-writer-wins value."""
        lattice = wire.encode((1, int(time.time() * 1e6)), (2, value))
        self._request(PUT, key, wire.encode((2, LAST_WRITER_WINS), (4, lattice)))

    def _request(self, kind: int, key: str, payload: bytes) -> wire.Message:
        owner = self._owner(key)
        token = uuid.uuid4().hex
        request = wire.encode((1, kind), (2, wire.encode((1, key)) + payload), (3, self._reply_to), (4, token))
        results = self._exchange(owner, request, token).messages(2)
        if not results or results[0].number(3) not in (NO_ERROR, NO_SUCH_KEY):
            raise Unavailable(f'{owner} refused a request for the key {key!r}')
        return results[0]

    def _owner(self, key: str) -> str:
        token = uuid.uuid4().hex
        reply = self._exchange(self._router, wire.encode((1, self._reply_to), (2, key), (3, token)), token)
        owners = [owner for entry in reply.messages(1) for owner in entry.texts(2)]
        if not owners:
            raise Unavailable('the router knows no storage server')
        # Always the same copy, so that a read sees the write before it.
        return min(owners)

    def _exchange(self, address: str, request: bytes, token: str) -> wire.Message:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        sent = sockets.push(address, request, seconds=TIMEOUT_SECONDS)
        while sent:
            data = sockets.receive(self._replies, deadline - time.monotonic())
            if data is None:
                break
            # Routers and storage both return the request's id in field 3.
            reply = wire.Message(data)
            if reply.text(3) == token:
                return reply
        raise Unavailable(f'{address} does not answer')
