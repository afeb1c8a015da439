"""Whichever call fails, the result is right, or the true cause is told and nothing is harmed.

CPCTRACE_EXHAUSTIVE=1 fails every call of every job, and tries the guests too.
"""

import errno
import os
import re
import shlex
from pathlib import Path

import pytest

from experiments import report
from jobs import EARLIER, GUEST_JOBS, IS_EXHAUSTIVE, JOBS, equip
from machines import AS_NOBODY

CAUSES = {"perf_event_open": errno.ENOMEM, "bpf": errno.ENOMEM, "mmap": errno.ENOMEM,
          "write": errno.ENOSPC}
QUICK_JOBS = ("cpc", "usdt", "funcstat", "collect-user", "export", "cpustat", "events", "doctor")
QUICK_TRIES = 3
LIST_PROGRAMS = "grep -F [bpf] /proc/kallsyms"
# Those that ask the kernel what it can do, and take another way there.
ALSO_IN_GUESTS = ("pid", "sdt", "numatop", "doctor")


def attempt(machine, job, wrapper, before=""):
    out = machine.scratch / "out"
    out.unlink(missing_ok=True)
    if job.has_earlier_file:
        out.write_text(EARLIER)
    user = "" if job.root else shlex.join(AS_NOBODY)
    return machine.shell(f"{before} exec {user} {wrapper} cpctrace {job.arguments}", timeout=60)


def is_whole(machine, job, text):
    """Whether what a failed run left is the earlier file, and whole batches of its own."""
    if not job.has_earlier_file:
        return text is None or report(machine, name="out").status == 0
    if job.arguments.startswith("-q"):
        return text.startswith(EARLIER) and text.endswith("\n")
    return text.endswith(("\n", "}"))


def judge(machine, job, result, causes):
    out = machine.scratch / "out"
    text = out.read_text(errors="replace") if out.exists() else None
    assert "orphans=1" not in result.stderr
    assert not list(machine.scratch.glob(".cpctrace-*"))
    if result.status == 0:
        assert job.is_right(machine, text)
    else:
        assert result.status == 1 and any(cause in result.stderr for cause in causes)
        assert is_whole(machine, job, text)


def spread(count, tries):
    return sorted({1 + (count - 1) * i // (tries - 1) for i in range(tries)}) if count else []


def sweep(machine, name):
    job = {**JOBS, **GUEST_JOBS}[name]
    if not job.root and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid lets no user sample")
    equip(machine)
    saboteur = machine.workload("saboteur")
    for call, cause in CAUSES.items():
        whole = attempt(machine, job, f"{saboteur} {call} 0 {cause}").check()
        judge(machine, job, whole, ())
        count = int(re.search(r"saboteur: calls=(\d+)", whole.stderr)[1])
        numbers = range(1, count + 1) if IS_EXHAUSTIVE else spread(count, QUICK_TRIES)
        for number in numbers:
            result = attempt(machine, job, f"{saboteur} {call} {number} {cause}")
            judge(machine, job, result, [os.strerror(cause)])


@pytest.mark.parametrize("name", JOBS if IS_EXHAUSTIVE else QUICK_JOBS)
def test_each_call_fails(host, name):
    sweep(host, name)


@pytest.mark.skipif(not IS_EXHAUSTIVE, reason="takes minutes; set CPCTRACE_EXHAUSTIVE=1")
@pytest.mark.parametrize("name", [*GUEST_JOBS, *ALSO_IN_GUESTS])
def test_each_call_fails_in_the_guest_and_leaves_nothing_loaded(guest, name):
    sweep(guest, name)
    assert guest.shell(f"sleep 2; {LIST_PROGRAMS}").stdout == ""
    # Which is where a program would show.
    assert "bpf_prog_" in guest.trace("BEGIN {}", "-c", LIST_PROGRAMS).stdout


@pytest.mark.parametrize("name", JOBS if IS_EXHAUSTIVE else ("funcstat", "cputrack", "doctor"))
def test_descriptors_run_out(host, name):
    equip(host)
    for limit in range(4, 64 if IS_EXHAUSTIVE else 12):
        result = attempt(host, JOBS[name], f"prlimit --nofile={limit}")
        judge(host, JOBS[name], result, ["ulimit -n", "ulimit -Hn"])


@pytest.mark.parametrize("name", ["syscall", "funcstat", "collect", "report", "export",
                                  "prometheus", "cputrack", "trapstat", "numatop", "events"])
def test_a_full_disk_spares_the_earlier_file(host, name):
    equip(host)
    job = JOBS[name]
    # A whole page, so that there is no room to append either.
    earlier = f"head -c {os.sysconf('SC_PAGE_SIZE')} touch_pages"
    result = host.run("unshare", "--mount", "sh", "-c", f"""
        mkdir disk; mount -t tmpfs -o size=64k none disk
        {earlier} >disk/{"out" if job.has_earlier_file else "other"}; cat /dev/zero >disk/rest
        cpctrace {job.arguments.replace("-o out", "-o disk/out")}; echo status=$?
        rm disk/rest; echo files=$(ls -A disk | wc -l); {earlier} | cmp - disk/*""").check()
    assert (result.number("status"), result.number("files")) == (1, 1)
    assert re.search("cpctrace: .*No space left on device", result.stderr)


def test_a_disk_that_fills_keeps_only_whole_lines(host):
    result = host.run("unshare", "--mount", "sh", "-c", r"""
        mkdir disk; mount -t tmpfs -o size=4k none disk
        cpctrace -q -x switchrate=1ms -o disk/out -n 'tick-2ms { printf("%98d\n", 1); }'
        echo status=$? size=$(wc -c <disk/out)""")
    assert result.number("status") == 1 and result.number("size") % 99 == 0


@pytest.mark.parametrize("name", ["syscall", "funcstat", "report", "export", "cpustat", "cputrack",
                                  "trapstat", "numatop", "events", "doctor"])
def test_a_full_device_and_a_closed_pipe(host, name):
    equip(host)
    command = f"{host.workload('saboteur')} write 0 1 cpctrace {JOBS[name].arguments}"
    command = command.replace("-o out", "")
    full = host.shell(f"{command} >/dev/full")
    assert full.status == 1 and "No space left" in full.stderr and "orphans=0" in full.stderr
    closed = host.shell(f"mkfifo pipe; exec 3<>pipe >pipe 3<&-; {command}")
    assert closed.status == 1 and "Broken pipe" in closed.stderr and "orphans=0" in closed.stderr


@pytest.mark.parametrize("arguments", ["-l -P syscall", "--help", "report --help", "-V"])
def test_lists_and_help_notice_a_closed_pipe_and_a_size_limit(host, arguments):
    closed = host.shell(f"mkfifo pipe; exec 3<>pipe >pipe 3<&-; cpctrace {arguments}")
    assert closed.status == 1 and "Broken pipe" in closed.stderr
    limited = host.shell(f"(ulimit -f 0; cpctrace {arguments} >out; echo status=$?) 2>&1 | cat")
    assert limited.number("status") == 1 and "File too large" in limited.stdout


@pytest.mark.parametrize("trap", ["", "trap '' PIPE XFSZ;"])
def test_a_command_gets_the_signals_as_it_would_alone(host, trap):
    show = "grep -e ^SigIgn -e ^SigBlk /proc/self/status"
    result = host.shell(f"""{trap} {show}; cpctrace -q -n 'BEGIN {{}}' -c '{show}'
        cpctrace cputrack -o out -c page_faults {show}; cpctrace collect -o run {show}
        cpctrace numatop -o out {show}""").check()
    lines = re.findall("^Sig.*", result.stdout, re.M)
    assert lines == lines[:2] * 5
