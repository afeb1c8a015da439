"""The CPU time that a probe adds to what it probes, and to the system calls that it does not."""

import platform

from .loops import loop, loop_program, ns_per_call, runs
from .programs import build, pinned, scratch
from .results import print_table, share
from .tracers import CHECKOUT, Case, Failure, Run, run

ROUNDS = 5
MILLISECONDS = 100
D_ENTRY = "syscall::getppid:entry /pid == $target/"
BPFTRACE_ENTRY = "tracepoint:syscalls:sys_enter_getppid /pid == cpid/"

# With the name of each one's hand-written programs.
JOBS = (
    (Case("Count by execname",
          D_ENTRY + " { @[execname] = count(); }",
          BPFTRACE_ENTRY + " { @[comm] = count(); }"), "count"),
    (Case("Keyed quantize",
          D_ENTRY + " { @[execname] = quantize(pid); }",
          BPFTRACE_ENTRY + " { @[comm] = hist(pid); }"), "quantize"),
    (Case("Entry and return, with self->",
          D_ENTRY + """ { self->start = timestamp; }
          syscall::getppid:return /self->start/
          { @ns = sum(timestamp - self->start); @pairs = count(); self->start = 0; }""",
          BPFTRACE_ENTRY + """ { @start[tid] = nsecs; }
          tracepoint:syscalls:sys_exit_getppid /@start[tid]/
          { @ns = sum(nsecs - @start[tid]); @pairs = count(); delete(@start[tid]); }"""), "pair"),
)
BYSTANDER = Case("A probe on another system call",
                 "syscall::getsid:entry { @ = count(); }",
                 "tracepoint:syscalls:sys_enter_getsid { @ = count(); }")


def handwritten(job: str, system_call: str, target: list[str]) -> list[str]:
    programs = scratch() / "jobs.bpf.o"
    if not programs.exists():
        multiarch = run(["gcc", "-print-multiarch"]).strip()
        run(["clang", "-target", "bpf", "-mcpu=v3", "-O2", "-g", f"-D__{platform.machine()}__",
             f"-I/usr/include/{multiarch}", "-c", str(CHECKOUT / "bench/handwritten/jobs.bpf.c"),
             "-o", str(programs)])
    return [build("bench/handwritten/run_job.c", "-lbpf"), str(programs), job, system_call, *target]


def check_every_call_fired(case: Case, sample: Run) -> None:
    """A script prints its firings as one count, or one for each stack. Starting may add a few."""
    calls = sample.number("calls")
    counts = [int(word) for word in sample.output.split() if word.isdigit()]
    if not any(0 <= count - calls <= max(calls // 100, 500) for count in (*counts, sum(counts))):
        raise Failure(f"{case.name}: firings and calls differ:\n{sample.output}")


def added_ns(case: Case, commands: list[list[str]], rounds: int) -> list[float]:
    """A call's time under the first command, and what each of the others adds to that."""
    untraced, *traced = runs(commands, rounds)
    for samples in traced if case is not BYSTANDER else ():
        for sample in samples:
            check_every_call_fired(case, sample)
    base = ns_per_call(untraced)
    return [base, *(ns_per_call(samples) - base for samples in traced)]


def report() -> None:
    rows = [["Script", "Untraced", "cpctrace", "bpftrace", "Hand-written", "Of bpftrace",
             "Of hand-written"]]
    target = loop("getppid", MILLISECONDS)
    for case, job in (*JOBS, (BYSTANDER, "count")):
        by_hand = handwritten(job, "getsid" if case is BYSTANDER else "getppid", target)
        base, ours, *theirs = added_ns(case, [target, *case.commands(target), by_hand], ROUNDS)
        rows.append([case.name, *(f"{ns:.0f}" for ns in (base, ours, *theirs)),
                     *(share(ours, ns) for ns in theirs)])
    print_table(f"CPU time added to each getppid, ns (median of {ROUNDS})", rows)


def counted(name: str, d: str, bpftrace: str, keys: tuple[str, str] = ("", "")) -> Case:
    return Case(name, f"{d} /pid == $target/ {{ @{keys[0]} = count(); }}",
                f"{bpftrace} /pid == cpid/ {{ @{keys[1]} = count(); }}")


def provider_cases(program: str) -> list[tuple[Case, str]]:
    """With the kind of loop that fires each."""
    getppid = "syscall::getppid:entry", "tracepoint:syscalls:sys_enter_getppid"
    return [
        (counted("cpc: a page fault", "cpc:::page_faults-user-1", "software:page-faults:1"),
         "fault"),
        (counted("pid: entry", "pid$target:a.out:call_getppid:entry",
                 f"uprobe:{program}:call_getppid"), "getppid"),
        (counted("pid: return", "pid$target:a.out:call_getppid:return",
                 f"uretprobe:{program}:call_getppid"), "getppid"),
        (counted("USDT", "firings$target:a.out::marker", f"usdt:{program}:firings:marker"),
         "marker"),
        (counted("sdt: task_rename", "sdt:::task_rename", "tracepoint:task:task_rename"), "rename"),
        (counted("proc: signal-send", "proc:::signal-send", "tracepoint:signal:signal_generate"),
         "signal"),
        (Case("sched: off-cpu, on two switches",
              "sched:::off-cpu /tid == $target/ { @ = count(); }",
              "tracepoint:sched:sched_switch /tid == cpid/ { @ = count(); }"), "switch"),
        (counted("syscall, keyed by a string", "syscall::prctl:entry",
                 "tracepoint:syscalls:sys_enter_prctl", ("[copyinstr(arg1)]", "[str(args->arg2)]")),
         "rename"),
        (Case("syscall, with an associative array", f"{D_ENTRY} {{ n[tid]++; @ = count(); }}",
              f"{BPFTRACE_ENTRY} {{ @n[tid]++; @ = count(); }}"), "getppid"),
        (counted("syscall, with stack()", *getppid, ("[stack()]", "[kstack]")), "getppid"),
        (counted("syscall, with a short ustack()", *getppid, ("[ustack()]", "[ustack]")),
         "getppid"),
        (counted("syscall, with 31 frames more", *getppid, ("[ustack()]", "[ustack]")), "deep"),
    ]


def report_providers() -> None:
    rounds = 3
    rows = [["Probe", "Untraced", "cpctrace", "bpftrace", "Of bpftrace"]]
    for case, kind in provider_cases(loop_program()):
        target = [loop_program(), kind, str(MILLISECONDS)]
        base, ours, theirs = added_ns(case, [pinned(command) for command in
                                             (target, *case.commands(target))], rounds)
        rows.append([case.name, *(f"{ns:.0f}" for ns in (base, ours, theirs)), share(ours, theirs)])
    print_table(f"CPU time added by a count at each provider, ns (median of {rounds})", rows)
