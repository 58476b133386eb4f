"""A user of Hydro, through the function image's own client. It prints its findings as JSON."""
import collections
import json
import os
import sys
import threading
import time

sys.path.append('/hydro/cloudburst')
from cloudburst.client.client import CloudburstConnection  # noqa: E402

STOP_FILE = '/tmp/stop-load'
MAX_SECONDS = 1200


def connect(tid):
    return CloudburstConnection(os.environ['FUNCTION_ADDR'], os.environ['POD_IP'], tid)


def register():
    client = connect(0)
    client.register(lambda _, x: x + 1, 'incr')
    client.register(lambda _, x: x * x, 'square')
    return client.register_dag('squares', ['square'], [])[0]


def start_call(client, kind, x):
    """Gives the key of the result, and the right result. A refusal is a RuntimeError."""
    if kind == 'dag':
        return client.call_dag('squares', {'square': [x]}).obj_id, x * x
    key = client.exec_func('incr', [x])
    if not key:
        raise RuntimeError('no executor')
    return key, x + 1


def has(client, key):
    return client.kvs_client.get(key)[key] is not None


def call(kind, patience):
    """One call with 3: its result, its refusal, or that it hung."""
    client = connect(0)
    try:
        key, _ = start_call(client, kind, 3)
    except RuntimeError as error:
        return f'refused: {error}'
    deadline = time.monotonic() + float(patience)
    while not has(client, key):
        if time.monotonic() > deadline:
            return 'hung'
        time.sleep(0.2)
    return client.get_object(key)


def check_results(pending, outcome, calling):
    client = connect(2)
    while calling.is_set() or pending:
        if not pending:
            time.sleep(0.05)
            continue
        kind, began, key, expected = entry = pending.popleft()
        if has(client, key):
            outcome['slowestSeconds'] = max(outcome['slowestSeconds'], round(time.monotonic() - began, 1))
            result = client.get_object(key)
            if result != expected:
                outcome['failed'].append(f"{time.strftime('%X')} {kind} gave {result!r}")
        elif time.monotonic() - began > 30:
            outcome['hung'].append(f"{time.strftime('%X')} {kind}, sent 30 s before")
        else:
            pending.append(entry)
            time.sleep(0.05)


def load():
    """Two one-off and two DAG calls a second on one connection, none retried, until the stop file appears."""
    outcome = {'one-off': 0, 'dag': 0, 'failed': [], 'hung': [], 'slowestSeconds': 0}
    client, pending, calling = connect(1), collections.deque(), threading.Event()
    calling.set()
    checker = threading.Thread(target=check_results, args=(pending, outcome, calling), daemon=True)
    checker.start()
    for x in range(MAX_SECONDS * 4):
        if os.path.exists(STOP_FILE):
            os.remove(STOP_FILE)
            break
        kind, began = ('one-off', 'dag')[x % 2], time.monotonic()
        outcome[kind] += 1
        try:
            pending.append((kind, began, *start_call(client, kind, x)))
        except RuntimeError as error:
            outcome['failed'].append(f"{time.strftime('%X')} {kind} was refused: {error}")
        time.sleep(max(0, began + 0.25 - time.monotonic()))
    calling.clear()
    checker.join(90)
    outcome['hung'] += ['the reader of results'] * checker.is_alive()
    return outcome


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)
os._exit(0)
