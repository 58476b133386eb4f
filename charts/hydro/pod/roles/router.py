"""The command of a routing container: it is healthy once its ring is full, as an empty ring loses writes."""
import os

from base import anna
from base.process import begin, in_background, setting
from roles import health
from roles.ring import Ring, Tier

PATIENCE_SECONDS = 15


def keep_ring() -> None:
    tiers = [
        Tier(name, setting(f'{name}_PODS'), int(setting(f'{name}_REPLICATION')))
        for name in ('MEMORY', 'DISK') if f'{name}_PODS' in os.environ
    ]
    health.follow(Ring(setting('POD_IP'), tiers).mend, PATIENCE_SECONDS, pause_seconds=1)


def main() -> None:
    begin()
    program = anna.start_server()
    in_background(keep_ring)
    program.supervise()


if __name__ == '__main__':
    main()
