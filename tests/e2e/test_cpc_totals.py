"""cpc probes add up to known answers, alone and together."""

import os

import pytest

from cpc_scripts import count_of, notice, statistics, total_events

FOUR_PROBES = ["PAPI_tot_ins-user-100000", "cycles-user-70001", "inst_retired-user-33333",
               "r8-user-1000000"]


def without_workaround(machine):
    """Clocks need no help in the guest, which runs much faster without it."""
    if machine.is_guest:
        machine.use_default_settings()


def assert_is_cpu_time(machine, total, result, tolerance):
    """A clock runs on while a hypervisor has the CPU, and CPU time does not."""
    perhaps_stolen = 0 if machine.is_guest else result.number("real_ns") - result.number("loop_ns")
    cpu_ns = result.number("cpu_ns")
    assert (1 - tolerance) * cpu_ns <= total <= (1 + tolerance) * cpu_ns + perhaps_stolen


def assert_clock_adds_up(machine, probe, beside=""):
    """Returns the result of a run in which the probe matched the target's CPU time within 3%."""
    without_workaround(machine)
    # Time slices that are in step with the clock would bias it, so the target keeps its CPU.
    command = f"{machine.workload('getppid_loop')} ms 300"
    [total], result = total_events(machine, [probe],
                                   command if machine.is_guest else f"nice -n -20 {command}",
                                   "-x", "cpcstats", beside=beside)
    assert_is_cpu_time(machine, total, result, 0.03)
    return result


def test_a_clock_beside_a_busy_syscall_probe_adds_up_to_cpu_time(machine):
    probe = "cpu_clock-all-1000000"
    result = assert_clock_adds_up(machine, probe, "syscall::getppid:entry /pid == $target/ "
                                  "{ @stacks[execname, stack(), ustack()] = count(); }")
    assert "`getppid+" in result.stdout
    if machine.is_guest:
        assert statistics(result, probe)["REPAIRED"] == 0


def test_the_fastest_clock_is_lengthened_and_still_adds_up(machine):
    probe = "cpu_clock-all-10000"
    result = assert_clock_adds_up(machine, probe)
    assert "lengthened" in notice(result, probe)
    row = statistics(result, probe)
    assert row["FIRINGS"] + row["REPAIRED"] + row["LENGTHENED"] == row["PERIODS"]
    assert row["PERIODS"] * count_of(probe) == pytest.approx(row["EVENTS"], rel=0.03)


def test_a_clock_fires_in_its_own_mode_with_that_modes_pc(machine):
    without_workaround(machine)
    result = machine.trace("""
        cpc:::cpu_clock-user-200003 /pid == $target/ { @user[arg0 != 0, arg1 != 0] = count(); }
        cpc:::cpu_clock-kernel-199999 /pid == $target/ { @kernel[arg0 != 0, arg1 != 0] = count(); }
        END { printa("user%d%d=%@d\\n", @user); printa("kernel%d%d=%@d\\n", @kernel); }""",
                           "-q", "-c", f"{machine.workload('getppid_loop')} ms 300").check()
    assert result.stdout.count("user") == result.stdout.count("kernel") == 1
    total = result.number("user01") * 200003 + result.number("kernel10") * 199999
    assert_is_cpu_time(machine, total, result, 0.15)


def test_fault_probes_agree_with_a_known_count(machine):
    pages, periods = 20000, (1, 7, 100, 1001)
    script = "".join(f"""
        cpc:::page_faults-user-{period} /pid == $target/ {{ @p{period}[ufunc(arg1)] = count(); }}
        END {{ printa("{period}:%A=%@d\\n", @p{period}); }}""" for period in periods)
    script += """
        cpc:::context_switches-all-1 /pid == $target/ { switches++; }
        END { printf("switches=%d\\n", switches); }"""
    result = machine.trace(script, "-q", "-x", "cpcstats",
                           "-c", f"{machine.workload('touch_pages')} {pages}").check()
    cpus = 1 if machine.is_guest else os.cpu_count()
    assert result.number("1:touch_pages`touch_pages") == pages
    for period in periods:
        found = result.number(f"{period}:touch_pages`touch_pages") * period
        # On the host, other programs' faults can shift the firings at each context switch.
        switches = 0 if machine.is_guest else result.number("switches")
        assert abs(found - pages) <= period * (cpus + switches)
        row = statistics(result, f"page_faults-user-{period}")
        assert 0 <= row["EVENTS"] - row["PERIODS"] * period < period * cpus
        assert row["MAX-PERIOD"] == period


def test_four_probes_match_a_known_loop_alone_and_together(guest):
    guest.use_overflow_workaround()
    instructions = 50_000_000
    command = f"{guest.workload('instruction_loop', '-static')} {instructions}"
    together, result = total_events(guest, FOUR_PROBES, command, "-x", "cpcstats")
    for probe, total in zip(FOUR_PROBES, together):
        [alone], _ = total_events(guest, [probe], command)
        # Now and then a period ends while cpctrace itself runs, and the predicate leaves it out.
        for found in (total, alone):
            assert abs(found // count_of(probe) - instructions // count_of(probe)) <= 1
        # The account has no predicate, and shows that not one firing was lost.
        row = statistics(result, probe)
        assert row["FIRINGS"] == row["PERIODS"] == row["EVENTS"] // count_of(probe)
        assert row["EVENTS"] == pytest.approx(instructions, rel=0.001)


def test_instructions_match_a_known_loop_on_any_pmu(pmu_machine):
    instructions = 20_000_000 if pmu_machine.is_guest else 2_000_000_000
    [total], _ = total_events(pmu_machine, ["instructions-user-100003"],
                              f"{pmu_machine.workload('instruction_loop')} {instructions}")
    assert total == pytest.approx(instructions, rel=0.02)


def test_a_counter_that_never_moves_is_not_a_silent_zero(guest):
    probe = "stall_backend-all-10000"
    totals, result = total_events(guest, [probe], f"{guest.workload('instruction_loop')} 1000000")
    assert totals == [0]
    assert "never moved" in notice(result, probe)


def test_a_cpu_that_comes_online_is_counted(numa_guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    numa_guest.configure(f"overflow-workaround off; echo 0 >{online}")
    (numa_guest.scratch / "late.sh").write_text(
        f"echo 1 >{online}; sleep 0.3; exec taskset 2 {numa_guest.workload('touch_pages')} 3000")
    result = numa_guest.trace("""
        cpc:::page_faults-user-1 /pid == $target && cpu == 1/ { @ = count(); }
        END { printa("faults=%@d\\n", @); }""", "-q", "-c", "sh late.sh").check()
    assert result.number("faults") >= 3000
    assert "came online" in notice(result, "page_faults-user-1")
