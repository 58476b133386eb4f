"""What the stand-ins share. They speak Hydro's protocol to the chart's helpers, and pickles to each other."""
import os
import time

import zmq

from roles import sockets

IP = os.environ['POD_IP']
CACHE = 'ipc:///requests/cache'
# Hydro's is five seconds.
TICK_SECONDS = 1
_pushers = {}


def send(host, port, message):
    """Sends as Hydro does: a message for an absent peer is queued, and reaches whoever next has its address."""
    address = host if port is None else sockets.tcp(host, port)
    if address not in _pushers:
        _pushers[address] = zmq.Context.instance().socket(zmq.PUSH)
        _pushers[address].connect(address)
    _pushers[address].send(message)


def serve(pulls, replies=None, tick=lambda: None):
    """Calls a handler for each message on its port, and `tick` now and then."""
    handlers = {sockets.listen('*', port, zmq.REP): handler for port, handler in (replies or {}).items()}
    handlers.update({sockets.listen('*', port): handler for port, handler in pulls.items()})
    ticked = 0
    while True:
        for socket in zmq.select(list(handlers), [], [], timeout=TICK_SECONDS)[0]:
            reply = handlers[socket](socket.recv())
            if socket.type == zmq.REP:
                socket.send(reply)
        if time.monotonic() - ticked >= TICK_SECONDS:
            tick()
            ticked = time.monotonic()
