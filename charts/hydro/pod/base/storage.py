"""The command of a memory or ebs container."""
import os
from pathlib import Path

from base import anna, net
from base.process import begin, setting

MAX_THREADS = 4


def main() -> None:
    begin()
    if 'EBS_ROOT' in os.environ:
        for thread in range(MAX_THREADS):
            Path(setting('EBS_ROOT'), f'ebs_{thread}').mkdir(exist_ok=True)
    # The server asks management about its own address, and management crashes if the API knows no such pod yet.
    net.wait_for('Kubernetes to list this pod', lambda: setting('POD_IP') in net.addresses(setting('TIER_PODS')))
    anna.start_server().supervise()


if __name__ == '__main__':
    main()
