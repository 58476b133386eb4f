"""Reads and discards, on the ports given as arguments, the reports that crash management.

They cannot go unread: a sender blocks after 1,000 messages, and an executor cannot exit with one unsent.
"""
import sys

import zmq

from base.process import begin, setting
from roles import sockets


def main() -> None:
    begin()
    listeners = [sockets.listen(setting('POD_IP'), int(port)) for port in sys.argv[1:]]
    while True:
        for listener in zmq.select(listeners, [], [], timeout=1)[0]:
            sockets.drain(listener)


if __name__ == '__main__':
    main()
