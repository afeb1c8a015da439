"""How much of its target's CPU time a clock probe reports, and how fast the target still runs."""

from statistics import median

from .loops import loop, ns_per_call, runs
from .results import print_table
from .tracers import Case

ROUNDS = 3
MILLISECONDS = 500
D_STACKS = " /pid == $target/ { @[execname, stack(), ustack()] = count(); }"
BPFTRACE_STACKS = " /pid == cpid/ { @[comm, kstack, ustack] = count(); }"


def clock_case(name: str, period_ns: int, d: str = "", bpftrace: str = "") -> tuple[Case, int]:
    """A clock probe on the target, beside the further clauses given."""
    d += f""" cpc:::cpu_clock-all-{period_ns} /pid == $target/ {{ @ticks = count(); }}
         END {{ printa("ticks=%@d\\n", @ticks); }}"""
    bpftrace += f" software:cpu-clock:{period_ns} /pid == cpid/ {{ @ticks = count(); }}"
    return Case(name, d, bpftrace), period_ns


CASES = (
    clock_case("1 ms alone", 1_000_000),
    clock_case("1 ms beside stacks at getppid", 1_000_000, "syscall::getppid:entry" + D_STACKS,
               "tracepoint:syscalls:sys_enter_getppid" + BPFTRACE_STACKS),
    # bpftrace uses another kind of tracepoint here, which can block its clock where the first
    # does not.
    clock_case("1 ms beside stacks at every system call", 1_000_000, "syscall:::entry" + D_STACKS,
               "tracepoint:raw_syscalls:sys_enter" + BPFTRACE_STACKS),
    clock_case("10 us alone", 10_000),
)


def report() -> None:
    rows = [["Probe", "cpctrace: count", "speed", "bpftrace: count", "speed"]]
    target = loop("getppid", MILLISECONDS)
    for case, period_ns in CASES:
        untraced, *traced = runs([target, *case.commands(target)], ROUNDS)
        row = [case.name]
        for samples in traced:
            share = median(sample.number("ticks") * period_ns / sample.number("cpu_ns")
                           for sample in samples)
            row += [f"{share:.1%}", f"{ns_per_call(untraced) / ns_per_call(samples):.0%}"]
        rows.append(row)
    print_table("Clock probes: share of the true count, and of the target's untraced speed "
                f"(median of {ROUNDS})", rows)
