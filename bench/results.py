"""Repeats measurements and prints them."""

import dataclasses
import resource
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import TypeVar

from .tracers import run

Sample = TypeVar("Sample")
NEAR_TIE = 0.95


@dataclasses.dataclass(frozen=True)
class Timed:
    """A command from start to exit. Its CPU time includes that of the children it waited for."""

    seconds: float
    cpu_seconds: float
    output: str


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command: list[str]) -> Timed:
    cpu, start = children_cpu_seconds(), time.perf_counter()
    output = run(command)
    return Timed(time.perf_counter() - start, children_cpu_seconds() - cpu, output)


def interleave(measure: Callable[[list[str]], Sample], commands: Sequence[list[str]],
               rounds: int) -> list[list[Sample]]:
    """Each command's samples. They take turns, so that a change in load meets all alike."""
    turns = [[measure(command) for command in commands] for _ in range(rounds)]
    return [list(samples) for samples in zip(*turns)]


def median_seconds(commands: Sequence[list[str]], rounds: int) -> list[float]:
    return [median(sample.seconds for sample in samples)
            for samples in interleave(timed, commands, rounds)]


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.1f}×" if min(theirs, ours) > 0 else "-"


def share(ours: float, theirs: float) -> str:
    """Our cost as a share of a peer's. A loss or a near tie is in bold."""
    if min(theirs, ours) <= 0:
        return "-"
    text = f"{ours / theirs:.{2 if ours / theirs >= 0.01 else 3}f}"
    return f"**{text}**" if ours / theirs > NEAR_TIE else text


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """In Markdown, as docs/performance.md has it."""
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    is_text = [not any(cell.lstrip("*+-")[:1].isdigit() for cell in column[1:])
               for column in zip(*rows)]
    is_text[0] = True
    rule = ["-" * (width - 1) + ("-" if text else ":") for width, text in zip(widths, is_text)]
    print(f"\n{title}:\n")
    for row in (rows[0], rule, *rows[1:]):
        cells = [cell.ljust(width) if text else cell.rjust(width)
                 for cell, width, text in zip(row, widths, is_text)]
        print("|", " | ".join(cells), "|", flush=True)
