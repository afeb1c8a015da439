"""Memory over a run that traces thousands of short-lived processes."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from .results import print_table
from .tracers import CHECKOUT, Case, Failure

READINGS = 10
SPARE_SECONDS = 2  # for which the target goes on after the last reading
SPAWN = CHECKOUT / "bench/workloads/spawn.py"
CASE = Case("stacks, thread variables, printa and trunc", """
    proc:::exec-success /ppid == $target/ { self->born = timestamp; @started = count(); }
    syscall::openat:entry, syscall::write:entry /self->born/
    { @stacks[pid, execname, ustack()] = count(); @callers[ufunc(uregs[R_PC])] = count(); }
    syscall::exit_group:entry /self->born/ { @lives[execname] = quantize(timestamp - self->born); }
    tick-1s { printa(@stacks); printa(@callers); printa(@lives);
              trunc(@stacks); trunc(@callers); trunc(@lives); }
    END { printa("started: %@d\\n", @started); }""", """
    tracepoint:sched:sched_process_exec /curtask->real_parent->tgid == cpid/
    { @born[tid] = nsecs; @started = count(); }
    tracepoint:syscalls:sys_enter_openat, tracepoint:syscalls:sys_enter_write /@born[tid]/
    { @stacks[pid, comm, ustack] = count(); @callers[ustack(1)] = count(); }
    tracepoint:syscalls:sys_enter_exit_group /@born[tid]/
    { @lives[comm] = hist(nsecs - @born[tid]); delete(@born[tid]); }
    interval:s:1 { print(@stacks); print(@callers); print(@lives);
                   clear(@stacks); clear(@callers); clear(@lives); }""")


def reading(pid: int) -> list[str]:
    """Its own memory and that of its BPF maps, in MiB, and its open files."""
    status = Path(f"/proc/{pid}/status").read_text()
    own = int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) / 2**10
    descriptors = os.listdir(f"/proc/{pid}/fdinfo")
    maps = 0
    for descriptor in descriptors:
        try:
            text = Path(f"/proc/{pid}/fdinfo/{descriptor}").read_text()
        except FileNotFoundError:
            continue
        maps += sum(map(int, re.findall(r"^map_type:.*^memlock:\s+(\d+)", text, re.M | re.S)))
    return [f"{own:.1f}", f"{maps / 2**20:.1f}", str(len(descriptors))]


def watch(rate: int, seconds: int) -> None:
    """Both tracers run at once, each on processes of its own."""
    rows = [["After", "Processes", "cpctrace: MiB", "maps", "files", "bpftrace: MiB", "maps",
             "files"]]
    target = ["/usr/bin/python3", str(SPAWN), str(rate), str(seconds + SPARE_SECONDS)]
    with tempfile.TemporaryFile("w+") as output:
        ours, theirs = CASE.commands(target)
        with (subprocess.Popen(ours, stdout=output) as first,
              subprocess.Popen(theirs, stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL) as second):
            began = time.monotonic()
            for step in range(1, READINGS + 1):
                elapsed = seconds * step // READINGS
                time.sleep(max(0, began + elapsed - time.monotonic()))
                for name, tracer in (("cpctrace", first), ("bpftrace", second)):
                    if tracer.poll() is not None:
                        raise Failure(f"{name} ended within {elapsed} s: {tracer.returncode}")
                rows.append([f"{elapsed} s", str(rate * elapsed), *reading(first.pid),
                             *reading(second.pid)])
        output.seek(0)
        if f"started: {rate * (seconds + SPARE_SECONDS)}\n" not in output:
            raise Failure("cpctrace did not see every process start")
    print_table("Memory while tracing short-lived processes", rows)


def report() -> None:
    watch(rate=100, seconds=30)


def report_ten_minutes() -> None:
    watch(rate=20, seconds=600)
