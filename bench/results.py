"""Repeats measurements and prints them."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Sample = TypeVar("Sample")


def interleave(measure: Callable[[list[str]], Sample], commands: Sequence[list[str]],
               rounds: int) -> list[list[Sample]]:
    """Each command's samples. They take turns, so that a change in load meets all alike."""
    turns = [[measure(command) for command in commands] for _ in range(rounds)]
    return [list(samples) for samples in zip(*turns)]


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.1f}x" if min(theirs, ours) > 0 else "-"


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    print(f"\n{title}")
    for name, *cells in rows:
        print(f"  {name:{widths[0]}}", *map(str.rjust, cells, widths[1:]), sep="  ", flush=True)
