"""The target of the costs per firing: a program that does one thing for a set CPU time."""

from statistics import median

from .programs import build, pinned
from .results import interleave
from .tracers import Run, run


def loop_program() -> str:
    """With frame pointers, without which bpftrace takes no stacks."""
    return build("bench/workloads/firings.c", "-fno-omit-frame-pointer",
                 "-mno-omit-leaf-frame-pointer")


def loop(kind: str, milliseconds: int) -> list[str]:
    return pinned([loop_program(), kind, str(milliseconds)])


def runs(commands: list[list[str]], rounds: int) -> list[list[Run]]:
    return interleave(lambda command: Run(run(command)), commands, rounds)


def ns_per_call(samples: list[Run]) -> float:
    return median(sample.number("loop_ns") / sample.number("calls") for sample in samples)
