"""Probes that ask for an interrupt storm. The guest's time is its count of instructions, so these
measure no real time."""

import pytest

from cpc_scripts import notice, statistics, total_events

INSTRUCTIONS = 20_000_000
NO_MINIMUMS = ("-x", "cpcmin=instructions:1,cycles:1")
USER, KERNEL, CYCLES = "instructions-user-1", "instructions-kernel-500", "cycles-all-2000"


@pytest.mark.parametrize("probes", [[USER], [KERNEL], [USER, KERNEL, CYCLES]], ids="+".join)
def test_a_storm_is_governed_and_user_totals_stay_right(guest, probes):
    guest.use_overflow_workaround()
    command = f"{guest.workload('instruction_loop', '-static')} {INSTRUCTIONS}"
    witness = "cycles-user-70001"
    totals, result = total_events(guest, [*probes, witness], command, *NO_MINIMUMS,
                                  "-x", "cpcstats")
    for probe, total in zip([*probes, witness], totals):
        if "-user-" in probe:
            assert total == pytest.approx(INSTRUCTIONS, rel=0.01)
    for probe in probes:
        assert "lengthened" in notice(result, probe)
        assert statistics(result, probe)["FIRINGS"] < INSTRUCTIONS / 2000


def test_the_target_keeps_its_speed_in_a_storm(guest):
    guest.use_default_settings()
    command = f"{guest.workload('getppid_loop')} calls 200000"
    alone = guest.shell(command).check().number("loop_ns")
    for probes in (["cpu_clock-all-10000"], ["cycles-user-1", "cycles-kernel-500", CYCLES]):
        _, result = total_events(guest, probes, command, *NO_MINIMUMS)
        assert alone / result.number("loop_ns") >= 0.8


def test_a_burst_after_calm_is_braked_before_the_kernel_throttles(guest):
    guest.use_default_settings()
    (guest.scratch / "burst.sh").write_text(
        f"sleep 0.3; exec {guest.workload('instruction_loop', '-static')} {INSTRUCTIONS}")
    probe = "cycles-user-1"
    [total], result = total_events(guest, [probe], "sh burst.sh", *NO_MINIMUMS, "-x", "cpcstats")
    assert total == pytest.approx(INSTRUCTIONS, rel=0.02)
    row = statistics(result, probe)
    assert row["THROTTLED-MS"] == 0
    assert row["FIRINGS"] < INSTRUCTIONS / 8000


def test_a_lowered_sample_rate_is_respected_and_reported(guest):
    guest.use_default_settings()
    (guest.scratch / "lower.sh").write_text(
        "sysctl -qw kernel.perf_event_max_sample_rate=10000; sleep 0.3\n"
        f"exec {guest.workload('instruction_loop', '-static')} {INSTRUCTIONS}")
    [total], result = total_events(guest, ["cycles-user-50000"], "sh lower.sh")
    assert total == pytest.approx(INSTRUCTIONS, rel=0.03)
    assert "perf_event_max_sample_rate fell from 100000 to 10000" in result.stderr
