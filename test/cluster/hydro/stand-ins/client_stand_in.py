"""Stands in for the part of Cloudburst's client that the smoke test and the load use, for one-function DAGs."""
import pickle
import sys
from types import SimpleNamespace

import cloudpickle

sys.path.append('/stand-ins')
from keeper.kvs import Kvs  # noqa: E402
from roles import ports, sockets, wire  # noqa: E402

INDEX = 'funcs/index-allfuncs'


class CloudburstConnection:
    def __init__(self, scheduler, ip, tid=0):
        self._scheduler = scheduler
        ports.CLIENT_REPLY = 6470 + tid
        self._kvs = Kvs(self._request(5000, b'').decode(), ip)
        self.kvs_client = SimpleNamespace(get=lambda key: {key: self._kvs.get(key)})

    def put_object(self, key, value):
        self._kvs.put(key, cloudpickle.dumps(value))
        return True

    def get_object(self, key):
        while True:
            stored = self._kvs.get(key)
            if stored:
                return pickle.loads(stored)

    def register(self, function, name):
        self.put_object(f'funcs/{name}', function)
        index = self._kvs.lattice(INDEX)
        names = {f'funcs/{name}', *(index.texts(1) if index else [])}
        self._kvs._request(2, INDEX, wire.encode((4, wire.encode(*((1, each) for each in names)))))
        return lambda argument: self._future(self.exec_func(name, [argument]))

    def exec_func(self, name, arguments):
        key = self._ask('call', name, *arguments)
        return key if isinstance(key, str) else ''

    def register_dag(self, name, functions, _connections):
        self._ask('register_dag', name, *functions)
        return True, 0

    def call_dag(self, name, arguments):
        [[argument]] = arguments.values()
        key = self._ask('call_dag', name, argument)
        if isinstance(key, int):
            raise RuntimeError(str(key))
        return self._future(key)

    def _future(self, key):
        return SimpleNamespace(obj_id=key, get=lambda: self.get_object(key)) if key else None

    def _ask(self, *request):
        return pickle.loads(self._request(5002, pickle.dumps(request)))

    def _request(self, port, message):
        return sockets.request(sockets.tcp(self._scheduler, port), message, seconds=600)
