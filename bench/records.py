"""How many records and keys arrive from a tight loop under default settings, and how fast."""

import dataclasses
import re
from statistics import median

from .programs import build, scratch
from .results import interleave, print_table, ratio, timed
from .tracers import BPFTRACE, Case, Failure

ROUNDS = 3
D_SEEK = "syscall::lseek:entry /pid == $target/"
BPFTRACE_SEEK = "tracepoint:syscalls:sys_enter_lseek /pid == cpid/"
PRINTF = Case("printf", D_SEEK + ' { printf("%d %s\\n", arg1, execname); }',
              BPFTRACE_SEEK + ' { printf("%d %s\\n", args->offset, comm); }')
KEYS = Case("Distinct keys", D_SEEK + " { @[arg1] = count(); }",
            BPFTRACE_SEEK + " { @[args->offset] = count(); }")
ARRIVED = re.compile(r"^(?:@\[| *)\d+\]?:? ", re.M)


@dataclasses.dataclass(frozen=True)
class Delivery:
    arrived: int
    seconds: float


def deliver(command: list[str]) -> Delivery:
    output = scratch() / "records"
    output.unlink(missing_ok=True)
    buffering = ["-B", "full"] if BPFTRACE.program in command else []
    seconds = timed([*command, *buffering, "-o", str(output)]).seconds
    return Delivery(len(ARRIVED.findall(output.read_text())), seconds)


def row_of(case: Case, count: int, *setting: str) -> list[str]:
    """A rate leaves out the tracer's start and exit, which a run that fires nothing gives."""
    def commands(calls: int) -> list[list[str]]:
        target = [build("tests/workloads/system_calls.c"), "seek", str(calls), "1"]
        return [["env", *setting, *command] for command in case.commands(target)]

    samples = interleave(deliver, commands(count) + commands(0), ROUNDS)
    if any(run.arrived != count for run in samples[0]):
        raise Failure(f"{case.name}: cpctrace did not deliver all {count}")
    cells, rates = [], []
    for busy, idle in zip(samples[:2], samples[2:]):
        overhead = min(run.seconds for run in idle)
        rates.append(median(run.arrived / (run.seconds - overhead) for run in busy))
        cells += [f"{median(run.arrived for run in busy):,}", f"{rates[-1] / 1e6:.2f}"]
    return [", ".join([f"{case.name}: {count:,}", *setting]), *cells, ratio(*rates)]


def report() -> None:
    print_table(f"Records and keys from a tight loop, to a file (median of {ROUNDS})", [
        ["Fired", "cpctrace: arrived", "million/s", "bpftrace: arrived", "million/s", "Rate"],
        row_of(PRINTF, 1_000_000),
        row_of(KEYS, 200_000),
        row_of(KEYS, 200_000, "BPFTRACE_MAP_KEYS_MAX=262144")])
