"""The two tracers, and cases that say the same thing to both."""

import dataclasses
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


class Failure(Exception):
    """A run went wrong, so its figures would mean nothing."""


@dataclasses.dataclass(frozen=True)
class Tracer:
    program: str
    script_option: str

    def command(self, script: str, target: Sequence[str] = ()) -> list[str]:
        command = [self.program, "-q", self.script_option, script]
        return [*command, "-c", " ".join(target)] if target else command


CPCTRACE = Tracer(str(CHECKOUT / "build/cpctrace"), "-n")
BPFTRACE = Tracer("bpftrace", "-e")


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    d: str
    bpftrace: str

    def commands(self, target: Sequence[str] = ()) -> list[list[str]]:
        """Ours, then theirs."""
        return [CPCTRACE.command(self.d, target), BPFTRACE.command(self.bpftrace, target)]


@dataclasses.dataclass(frozen=True)
class Run:
    """What a target and its tracer printed."""

    output: str

    def number(self, name: str) -> int:
        """The value of NAME=VALUE, or of bpftrace's @NAME: VALUE."""
        if not (found := re.search(rf"\b{name}(?:=|: )(\d+)", self.output)):
            raise Failure(f"no {name} in this output:\n{self.output}")
        return int(found[1])


def run(command: Sequence[str]) -> str:
    """The standard output of a command that must succeed."""
    try:
        # No timeout: with one, Python polls for the exit, which adds up to a millisecond.
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              errors="replace")
    except OSError as error:
        raise Failure(error) from None
    if done.returncode != 0:
        raise Failure(f"status {done.returncode}: {shlex.join(command)}\n"
                      f"{done.stdout}{done.stderr}")
    return done.stdout
