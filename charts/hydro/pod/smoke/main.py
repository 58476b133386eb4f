"""The smoke test: uses the cluster as a client does, and leaves no function on any executor."""
import logging
import os
import signal
import subprocess
import sys
from typing import Callable, NoReturn

from base.process import begin, repository, script_environment, setting, start_script
from roles import cloudburst, pins, ports, sockets
from smoke import checks

STEP_SECONDS = 90


def load_client() -> None:
    """Makes Cloudburst's client importable. Without a role, the start script only generates its modules."""
    home = repository('cloudburst')
    command = ['bash', start_script(cloudburst.START_SCRIPT)]
    subprocess.run(command, cwd='/', env=dict(script_environment(), ROLE=''), stdout=subprocess.DEVNULL)
    sys.path.append(str(home))


def step(name: str, check: Callable[[], None]) -> None:
    """Runs a check with a deadline, since Hydro's client has none."""
    def expire(*_: object) -> NoReturn:
        raise checks.Failed(f'no answer in {STEP_SECONDS} s')

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(STEP_SECONDS)
    try:
        check()
    except checks.Failed as failure:
        raise checks.Failed(f'{name}: {failure}') from None
    finally:
        signal.alarm(0)
    logging.info('passed: %s', name)


def main() -> int:
    begin()
    load_client()
    client = checks.Client(setting('FUNCTION_ADDR'), setting('POD_IP'))
    try:
        step('the client connects', client.connect)
        step('Anna stores a value', client.store_a_value)
        step('every executor reaches its cache', client.reach_every_cache)
        step('incr(1) gives 2', client.call_a_function)
        step('every DAG is pinned', lambda: checks.dags_are_pinned(setting('KEEPER_ADDR')))
        return 0
    except checks.Failed as failure:
        logging.error('failed: %s', failure)
        return 1
    finally:
        # The function drops itself from a stock executor. Any that still has it restarts now.
        for executor in pins.ready_executors():
            sockets.push(executor.address(ports.UNPIN), checks.FUNCTION.encode())


if __name__ == '__main__':
    status = main()
    sockets.flush()
    # Hydro's client would wait at exit for every message that it could not deliver.
    os._exit(status)
