"""cputrack against known answers and perf stat."""

import json

import pytest
from pytest import approx

from counting import count, perf_stat, rows


def track(machine, *arguments, **options):
    return count(machine, "cputrack", *arguments, **options)


def test_faults_agree_with_perf_over_all_threads(machine):
    command = (machine.workload("threads_touch"), 4, 200, 0)
    result = track(machine, "-c", "page_faults", *command)
    assert rows(result)[-1]["event"] == "exit"
    [total] = rows(result, "exit")
    [expected] = perf_stat(machine, ["page-faults:u"], *command)
    assert expected > 2000
    assert int(total["page_faults"]) == approx(expected, rel=0.01)


def test_each_thread_gets_its_own_counts(machine):
    result = track(machine, "-v", "-T", "0.03", "-c", "task_clock,page_faults",
                   machine.workload("threads_touch"), 3, 500, 100)
    ends = {row["lwp"]: int(row["page_faults"]) for row in rows(result, "fini_lwp")
            if row["lwp"] != row["pid"]}
    assert sorted(ends.values()) == approx([500, 1000, 1500], abs=10)
    for lwp, faults in ends.items():
        ticks = [int(row["page_faults"]) for row in rows(result, "tick") if row["lwp"] == lwp]
        assert sum(ticks) == approx(faults, abs=10)
    assert len(rows(result, "init_lwp")) == 4


@pytest.mark.no_root
def test_an_ordinary_user_gets_solaris_columns(host):
    if int(host.shell("cat /proc/sys/kernel/perf_event_paranoid").stdout) > 2:
        pytest.skip("this kernel allows ordinary users no events")
    result = host.run(host.cpctrace, "cputrack", "-c", "pic0=page_faults,pic1=minor_faults",
                      host.workload("touch_pages"), 1000, root=False).check()
    header, *_, last = map(str.split, result.stdout.splitlines())
    assert header == ["time", "lwp", "event", "pic0", "pic1"]
    assert last[2] == "exit" and 1000 < int(last[3]) < 1200
    assert result.stderr == ""
    assert "exit" in host.run(host.cpctrace, "cputrack", "true", root=False).check().stdout


def test_another_users_process_is_refused(host):
    result = host.shell("sleep 9 & exec /usr/bin/setpriv --reuid=65534 --regid=65534 "
                        "--clear-groups cpctrace cputrack -c page_faults -p $!")
    assert result.status == 1 and "no permission" in result.stderr


def test_children_count_only_with_f(machine):
    command = ("sh", "-c", f"{machine.workload('touch_pages')} 2000; exit 3")
    alone, family = (track(machine, *options, "-c", "page_faults", *command)
                     for options in ((), ("-fe",)))
    assert int(rows(alone, "exit")[0]["page_faults"]) < 1000
    assert "-f counts them" in alone.stderr and "exited with status 3" in alone.stderr
    assert int(rows(family, "exit")[0]["page_faults"]) > 2000


def test_a_running_process_is_counted_in_all_its_threads(host):
    result = host.shell(f"""{host.workload('threads_touch')} 3 1000 400 &
        until [ $(ls /proc/$!/task | wc -l) = 4 ]; do sleep 0.01; done
        cpctrace cputrack --format=csv -c page_faults -T 0.1 -p $!""")
    assert len({row["lwp"] for row in rows(result, "tick")}) == 4
    assert int(rows(result, "exit")[0]["page_faults"]) == approx(6000, abs=30)


def test_sets_take_turns_and_an_interrupt_ends_in_good_order(host):
    result = host.run("timeout", "--preserve-status", "-sINT", "0.5", host.cpctrace, "cputrack",
                      "--format=json", "-T", "0.02", "-c", "task_clock,sys", "-c", "page_faults",
                      "sleep", 9).check()
    table = json.loads(result.stdout)["cputrack"]
    assert [row["set"] for row in table[:3]] == ["task_clock,sys", "page_faults", "task_clock,sys"]
    assert [row["event"] for row in table[-3:]] == ["tick", "exit", "exit"]


def test_instructions_agree_with_perf(pmu_machine):
    command = (pmu_machine.workload("instruction_loop"), 20_000_000)
    [total] = rows(track(pmu_machine, "-T", "0.005", "-c", "PAPI_tot_ins", *command), "exit")
    [expected] = perf_stat(pmu_machine, ["instructions:u"], *command)
    assert int(total["PAPI_tot_ins"]) == approx(expected, rel=0.01)
    assert total["PAPI_tot_ins.counted"] == "1"


def test_twelve_rotating_events_agree_with_perf(guest):
    guest.use_default_settings()
    command = (guest.workload("instruction_loop", "-static"), 300_000_000)
    [total] = rows(track(guest, "-T", "0.1", "-c", ",".join(["instructions"] * 12), *command),
                   "exit")
    names = ["instructions", *(f"instructions#{n}" for n in range(2, 13))]
    assert all(0.3 < float(total[f"{name}.counted"]) < 0.7 for name in names)
    ours = [int(total[name]) for name in names]
    assert ours == approx([300_000_000] * 12, rel=0.01)
    assert ours == approx(perf_stat(guest, ["instructions:u"] * 12, *command), rel=0.01)


def test_threads_share_out_a_hardware_count(guest):
    result = track(guest, "-v", "-T", "0", "-c", "instructions,sys",
                   guest.workload("threads_touch"), 2, 2000, 5)
    ends = [int(row["instructions"]) for row in rows(result, "fini_lwp")]
    assert len(ends) == 3
    assert sum(ends) == approx(int(rows(result, "exit")[0]["instructions"]), rel=0.02)


def test_threads_beyond_the_descriptor_limit_are_in_the_total(host):
    result = host.shell("ulimit -n 32; cpctrace cputrack --format=csv -c page_faults "
                        f"{host.workload('threads_touch')} 20 10 100")
    assert int(rows(result, "exit")[0]["page_faults"]) > 2100
    assert "some threads have no rows" in result.stderr and "ulimit -n" in result.stderr
