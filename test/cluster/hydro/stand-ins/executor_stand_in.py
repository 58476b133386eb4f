"""Stands in for an executor. As there, it starts with no pin, needs its cache, and pins only while it is clean."""
import os
import pickle
import time

from roles import sockets, wire
from serving import CACHE, IP, send, serve

THREAD = int(os.environ['THREAD_ID'])
loaded = {}
state = {'pinned': '', 'running': True}


def cache(*request):
    return sockets.request(CACHE, pickle.dumps(request), seconds=5)


def report():
    status = wire.encode((1, IP), (2, THREAD), (3, state['pinned']), (5, state['running']))
    send(os.environ['SCHED_IPS'], 5007, status)


def load(name):
    body = name not in loaded and cache('get', f'funcs/{name}')
    if body:
        loaded[name] = pickle.loads(body)
    return name in loaded


def pin(data):
    request = wire.Message(data)
    accepted = (not loaded or request.text(1) in loaded) and load(request.text(1))
    if accepted:
        state['pinned'] = request.text(1)
    send(request.text(2), 5010, wire.encode((1, accepted)))
    report()


def run(data, one_off):
    call = wire.Message(data)
    function_cache = loaded
    found = load(call.text(1)) if one_off else call.text(1) == state['pinned']
    result = function_cache[call.text(1)](None, pickle.loads(call.blob(3))) if found else ('ERROR', b'')
    cache('put', call.text(4), pickle.dumps(result))
    report()


def unpin(name):
    if name.decode() in loaded:
        os._exit(0)


def depart(_):
    state.update(pinned='', running=False)
    report()


def tick():
    report()
    if not state['running']:
        send(os.environ['MGMT_IP'], 7005, IP.encode())
        time.sleep(0.2)
        os._exit(1)


handlers = {4000: pin, 4010: unpin, 4020: lambda data: run(data, True), 4030: lambda data: run(data, False),
            4050: depart}
serve({port + THREAD: handler for port, handler in handlers.items()}, tick=tick)
