"""What the helpers' tests share. Every peer is a socket of the test's own, on a loopback address."""
import logging
import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import zmq

from roles import sockets

logging.disable(logging.CRITICAL)


def loopback(number):
    """An address that no other run of these tests uses, as Hydro's port numbers are fixed."""
    return f'127.{1 + os.getpid() // 256 % 250}.{os.getpid() % 256}.{number}'


class Case(unittest.TestCase):
    def patch(self, *arguments, **options):
        return self._enter(mock.patch(*arguments, **options))

    def env(self, **values):
        self._enter(mock.patch.dict(os.environ, values))

    def folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def listen(self, host, port, kind=zmq.PULL):
        # A context of its own frees the port by the end of the test; closing a socket alone does so later.
        context = zmq.Context()
        self.addCleanup(context.destroy, 0)
        socket = context.socket(kind)
        self.addCleanup(socket.close, 0)
        socket.bind(sockets.tcp(host, port))
        return socket

    def clock(self):
        """Replaces time: sleeping moves it on at once."""
        clock = mock.Mock(now=1000.0)
        self.patch('time.monotonic', lambda: clock.now)
        self.patch('time.sleep', lambda seconds: setattr(clock, 'now', clock.now + seconds))
        return clock

    def _enter(self, patcher):
        self.addCleanup(patcher.stop)
        return patcher.start()
