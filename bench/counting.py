"""cpustat and cputrack beside perf stat: start-up, CPU use at a 10 ms interval, and totals."""

import os
import re
import subprocess
import tempfile
from statistics import median

from .results import interleave, print_table, ratio
from .startup import milliseconds
from .tracers import CPCTRACE, Failure, run

EVENTS = ("page-faults", "context-switches", "cpu-migrations", "task-clock")
SECONDS = 2
HEADER = ["", "cpctrace", "perf stat", "ratio"]


def ours(command: str, *arguments: str) -> list[str]:
    return [CPCTRACE.program, command, "-o", os.devnull, "-c", ",".join(EVENTS) + ",sys",
            *arguments]


def theirs(*arguments: str) -> list[str]:
    return ["perf", "stat", "-o", os.devnull, "-e", ",".join(EVENTS), *arguments]


def cpu_milliseconds(command: list[str]) -> float:
    """User and system time, with that of the child, which only sleeps."""
    with subprocess.Popen(command) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    if status:
        raise Failure(f"{command[0]} failed")
    return (usage.ru_utime + usage.ru_stime) * 1000


def compare_totals() -> None:
    workload = ["/usr/bin/python3", "-c", "b'x' * 200_000_000"]
    with tempfile.NamedTemporaryFile("r") as file:
        run(["perf", "stat", "-x,", "-o", file.name, "-e", "page-faults:u", *workload])
        reference = int(re.findall(r"^(\d+),", file.read(), re.M)[0])
    counted = int(run([CPCTRACE.program, "cputrack", "-c", "page-faults", *workload]).split()[-1])
    print_table("Totals", [[*HEADER[:3], "difference"],
                           ["page faults", str(counted), str(reference),
                            f"{counted / reference - 1:+.2%}"]])


def report() -> None:
    starts = {"cputrack true": [ours("cputrack", "/bin/true"), theirs("/bin/true")],
              "cpustat, one 1 ms interval": [ours("cpustat", "0.001", "1"),
                                             theirs("-aA", "-I1", "--interval-count=1")]}
    sleep, count = ("sleep", str(SECONDS)), str(SECONDS * 100)
    intervals = {"cputrack": [ours("cputrack", "-T", "0.01", *sleep), theirs("-I10", *sleep)],
                 "cpustat": [ours("cpustat", "0.01", count),
                             theirs("-aA", "-I10", f"--interval-count={count}")]}
    for title, measure, cases, rounds in (
            ("Counting: start to exit, ms", milliseconds, starts, 15),
            (f"Counting: CPU ms in {SECONDS} s of 10 ms intervals", cpu_milliseconds, intervals, 3)):
        rows = [HEADER]
        for name, commands in cases.items():
            first, second = map(median, interleave(measure, commands, rounds))
            rows.append([name, f"{first:.1f}", f"{second:.1f}", ratio(second, first)])
        print_table(f"{title} (median of {rounds})", rows)
    compare_totals()
