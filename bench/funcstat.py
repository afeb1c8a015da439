"""What funcstat adds to a call, beside uftrace, and what it does to real programs."""

import csv
import tempfile
import time
from pathlib import Path
from statistics import median

from .getppid_loop import Run
from .results import interleave, print_table, ratio
from .tracers import CHECKOUT, CPCTRACE, Failure, run

ROUNDS = 5
CALLS = 3_000_000
WORKLOADS = CHECKOUT / "bench/workloads"


def build(folder: Path, compiler: str, name: str) -> str:
    program = str(folder / Path(name).stem)
    run([compiler, "-O2", "-pthread", "-o", program, str(CHECKOUT / "tests/workloads" / name)])
    return program


def funcstat(folder: Path, command: list[str], *options: str) -> list[str]:
    return [CPCTRACE.program, "funcstat", "-e", "time", "--format=csv", "-o", str(folder / "table"),
            *options, "--", *command]


def last_table(folder: Path) -> list[dict[str, str]]:
    return list(csv.DictReader((folder / "table").read_text().splitlines()))


def cost_row(folder: Path, program: str, threads: int) -> list[str]:
    target = [program, str(threads), str(CALLS)]
    data = str(folder / "uftrace.data")
    commands = [target, funcstat(folder, target),
                ["uftrace", "record", "-d", data, "--no-libcall", "-P", "tiny", *target]]
    base, ours, theirs = (median(samples) / CALLS for samples in interleave(
        lambda command: Run(run(command)).number("loop_ns"), commands, ROUNDS))
    calls = str(threads * CALLS)
    if (calls not in run(["uftrace", "report", "-d", data]).split()
            or calls not in (row["calls"] for row in last_table(folder))):
        raise Failure(f"funcstat or uftrace did not count {calls} calls")
    return [f"{threads} thread{'s' * (threads > 1)}", f"{base:.1f}", f"{ours - base:+.1f}",
            f"{theirs - base:+.1f}", ratio(theirs - base, ours - base)]


def timed(command: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    output = run(command)
    return time.perf_counter() - start, output


def program_row(folder: Path, name: str, command: list[str], *options: str) -> list[str]:
    samples = interleave(timed, [command, funcstat(folder, command, "--no-probes", *options),
                                 funcstat(folder, command, *options)], ROUNDS)
    if len({output for runs in samples for _, output in runs}) != 1:
        raise Failure(f"{name} gave other results under funcstat")
    alone, patched, probed = (median(seconds for seconds, _ in runs) for runs in samples)
    rows = last_table(folder)
    share = sum(row["method"] == "patch" for row in rows) / len(rows)
    return [name, str(len(rows)), f"{share:.1%}", str(sum(int(row["calls"] or 0) for row in rows)),
            f"{alone:.2f}", ratio(patched, alone), ratio(probed, alone)]


def report() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        loop = build(folder, "gcc", "call_loop.c")
        print_table(f"CPU time per call of a tiny function, ns (median of {ROUNDS})",
                    [["", "alone", "funcstat", "uftrace", "ratio"],
                     *(cost_row(folder, loop, threads) for threads in (1, 2))])
        print_table(f"All functions measured, start to exit; same output (median of {ROUNDS})", [
            ["", "functions", "patched", "calls", "alone, s", "--no-probes", "with probes"],
            program_row(folder, "libsqlite3",
                        ["sqlite3", ":memory:", f".read {WORKLOADS / 'queries.sql'}"],
                        "-m", "libsqlite3"),
            program_row(folder, "CPython",
                        ["/usr/bin/python3", "-B", str(WORKLOADS / "standard_library.py")]),
            program_row(folder, "C++ threads that throw",
                        [build(folder, "g++", "throwing_threads.cc"), "10000"])])
