"""Runs an image's own start script as the container's only job."""
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Callable, Dict, NoReturn, Optional

from base import logs

STAND_INS = ('curl', 'git', 'ifconfig', 'make', 'python3.6')


def setting(name: str) -> str:
    """An environment variable that the chart sets."""
    value = os.environ.get(name, '')
    if not value:
        sys.exit(f'the environment variable {name} is empty; the Hydro chart sets it, so do not override it')
    return value


def repository(name: str) -> Path:
    """Where the image keeps one of Hydro's repositories."""
    return Path(os.environ.setdefault('HYDRO_HOME', '/hydro'), name)


def begin() -> None:
    """Starts logging, and lets SIGTERM end the process, which process 1 would otherwise ignore."""
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format='%(asctime)s rollsafe: %(message)s')
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def in_background(job: Callable[[], None]) -> None:
    """Runs a job beside the program. If it fails the container ends, so that Kubernetes shows and restarts it."""
    def guarded() -> None:
        try:
            job()
        except Exception:
            logging.exception('a background job failed')
            os._exit(1)

    threading.Thread(target=guarded, daemon=True).start()


def script_environment() -> Dict[str, str]:
    """The environment of a start script, with the stand-in commands first on its PATH."""
    folder = Path(tempfile.mkdtemp(prefix='rollsafe-'))
    for name in STAND_INS:
        shutil.copyfile(str(Path(__file__).with_name('stand-in.sh')), str(folder / name))
        (folder / name).chmod(0o755)
    path = os.environ.get('PATH', os.defpath)
    return dict(os.environ, PATH=f'{folder}:{path}', IMAGE_PATH=path)


def start_script(default: str) -> str:
    """The path of the image's start script."""
    script = os.environ.get('START_SCRIPT', default)
    if not os.path.isfile(script):
        sys.exit(f'this image has no {script}; give the tier a Hydro image of its kind, or set START_SCRIPT')
    return script


class Program:
    """A start script, running from the moment it is made."""

    def __init__(self, script: str, home: Path, *arguments: str) -> None:
        command = ['bash', start_script(script), *arguments]
        self._child = subprocess.Popen(command, cwd='/', env=script_environment(), start_new_session=True)
        self._logs = logs.Follower(home, sys.stdout.buffer)

    def wait(self, seconds: float) -> bool:
        """Passes on its logs for so long, or until it ends. Says whether it has ended."""
        deadline = time.monotonic() + seconds
        while True:
            ended = self._child.poll() is not None
            self._logs.copy()
            if ended or time.monotonic() >= deadline:
                return ended
            time.sleep(0.25)

    def supervise(self, before_stop: Optional[Callable[['Program'], None]] = None) -> NoReturn:
        """Exits when the program does, or on SIGTERM once `before_stop` has returned."""
        stopping = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: stopping.set())
        while not stopping.is_set():
            if self.wait(0.25):
                logging.error('the start script ended with status %d', self._child.returncode)
                # A server that ends by itself has failed, whatever it says.
                sys.exit(max(self._child.returncode, 1))
        if before_stop:
            before_stop(self)
        if not self.wait(0):
            os.killpg(self._child.pid, signal.SIGKILL)
        sys.exit(0)
