"""Stands in for Anna. As there, a router starts with an empty ring, and storage announces itself once."""
import os
import pickle
import sys

import zmq

from keeper.kvs import PUT, Kvs, Unavailable
from roles import sockets, wire
from serving import CACHE, IP, send, serve


def router():
    ring = set()

    def members(_):
        return wire.encode((1, wire.encode((1, 1), *((2, wire.encode((1, ip), (2, ip))) for ip in ring))))

    def look_up(data):
        request = wire.Message(data)
        owners = wire.encode(*((2, sockets.tcp(ip, 6200)) for ip in ring))
        send(request.text(1), None, wire.encode((1, owners), (3, request.text(3))))

    serve({6400: lambda join: ring.add(join.decode().split(':')[3]), 6450: look_up}, {6350: members})


def memory():
    stored = {}

    def handle(data):
        request = wire.Message(data)
        entry = request.messages(2)[0]
        if request.number(1) == PUT:
            stored[entry.text(1)] = entry.blob(4)
        result = wire.encode((4, stored[entry.text(1)]) if entry.text(1) in stored else (3, 1))
        send(request.text(3), None, wire.encode((2, result), (3, request.text(4))))

    for variable, port in (('SEED_IP', 6350), ('MGMT_IP', 7000)):
        while sockets.request(sockets.tcp(os.environ[variable], port)) is None:
            pass
    send(os.environ['ROUTING_IPS'], 6400, f'join:MEMORY:{IP}:{IP}:0'.encode())
    serve({6200: handle, 7100: print})


def cache():
    kvs = Kvs(os.environ['ROUTE_ADDR'], IP)
    requests = zmq.Context.instance().socket(zmq.REP)
    requests.bind(CACHE)
    with sockets.listen('*', 7150):
        while True:
            method, *arguments = pickle.loads(requests.recv())
            try:
                requests.send(getattr(kvs, method)(*arguments) or b'')
            except Unavailable:
                requests.send(b'')


{'r': router, 'memory': memory, 'cache': cache, 'mn': lambda: serve({6600: print, 6750: print})}[sys.argv[1]]()
