"""The target of the benchmarks: a program that calls getppid for a set CPU time."""

import dataclasses
import os
import re
import tempfile
from pathlib import Path
from statistics import median

from .results import interleave
from .tracers import CHECKOUT, Case, Failure, run


@dataclasses.dataclass(frozen=True)
class Run:
    """What the target and its tracer printed."""

    output: str

    def number(self, name: str) -> int:
        """The value of NAME=VALUE, or of bpftrace's @NAME: VALUE."""
        if not (found := re.search(rf"\b{name}(?:=|: )(\d+)", self.output)):
            raise Failure(f"no {name} in this output:\n{self.output}")
        return int(found[1])


def runs(case: Case, milliseconds: int, rounds: int) -> list[list[Run]]:
    """The runs with no tracer, under cpctrace, and under bpftrace."""
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder, "getppid_loop"))
        run(["gcc", "-O2", "-fno-omit-frame-pointer", "-o", program,
             str(CHECKOUT / "tests/workloads/getppid_loop.c")])
        # Always the same CPU: one probe has been seen to cost twice as much on one as on another.
        cpu = max(os.sched_getaffinity(0))
        target = ["/usr/bin/taskset", "-c", str(cpu), program, "ms", str(milliseconds)]
        return interleave(lambda command: Run(run(command)), [target, *case.commands(target)],
                          rounds)


def ns_per_call(samples: list[Run]) -> float:
    return median(sample.number("loop_ns") / sample.number("calls") for sample in samples)
