"""Start to exit of a script for each provider, and of the commands that only answer a question."""

import os
import subprocess
import tempfile
from statistics import median

from .loops import loop_program
from .programs import PYTHON, library_of
from .results import interleave, median_seconds, print_table, share, timed
from .tracers import CPCTRACE, Case, run

ROUNDS = 5


def counting(name: str, d: str, bpftrace: str,
             keys: tuple[str, str] = ("execname", "comm")) -> Case:
    return Case(name, f"{d} {{ @[{keys[0]}] = count(); }}",
                f"{bpftrace} {{ @[{keys[1]}] = count(); }}")


CPC = counting("cpc", "cpc:::cpu_clock-all-1000000", "software:cpu-clock:1000000")
FBT = counting("fbt", "fbt::vfs_read:entry", "kprobe:vfs_read")


def cases(program: str) -> list[Case]:
    return [
        Case("BEGIN", 'BEGIN { printf("hello"); }', 'BEGIN { printf("hello"); }'),
        CPC,
        counting("profile", "profile-997", "profile:hz:997"),
        counting("profile, with ustack()", "profile-997", "profile:hz:997", ("ustack()", "ustack")),
        counting("profile, with stack()", "profile-997", "profile:hz:997", ("stack()", "kstack")),
        counting("tick", "tick-10ms", "interval:ms:10"),
        counting("syscall: one", "syscall::getppid:entry", "tracepoint:syscalls:sys_enter_getppid"),
        counting("syscall: all", "syscall:::entry", "tracepoint:raw_syscalls:sys_enter"),
        counting("pid: entry", "pid$target:a.out:main:entry", f"uprobe:{program}:main"),
        counting("pid: return", "pid$target:a.out:main:return", f"uretprobe:{program}:main"),
        counting("USDT", "firings$target:::marker", f"usdt:{program}:firings:marker"),
        counting("sdt", "sdt:::task_rename", "tracepoint:task:task_rename"),
        counting("proc", "proc:::exec-success", "tracepoint:sched:sched_process_exec"),
        counting("sched", "sched:::off-cpu", "tracepoint:sched:sched_switch"),
    ]


def milliseconds(command: list[str]) -> float:
    return timed(command).seconds * 1000


def peak_megabytes(command: list[str]) -> float:
    """Through time(1), because a child of Python would inherit Python's high-water mark."""
    with tempfile.NamedTemporaryFile("r") as kilobytes:
        run(["/usr/bin/time", "-f", "%M", "-o", kilobytes.name, *command])
        return int(kilobytes.read()) / 1024


def time_cells(commands: list[list[str]]) -> list[str]:
    ours, theirs = median_seconds(commands, ROUNDS)
    return [f"{ours * 1000:.1f}", f"{theirs * 1000:.1f}", share(ours, theirs)]


def has_fbt() -> bool:
    command = [CPCTRACE.program, "-en", FBT.d]
    return subprocess.run(command, capture_output=True).returncode == 0


def report() -> None:
    target = [loop_program(), "marker", "0"]
    rows = [["Script", "cpctrace", "bpftrace", "Of bpftrace"]]
    rows += [[case.name, *time_cells(case.commands(target))] for case in cases(target[0])]
    rows.append([FBT.name, *(time_cells(FBT.commands(target)) if has_fbt()
                             else ["refused by this kernel", "-", "-"])])
    ours, theirs = (median(each) for each in interleave(peak_megabytes, CPC.commands(target), 3))
    rows.append(["Peak resident MiB, cpc", f"{ours:.1f}", f"{theirs:.1f}", share(ours, theirs)])
    print_table(f"Start to exit with a target that does nothing, ms (median of {ROUNDS})", rows)


def report_questions() -> None:
    libc = library_of(PYTHON, "libc")
    python = ["-c", f"{PYTHON} -c pass"]
    questions = {
        "-l": (["-l"], ["bpftrace", "-l", "tracepoint:*"]),
        "-l, system calls": (["-l", "-P", "syscall"], ["perf", "list", "syscalls:*"]),
        "-l, libc's functions": (["-ln", "pid$target:libc::entry", *python],
                                 ["bpftrace", "-l", f"uprobe:{libc}:*"]),
        "-l, CPython's USDT": (["-ln", "python$target:::", *python],
                               ["bpftrace", "-l", f"usdt:{PYTHON}:*"]),
        "events": (["events"], ["perf", "list", "hw", "sw", "cache", "pmu"]),
        "doctor": (["doctor"], ["bpftrace", "--info"]),
        "trapstat, 1 ms": (["trapstat", "0.001", "1"],
                           ["perf", "stat", "-aA", "-o", os.devnull, "-I1", "--interval-count=1",
                            "-e", "page-faults:u,page-faults:k,major-faults"]),
    }
    rows = [["Command", "Peer", "cpctrace", "The peer", "Of the peer"]]
    for name, (ours, theirs) in questions.items():
        rows.append([name, " ".join(theirs[:2]), *time_cells([[CPCTRACE.program, *ours], theirs])])
    print_table(f"Start to exit of lists and checks, ms (median of {ROUNDS})", rows)
