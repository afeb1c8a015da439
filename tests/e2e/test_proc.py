"""The proc provider."""

import errno
import os
import signal

import pytest

OURS = "progenyof($target)"

COUNTS = f"""
    proc:::create, proc:::lwp-create /{OURS}/ {{ @[probename] = count(); }}
    proc:::create /{OURS}/ {{ made[args[0]->pr_pid] = 1; }}
    proc:::lwp-create /{OURS}/ {{ owner[args[0]->pr_lwpid] = args[1]->pr_pid; }}
    proc:::start, proc:::exit /made[pid]/ {{ @[probename] = count(); }}
    proc:::start /made[pid]/ {{ self->has_started = 1; }}
    proc:::lwp-start /self->has_started/ {{ @["ordered"] = count(); }}
    proc:::lwp-start, proc:::lwp-exit /pid && owner[tid] == pid/ {{ @[probename] = count(); }}
    END {{ printa("%s=%@d\\n", @); }}"""

STORY = f"""
    proc:::exec /ppid == $target/ {{ printf("%s tries %s\\n", execname, args[0]); }}
    proc:::exec-failure /ppid == $target/ {{ printf("%s fails with %d\\n", execname, args[0]); }}
    proc:::exec-success /ppid == $target/ {{ printf("now %s\\n", curpsinfo->pr_psargs); }}
    proc:::exit /ppid == $target/ {{ printf("%s ends by %d\\n", execname, args[0]); }}
    proc:::signal-send, proc:::signal-discard /{OURS} && args[1]->pr_pid == pid/ {{
        printf("%s %d\\n", probename, args[2]); }}
    proc:::signal-handle /pid == $target && args[0] == SIGUSR1/ {{
        printf("handled by=%d own=%d\\n", (long)args[2], args[1]->si_pid == pid); }}
    proc:::signal-handle /ppid == $target/ {{ printf("fatal %d\\n", args[0]); }}
    proc:::signal-clear /{OURS}/ {{ printf("cleared %d\\n", args[0]); }}"""


def trace(machine, script, mode):
    return machine.trace(script, "-q", "-c", f"{machine.workload('lifecycle')} {mode}").check()


def test_each_process_and_thread_is_made_started_and_ended_once(machine):
    result = trace(machine, COUNTS, "crowds 10")
    assert dict(line.split("=") for line in result.stdout.split()) == {
        "create": "10", "start": "10", "exit": "10", "ordered": "10",
        "lwp-create": "80", "lwp-start": "80", "lwp-exit": "80"}


def test_execs_and_signals_fire_in_order(machine):
    result = trace(machine, STORY, "story")
    lines = [line for line in result.stdout.splitlines() if line and "handler=" not in line]
    assert lines == [
        "lifecycle tries /no/such/program", f"lifecycle fails with {errno.ENOENT}",
        "lifecycle tries /bin/sh", "now /bin/sh -c exit 3", f"sh ends by {os.CLD_EXITED}",
        f"signal-send {signal.SIGUSR1:d}", f"handled by={result.number('handler')} own=1",
        f"signal-discard {signal.SIGHUP:d}", f"signal-send {signal.SIGUSR2:d}",
        f"cleared {signal.SIGUSR2:d}", f"signal-send {signal.SIGTERM:d}",
        f"fatal {signal.SIGTERM:d}", f"lifecycle ends by {os.CLD_KILLED}"]


def test_a_32_bit_programs_exec_is_seen(host):
    if host.arch != "x86_64":
        pytest.skip("the workload is written for x86")
    program = host.workload("exec_32_bit", "-m32", "-nostdlib", "-static")
    if host.run(program).status != 0:
        pytest.skip("this kernel does not run 32-bit programs")
    result = host.trace(STORY, "-q", "-c", f"sh -c '{program}; true'").check()
    assert ("exec_32_bit tries /no/such/program\n"
            f"exec_32_bit fails with {errno.ENOENT}\n") in result.stdout


def test_argument_types_are_listed(host):
    listing = host.run(host.cpctrace, "-lvn", "proc:::signal-send").check().stdout
    assert "args[0]: lwpsinfo_t *\n\t\targs[1]: psinfo_t *\n\t\targs[2]: int\n" in listing
