"""cpustat and cputrack beside perf stat: start-up, CPU use at a 10 ms interval, and totals."""

import os
import re
import shlex
import subprocess
import tempfile
from statistics import median

from .results import interleave, print_table, share, timed
from .startup import milliseconds
from .tracers import CPCTRACE, run

EVENTS = ("page-faults", "context-switches", "cpu-migrations", "task-clock")
SECONDS = 1
HEADER = ["Command", "cpctrace", "perf stat", "Of perf"]


def ours(command: str, *arguments: str) -> list[str]:
    return [CPCTRACE.program, command, "-o", os.devnull, "-c", ",".join(EVENTS) + ",sys",
            *arguments]


def theirs(*arguments: str) -> list[str]:
    return ["perf", "stat", "-o", os.devnull, "-e", ",".join(EVENTS), *arguments]


def cpu_milliseconds(command: list[str]) -> float:
    """With that of the child, which only sleeps."""
    return timed(command).cpu_seconds * 1000


def perf_faults(*arguments: str) -> tuple[int, str]:
    """Its count, and the output of the command that it ran."""
    with tempfile.NamedTemporaryFile("r") as file:
        output = run(["perf", "stat", "-x,", "-o", file.name, "-e", "page-faults:u", *arguments])
        return int(re.findall(r"^(\d+),", file.read(), re.M)[0]), output


def compare_totals() -> None:
    workload = ["/usr/bin/python3", "-c", "for _ in range(5): b'x' * int(2e8)"]
    # Both see the whole machine, so they run at once. perf also counts cpustat's start.
    nested = (f"{CPCTRACE.program} cpustat -c page-faults 1000 & sleep 0.02; "
              f"{shlex.join(workload)}; kill $!; wait")
    cases = {"cputrack": (perf_faults(*workload)[0],
                          run([CPCTRACE.program, "cputrack", "-c", "page-faults", *workload])),
             "cpustat": perf_faults("-a", "sh", "-c", nested)}
    rows = [[*HEADER[:3], "Difference"]]
    for name, (reference, output) in cases.items():
        total = output.split()[-1]
        rows.append([name, f"{int(total):,}", f"{reference:,}",
                     f"{int(total) / reference - 1:+.2%}"])
    print_table("Page faults counted", rows)


def compare_costs(busy_pid: str) -> None:
    starts = {"cputrack true": [ours("cputrack", "/bin/true"), theirs("/bin/true")],
              "cpustat, one 1 ms interval": [ours("cpustat", "0.001", "1"),
                                             theirs("-aA", "-I1", "--interval-count=1")]}
    sleep, count = ("sleep", str(SECONDS)), str(SECONDS * 100)
    limit = f"--interval-count={count}"
    intervals = {
        "cpustat": [ours("cpustat", "0.01", count), theirs("-aA", "-I10", limit)],
        "cputrack -p, busy target": [ours("cputrack", "-T0.01", "-N", count, "-p", busy_pid),
                                     theirs("--per-thread", "-I10", limit, "-p", busy_pid)],
        "cputrack sleep": [ours("cputrack", "-T0.01", *sleep), theirs("-I10", *sleep)]}
    for title, measure, cases, rounds in (
            ("Start to exit, ms", milliseconds, starts, 15),
            (f"CPU ms in {SECONDS} s, at an interval of 10 ms", cpu_milliseconds, intervals, 3)):
        rows = [HEADER]
        for name, commands in cases.items():
            first, second = (median(column) for column in interleave(measure, commands, rounds))
            rows.append([name, f"{first:.1f}", f"{second:.1f}", share(first, second)])
        print_table(f"{title} (median of {rounds})", rows)


def report() -> None:
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            compare_costs(str(busy.pid))
        finally:
            busy.kill()
    compare_totals()
