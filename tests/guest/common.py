"""What the host and the guest have in common: paths, results and failures."""

import contextlib
import dataclasses
import fcntl
import hashlib
import re
import shlex
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / "build"


class LabError(Exception):
    """The harness failed, not the program under test."""


class Unavailable(LabError):
    """This host cannot provide the guest."""


class Timeout(LabError):
    def __init__(self, command, seconds, output):
        super().__init__(f"not finished after {seconds} s: {command}\n{output}")


@dataclasses.dataclass
class Result:
    """A finished command. Death by a signal is status 128 + its number, as in the shell."""

    status: int
    stdout: str
    stderr: str

    def check(self):
        """This result, provided that the command succeeded."""
        assert self.status == 0, f"status {self.status}\n{self.stdout}{self.stderr}"
        return self

    def number(self, name):
        """The value of the one word NAME=NUMBER on standard output."""
        values = re.findall(rf"(?<!\S){re.escape(name)}=(-?\d+)", self.stdout)
        assert len(values) == 1, f"{len(values)} values of {name}\n{self.stdout}{self.stderr}"
        return int(values[0])


def check_output(*argv, **options):
    """Runs one of the harness's own tools, which stays quiet unless it fails."""
    argv = [str(word) for word in argv]
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise LabError(f"failed: {shlex.join(argv)}\n{done.stdout}{done.stderr}")
    return done.stdout


def digest(words):
    return hashlib.sha256("\0".join(words).encode()).hexdigest()[:12]


def read_output(path):
    return path.read_bytes().decode(errors="backslashreplace") if path.exists() else ""


@contextlib.contextmanager
def locked(folder):
    """Creates the folder and keeps other processes out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
