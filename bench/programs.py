"""The programs that the benchmarks trace: a few built here, and some that Debian ships."""

import atexit
import dataclasses
import functools
import os
import shutil
import tempfile
from pathlib import Path

from .tracers import CHECKOUT, run

WORKLOADS = CHECKOUT / "bench/workloads"
PYTHON = "/usr/bin/python3"


@functools.cache
def scratch() -> Path:
    """A folder that lasts as long as the run."""
    folder = tempfile.mkdtemp(prefix="cpctrace-bench-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@functools.cache
def build(source: str, *flags: str) -> str:
    """`source` is a path in the checkout."""
    program = str(scratch() / Path(source).stem)
    run(["g++" if source.endswith(".cc") else "gcc", "-O2", "-pthread", "-o", program,
         str(CHECKOUT / source), *flags])
    return program


def pinned(command: list[str]) -> list[str]:
    """On one CPU always: a probe has been seen to cost twice as much on one as on another."""
    with_cpu = ["/usr/bin/taskset", "-c", str(max(os.sched_getaffinity(0)))]
    return [*with_cpu, *command]


@functools.cache
def library_of(program: str, name: str) -> str:
    return next(word for word in run(["ldd", program]).split() if f"/{name}." in word)


@dataclasses.dataclass(frozen=True)
class Program:
    """Its arguments have no spaces, which bpftrace's -c cannot take."""

    name: str
    small: list[str]
    large: list[str]

    def sizes(self) -> dict[str, list[str]]:
        return {f"{self.name}, small": self.small, f"{self.name}, large": self.large}


def sqlite(script: str) -> list[str]:
    return ["/usr/bin/sqlite3", "-batch", "-init", str(WORKLOADS / script), ":memory:", ".quit"]


def compile_only(source: str) -> list[str]:
    return ["/usr/bin/g++", "-O2", "-c", str(WORKLOADS / source), "-o", os.devnull]


SQLITE = Program("sqlite3", sqlite("one_query.sql"), sqlite("queries.sql"))
CPYTHON = Program("CPython", [PYTHON, "-c", "pass"],
                  [PYTHON, "-B", str(WORKLOADS / "standard_library.py")])
GXX = Program("g++", compile_only("empty.cc"), compile_only("search.cc"))
