"""Start to exit, and peak memory, of a script with one counter probe."""

import tempfile
import time
from statistics import median

from .results import interleave, print_table, ratio
from .tracers import Case, run

D_PROBE = "cpc:::cpu_clock-all-1000000 { @[execname] = count(); }"
BPFTRACE_PROBE = "software:cpu-clock:1000000 { @[comm] = count(); }"
CASES = (
    (Case("-c /bin/true", D_PROBE, BPFTRACE_PROBE), ("/bin/true",)),
    (Case("exit in BEGIN", D_PROBE + " BEGIN { exit(0); }", BPFTRACE_PROBE + " BEGIN { exit(); }"),
     ()),
)


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    run(command)
    return (time.perf_counter() - start) * 1000


def peak_megabytes(command: list[str]) -> float:
    """Through time(1), because a child of Python would inherit Python's high-water mark."""
    with tempfile.NamedTemporaryFile("r") as kilobytes:
        run(["/usr/bin/time", "-f", "%M", "-o", kilobytes.name, *command])
        return int(kilobytes.read()) / 1024


def report() -> None:
    for title, measure, rounds in (("Start to exit, ms", milliseconds, 15),
                                   ("Peak resident memory, MiB", peak_megabytes, 3)):
        rows = [["", "cpctrace", "bpftrace", "ratio"]]
        for case, target in CASES:
            samples = interleave(measure, case.commands(target), rounds)
            ours, theirs = (median(column) for column in samples)
            rows.append([case.name, f"{ours:.1f}", f"{theirs:.1f}", ratio(theirs, ours)])
        print_table(f"{title} (median of {rounds})", rows)
