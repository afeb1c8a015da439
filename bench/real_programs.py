"""Everyday scripts on programs that Debian ships, each with a small and a large input."""

from statistics import median

from .programs import CPYTHON, GXX, PYTHON, SQLITE, WORKLOADS, Program, library_of
from .results import interleave, print_table, share, timed
from .tracers import Case, Failure

ROUNDS = 3
# For each, the same number of GET follows that of SET.
REDIS_REQUESTS = {"small": 100, "large": 40_000}
REDIS_CASES = (
    Case("syscall: latency of each", """
         syscall:::entry /pid == $target/ { self->start = timestamp; }
         syscall:::return /self->start/
         { @[probefunc] = quantize(timestamp - self->start); self->start = 0; }""", """
         tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @start[tid] = nsecs; }
         tracepoint:raw_syscalls:sys_exit /@start[tid]/
         { @[args->id] = hist(nsecs - @start[tid]); delete(@start[tid]); }"""),
    Case("sched and sdt: waits, packets", """
         sched:::off-cpu /pid == $target/ { @waits[stack()] = count(); }
         sdt:::net_dev_queue /pid == $target/ { @bytes = quantize(args[0]->len); }""", """
         tracepoint:sched:sched_switch /pid == cpid/ { @waits[kstack] = count(); }
         tracepoint:net:net_dev_queue /pid == cpid/ { @bytes = hist(args->len); }"""),
)


def cases() -> list[tuple[Program, Case]]:
    libsqlite = library_of(SQLITE.small[0], "libsqlite3")
    return [
        (SQLITE, Case("profile: user stacks",
                      "profile-997 /pid == $target/ { @[ustack()] = count(); } END { trace(1); }",
                      'profile:hz:997 /pid == cpid/ { @[ustack] = count(); } END { print(1); }')),
        (SQLITE, Case("pid: a function's latency", """
            pid$target:libsqlite3:sqlite3_step:entry { self->start = timestamp; }
            pid$target:libsqlite3:sqlite3_step:return /self->start/
            { @ = quantize(timestamp - self->start); self->start = 0; }""", f"""
            uprobe:{libsqlite}:sqlite3_step /pid == cpid/ {{ @start[tid] = nsecs; }}
            uretprobe:{libsqlite}:sqlite3_step /@start[tid]/
            {{ @ = hist(nsecs - @start[tid]); delete(@start[tid]); }}""")),
        (CPYTHON, Case("USDT: calls by name",
                       "python$target:::function-entry { @[copyinstr(arg1)] = count(); }",
                       f"usdt:{PYTHON}:python:function__entry {{ @[str(arg1)] = count(); }}")),
        (CPYTHON, Case("cpc: faults by function",
                       "cpc:::page_faults-user-1 /pid == $target/ { @[ufunc(arg1)] = count(); }",
                       "software:page-faults:1 /pid == cpid/ { @[ustack(1)] = count(); }")),
        (GXX, Case("proc, cpc and tick: stacks each second", """
            proc:::exec-success /ppid == $target/ { printf("%d %s\\n", pid, execname); }
            cpc:::cpu_clock-all-1000000 /ppid == $target/ { @[ustack()] = count(); }
            tick-1s { trunc(@, 10); printa(@); trunc(@); }""", """
            tracepoint:sched:sched_process_exec /curtask->real_parent->tgid == cpid/
            { printf("%d %s\\n", pid, comm); }
            software:cpu-clock:1000000 /curtask->real_parent->tgid == cpid/ { @[ustack] = count(); }
            interval:s:1 { print(@, 10); clear(@); }""")),
    ]


def row_of(name: str, case: Case, commands: list[list[str]]) -> list[str]:
    """The commands run the program alone, under cpctrace and under bpftrace."""
    samples = interleave(timed, commands, ROUNDS)
    alone = len(samples[0][0].output.split())
    for tracer, runs in zip(("cpctrace", "bpftrace"), samples[1:]):
        if any(len(run.output.split()) <= alone for run in runs):
            raise Failure(f"{tracer} printed nothing for {name}, {case.name}")
    elapsed = [median(run.seconds for run in runs) for runs in samples]
    cpu = [median(run.cpu_seconds for run in runs) for runs in samples]
    return [name, case.name, *(f"{seconds:.3f}" for seconds in elapsed), share(*elapsed[1:]),
            share(*cpu[1:])]


def report() -> None:
    rows = [["Program", "Script", "Alone", "cpctrace", "bpftrace", "Of bpftrace",
             "Of its CPU time"]]
    for case in REDIS_CASES:
        tracers: list[list[str]] = [[], *case.commands()]
        for size, requests in REDIS_REQUESTS.items():
            serve = [PYTHON, str(WORKLOADS / "serve_redis.py"), str(requests)]
            rows.append(row_of(f"redis-server, {size}", case, [serve + each for each in tracers]))
    for program, case in cases():
        for name, target in program.sizes().items():
            rows.append(row_of(name, case, [target, *case.commands(target)]))
    print_table(f"Scripts on real programs, start to exit, s (median of {ROUNDS})", rows)
