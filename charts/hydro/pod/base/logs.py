"""Copies Hydro's log files to standard output, and gives their disk space back."""
import ctypes
import os
from pathlib import Path
from typing import BinaryIO, Dict

PATTERNS = ('log*.txt', '*_log*.txt')
FREE_EVERY_BYTES = 1 << 20
PUNCH_HOLE_AND_KEEP_SIZE = 0x03


class Follower:
    """Follows the log files in a folder, including those that appear later."""

    def __init__(self, folder: Path, output: BinaryIO) -> None:
        self._folder = folder
        self._output = output
        self._copied: Dict[Path, int] = {}

    def copy(self) -> None:
        """Copies the whole lines written since the last call, each after its file's name."""
        for path in sorted({path for pattern in PATTERNS for path in self._folder.glob(pattern)}):
            try:
                self._copy_file(path)
            except OSError:
                # Users' functions run in this folder and may add and remove anything in it.
                self._copied.pop(path, None)
        self._output.flush()

    def _copy_file(self, path: Path) -> None:
        with open(str(path), 'r+b') as file:
            start = self._copied.get(path, 0)
            if os.fstat(file.fileno()).st_size < start:
                start = 0
            file.seek(start)
            end = start
            for line in file:
                if not line.endswith(b'\n'):
                    break
                self._output.write(os.fsencode(path.stem) + b': ' + line)
                end += len(line)
            self._copied[path] = end
            if end // FREE_EVERY_BYTES > start // FREE_EVERY_BYTES:
                _free(file.fileno(), end)


def _free(descriptor: int, length: int) -> None:
    # Hydro never rotates its logs and keeps them open. A hole, unlike truncation, loses no line being written.
    ctypes.CDLL(None).fallocate(descriptor, PUNCH_HOLE_AND_KEEP_SIZE, ctypes.c_int64(0), ctypes.c_int64(length))
