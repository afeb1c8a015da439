"""What funcstat adds to a call, and what it does to real programs, beside uftrace."""

import csv
from statistics import median

from .loops import runs
from .programs import CPYTHON, GXX, SQLITE, build, scratch
from .results import interleave, print_table, ratio, share, timed
from .tracers import CPCTRACE, Failure, run

ROUNDS = 3
CALLS = 3_000_000


def funcstat(command: list[str], *options: str) -> list[str]:
    return [CPCTRACE.program, "funcstat", "-e", "time", "--format=csv", "-o",
            str(scratch() / "table"), *options, "--", *command]


def uftrace(command: list[str], pattern: str) -> list[str]:
    return ["uftrace", "record", "-d", str(scratch() / "uftrace.data"), "--no-libcall",
            "-P", pattern, *command]


def last_table() -> list[dict[str, str]]:
    return list(csv.DictReader((scratch() / "table").read_text().splitlines()))


def cost_row(threads: int) -> list[str]:
    target = [build("tests/workloads/call_loop.c"), str(threads), str(CALLS)]
    base, ours, theirs = (median(sample.number("loop_ns") for sample in samples) / CALLS
                          for samples in runs([target, funcstat(target), uftrace(target, "tiny")],
                                              ROUNDS))
    calls = str(threads * CALLS)
    if (calls not in run(["uftrace", "report", "-d", str(scratch() / "uftrace.data")]).split()
            or calls not in (row["calls"] for row in last_table())):
        raise Failure(f"funcstat or uftrace did not count {calls} calls")
    return [str(threads), f"{base:.1f}", f"{ours - base:.1f}", f"{theirs - base:.1f}",
            share(ours - base, theirs - base)]


def program_row(name: str, command: list[str], *options: str, pattern: str = "") -> list[str]:
    """uftrace keeps a record of each call, so it gets a pattern only where those are few."""
    commands = [command, funcstat(command, "--no-probes", *options), funcstat(command, *options)]
    samples = interleave(timed, commands + [uftrace(command, pattern)] * bool(pattern), ROUNDS)
    if len({sample.output for each in samples[:3] for sample in each}) != 1:
        raise Failure(f"{name} gave other results under funcstat")
    alone, patched, probed, *peer = (median(sample.seconds for sample in each) for each in samples)
    rows = last_table()
    patches = sum(row["method"] == "patch" for row in rows)
    return [name, f"{len(rows):,}", f"{patches / len(rows):.1%}",
            f"{sum(int(row['calls'] or 0) for row in rows):,}",
            *(f"{seconds:.3f}" for seconds in (alone, patched, probed)), ratio(probed, alone),
            *((f"{peer[0]:.3f}", share(patched, peer[0])) if peer else ("-", "-"))]


def report() -> None:
    print_table(f"CPU time that funcstat -e time adds to a call, ns (median of {ROUNDS})",
                [["Threads", "Alone", "funcstat", "uftrace", "Of uftrace"],
                 *(cost_row(threads) for threads in (1, 2))])
    compiler = [run([GXX.small[0], "-print-prog-name=cc1plus"]).strip(), "-quiet", "-o", "-",
                GXX.small[3]]
    print_table(f"All functions measured, start to exit, s (median of {ROUNDS})", [
        ["Program", "Functions", "Patched", "Calls", "Alone", "--no-probes", "By default",
         "Slowdown", "uftrace", "Of uftrace"],
        program_row("libsqlite3, small", SQLITE.small, "-m", "libsqlite3", pattern=".@libsqlite3"),
        program_row("libsqlite3, large", SQLITE.large, "-m", "libsqlite3"),
        program_row("CPython, small", CPYTHON.small, pattern="."),
        program_row("CPython, large", CPYTHON.large),
        program_row("g++'s cc1plus, small", compiler),
        program_row("C++ threads that throw",
                    [build("tests/workloads/throwing_threads.cc"), "10000"])])
