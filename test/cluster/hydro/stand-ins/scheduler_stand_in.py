"""Stands in for the scheduler. As there, DAGs live in memory, and an executor's pins are what it last reported."""
import os
import pickle
import random
import uuid

from keeper.kvs import Kvs
from roles import sockets, wire
from serving import IP, send, serve

NO_SUCH_DAG, NO_RESOURCES = 4, 5
kvs = Kvs(os.environ['ROUTE_ADDR'], IP)
dags = {}
executors = {}


def holders(function):
    return [executor for executor, pinned in executors.items() if pinned == function]


def dispatch(candidates, port, function, argument):
    if not candidates:
        return NO_RESOURCES
    ip, thread = random.choice(candidates)
    key = uuid.uuid4().hex
    send(ip, port + thread, wire.encode((1, function), (3, pickle.dumps(argument)), (4, key)))
    return key


def call(function, argument):
    return dispatch(holders(''), 4020, function, argument)


def call_dag(name, argument):
    return dispatch(holders(dags[name]), 4030, dags[name], argument) if name in dags else NO_SUCH_DAG


def register_dag(name, function):
    kvs.put(name, wire.encode((1, name), (2, wire.encode((1, function)))))
    ip, thread = random.choice(holders(''))
    with sockets.listen('*', 5010) as replies:
        send(ip, 4000 + thread, wire.encode((1, function), (2, IP)))
        replies.recv()
    dags[name] = executors[ip, thread] = function


def on_client(data):
    method, *arguments = pickle.loads(data)
    return pickle.dumps(globals()[method](*arguments))


def on_executor(data):
    status = wire.Message(data)
    executors[status.text(1), status.number(2)] = status.text(3)
    if not status.number(5):
        del executors[status.text(1), status.number(2)]


def on_peer(data):
    status = wire.Message(data)
    dags.update({name: wire.Message(kvs.get(name)).messages(2)[0].text(1) for name in status.texts(1)})
    executors.update({(pin.text(2), pin.number(3)): pin.text(1) for pin in status.messages(2)})


def tell_peers():
    pins = [(2, wire.encode((1, name), (2, ip), (3, thread))) for (ip, thread), name in executors.items() if name]
    peers = sockets.request(sockets.tcp(os.environ['MGMT_IP'], 7004), seconds=0.5)
    for peer in set(wire.Message(peers or b'').texts(1)) - {IP}:
        send(peer, 5008, wire.encode(*((1, name) for name in dags), *pins))


replies = {5000: lambda _: os.environ['ROUTE_ADDR'].encode(), 5002: on_client}
serve({5007: on_executor, 5008: on_peer}, replies, tell_peers)
