"""The CPU time that a probe adds to a system call."""

from .getppid_loop import Run, ns_per_call, runs
from .results import print_table, ratio
from .tracers import Case, Failure

ROUNDS = 5
MILLISECONDS = 200
D_ENTRY = "syscall::getppid:entry /pid == $target/"
BPFTRACE_ENTRY = "tracepoint:syscalls:sys_enter_getppid /pid == cpid/"

# Each of these prints its number of firings somewhere, which shows that it did the work.
FIRING = (
    Case("count by execname",
         D_ENTRY + " { @[execname] = count(); }",
         BPFTRACE_ENTRY + " { @[comm] = count(); }"),
    Case("keyed quantize",
         D_ENTRY + " { @[execname] = quantize(pid); }",
         BPFTRACE_ENTRY + " { @[comm] = hist(pid); }"),
    Case("entry and return with self->",
         D_ENTRY + """ { self->start = timestamp; }
         syscall::getppid:return /self->start/
         { @ns = sum(timestamp - self->start); @pairs = count(); self->start = 0; }""",
         BPFTRACE_ENTRY + """ { @start[tid] = nsecs; }
         tracepoint:syscalls:sys_exit_getppid /@start[tid]/
         { @ns = sum(nsecs - @start[tid]); @pairs = count(); delete(@start[tid]); }"""),
)
BYSTANDER = Case("a probe on another system call",
                 "syscall::getsid:entry { @ = count(); }",
                 "tracepoint:syscalls:sys_enter_getsid { @ = count(); }")


def check_every_call_fired(case: Case, sample: Run) -> None:
    if str(sample.number("calls")) not in sample.output.split():
        raise Failure(f"{case.name}: firings and calls differ:\n{sample.output}")


def report() -> None:
    rows = [["", "untraced", "cpctrace", "bpftrace", "ratio"]]
    for case in (*FIRING, BYSTANDER):
        untraced, *traced = runs(case, MILLISECONDS, ROUNDS)
        if case in FIRING:
            for sample in traced[0] + traced[1]:
                check_every_call_fired(case, sample)
        base = ns_per_call(untraced)
        ours, theirs = (ns_per_call(samples) - base for samples in traced)
        rows.append([case.name, f"{base:.0f}", f"{ours:+.0f}", f"{theirs:+.0f}",
                     ratio(theirs, ours)])
    print_table(f"Cost per call of getppid, ns (median of {ROUNDS})", rows)
