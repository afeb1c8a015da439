from scripts import SEEK, rows, run_quietly, seeking


def test_arguments_results_and_errno(machine):
    output = run_quietly(machine, f"""
        {SEEK} {{ printf("%d %d %d %d %d %d %d\\n", arg0, arg1, arg2, arg3, arg4, args[5],
                         errno); }}
        syscall::lseek:return /pid == $target/ {{ printf("%d %d\\n", arg0, errno == EBADF); }}
        """, *seeking(machine, 2))
    assert output == "-1 0 0 4 5 6 0\n-1 1\n-1 1 0 4 5 6 0\n-1 1\n\n"


def test_each_probe_runs_its_own_clauses(machine):
    output = run_quietly(machine, """
        syscall::getppid:, syscall::exit_group:entry /pid == $target/ {
            @[probeprov, probemod, probefunc, probename] = count();
        }
        syscall::*ppid:return /pid == $target && arg1 == $pid && errno == 0/ { n++; }
        END { trace(n); }
        """, "-c", f"sh -c 'exec {machine.workload('getppid_loop')} calls 1000 >&-'")
    counts = {tuple(row[:4]): int(row[4]) for row in rows(output)[1:]}
    calls = counts[("syscall", "vmlinux", "getppid", "entry")]
    assert calls in (1000, 1001), "a shell may ask for its parent too"
    assert int(rows(output)[0][0]) == calls
    assert counts == {("syscall", "vmlinux", "exit_group", "entry"): 1,
                      ("syscall", "vmlinux", "getppid", "entry"): calls,
                      ("syscall", "vmlinux", "getppid", "return"): calls}


def test_ticks_keep_step_beside_a_probe_that_blocks_them(host):
    """While a fault's program runs, the kernel skips the programs of timers."""
    touching = f"while {host.workload('touch_pages')} 20000 >/dev/null; do :; done"
    result = host.trace("""
        cpc:::page_faults-all-1 { @[stack()] = count(); }
        tick-10ms { fast++; }
        tick-100ms /++slow == 5/ { printf("fast=%d\\n", fast); trunc(@); exit(0); }
        """, "-q", "-c", f"sh -c '{touching}'").check()
    assert 48 <= result.number("fast") <= 51


def test_profile_fires_on_every_cpu_with_one_pc(numa_guest):
    output = run_quietly(numa_guest, """
        profile-997 { @[cpu, lgrp, !arg0 + !arg1] = max(1); }
        tick-50ms { exit(0); }""")
    assert rows(output) == [["0", "0", "1", "1"], ["1", "1", "1", "1"]]
