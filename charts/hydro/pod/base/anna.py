"""Starts Anna's programs, which wait for ever unless their config file exists."""
import shutil
from pathlib import Path

from base.process import Program, repository, setting


def write_config(home: Path) -> None:
    """Writes a fresh, writable anna-config.yml. The start script appends to it, so it cannot be the mounted file."""
    target = home / 'conf' / 'anna-config.yml'
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(setting('ANNA_CONFIG'), str(target))


def start_server() -> Program:
    """Starts the router, monitor or storage server that SERVER_TYPE names."""
    home = repository('anna')
    write_config(home)
    return Program('/start-anna.sh', home, setting('SERVER_TYPE'))
