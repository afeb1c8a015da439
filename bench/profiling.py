"""collect and report on real programs at 1 kHz, beside perf with DWARF stacks, and gprofng."""

import dataclasses
import re
import shutil
from collections.abc import Callable
from statistics import median

from .programs import CPYTHON, GXX, SQLITE, scratch
from .results import print_table, share, timed
from .tracers import CPCTRACE, run

ROUNDS = 3
# Debian's python3 jumps from main to this. Stripped programs have no name for main.
MAIN = re.compile(r"(^|[;\s])(main|Py_BytesMain|__libc_start_call_main|start_thread)[;\s]")
# The target times itself, since each profiler takes its own time to start and to finish.
TIMED = ("/bin/bash", "-c", 'TIMEFORMAT="took %3U %3S"; { time "$@"; } 2>&1', "bash")

Stacks = list[tuple[str, int]]  # with their weights


def our_stacks(data: str) -> Stacks:
    lines = run([CPCTRACE.program, "report", "--format=folded", data]).splitlines()
    return [(line, int(line.rsplit(" ", 1)[1])) for line in lines]


def perf_stacks(data: str) -> Stacks:
    text = run(["perf", "script", "-i", data, "--no-inline", "-F", "ip,sym"])
    return [(stack + "\n", 1) for stack in text.split("\n\n") if stack.strip()]


@dataclasses.dataclass(frozen=True)
class Profiler:
    name: str
    record: tuple[str, ...]  # the name of its data and the target follow
    report: tuple[str, ...]
    stacks: Callable[[str], Stacks] | None


PROFILERS = (
    Profiler("cpctrace", (CPCTRACE.program, "collect", "-p", "1", "-o"),
             (CPCTRACE.program, "report"), our_stacks),
    Profiler("perf", ("perf", "record", "-N", "-F", "1000", "--call-graph", "dwarf", "-o"),
             ("perf", "report", "--stdio", "--no-inline", "-g", "none", "-i"), perf_stacks),
    Profiler("gprofng", ("gprofng", "collect", "app", "-p", "1", "-o"),
             ("gprofng", "display", "text", "-functions"), None),
)


def own_cpu_seconds(output: str) -> float:
    return sum(map(float, output.split("took")[1].split()[:2]))


def measure(profiler: Profiler, target: list[str]) -> list[float]:
    """The target's CPU time, the whole recording's time, the report's, and megabytes."""
    folder = scratch() / profiler.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    data = str(folder / "run.er")
    recording = timed([*profiler.record, data, *TIMED, *target])
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return [own_cpu_seconds(recording.output), recording.seconds,
            timed([*profiler.report, data]).seconds, size / 1e6]


def reaching_main(profiler: Profiler) -> str:
    """In its last recording."""
    stacks = profiler.stacks(str(scratch() / profiler.name / "run.er")) if profiler.stacks else []
    whole = sum(weight for stack, weight in stacks if MAIN.search(stack))
    return f"{whole / sum(weight for _, weight in stacks):.1%}" if stacks else "-"


def rows_of(name: str, target: list[str]) -> list[list[str]]:
    alone, turns = [], []
    for _ in range(ROUNDS):
        alone.append(own_cpu_seconds(run([*TIMED, *target])))
        turns.append([measure(profiler, target) for profiler in PROFILERS])
    ours, *peers = figures = [[median(column) for column in zip(*samples)]
                              for samples in zip(*turns)]
    best = [share(own, min(others)) for own, *others in zip(ours, *peers)]
    return [[name, "none", f"{median(alone):.3f}", *"-" * 4],
            *(["", profiler.name, *(f"{figure:.3f}" for figure in own), reaching_main(profiler)]
              for profiler, own in zip(PROFILERS, figures)),
            ["", "of the best peer", *best, "-"]]


def report() -> None:
    rows = [["Target", "Tool", "Target's CPU s", "Start to exit, s", "Report, s", "MB",
             "Stacks that reach main"]]
    targets = {"CPython, small": CPYTHON.small, "CPython, large": CPYTHON.large,
               "sqlite3, large": SQLITE.large, "g++, large": GXX.large}
    for name, target in targets.items():
        rows += rows_of(name, target)
    print_table(f"Clock samples with stacks at 1 kHz (median of {ROUNDS})", rows)
