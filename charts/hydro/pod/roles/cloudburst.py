"""Starts Cloudburst's programs."""
import logging
import os

from base import net
from base.process import Program, repository, setting

START_SCRIPT = '/start-cloudburst.sh'


def start() -> Program:
    """Starts the scheduler, executor or benchmark that ROLE names."""
    return Program(START_SCRIPT, repository('cloudburst'))


def bypass_load_balancer(name: str, hosts_file: str = '/etc/hosts') -> None:
    """Makes the routing address that clients are given mean the routers' cluster address, in this pod only.

    A load balancer drops idle connections, Hydro sends no keepalives, and one lost lookup hangs its client.
    """
    service = setting('ROUTING_SERVICE')
    if name == service or name.replace('.', '').isdigit():
        return
    net.wait_for(f'the name {service}', lambda: net.addresses(service))
    lines = [f'{address} {name}\n' for address in net.addresses(service)]
    try:
        with open(hosts_file, 'a') as hosts:
            hosts.writelines([os.linesep, *lines])
    except OSError as error:
        logging.warning('lookups go through %s, as %s cannot be written: %s', name, hosts_file, error)
