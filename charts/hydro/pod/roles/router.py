"""The command of a routing container: it is healthy once its ring is full, as an empty ring loses writes."""
import os
import time

from base import anna
from base.process import begin, in_background, setting
from roles.health import HealthPort
from roles.ring import Ring, Tier


def keep_ring() -> None:
    tiers = [
        Tier(name, setting(f'{name}_PODS'), int(setting(f'{name}_REPLICATION')))
        for name in ('MEMORY', 'DISK') if f'{name}_PODS' in os.environ
    ]
    ring = Ring(setting('POD_IP'), tiers)
    health = HealthPort()
    while True:
        health.report(ring.mend())
        time.sleep(1)


def main() -> None:
    begin()
    program = anna.start_server()
    in_background(keep_ring)
    program.supervise()


if __name__ == '__main__':
    main()
