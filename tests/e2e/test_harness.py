"""The harness and the shared workloads give known answers, with perf as the reference."""

import re

import pytest

from guest.common import Timeout


def perf(machine, *arguments):
    if not machine.is_guest and machine.run("perf", "version").status != 0:
        pytest.skip("the host has no working perf to compare with")
    return machine.run("perf", *arguments).check()


def perf_stat(machine, event, *command):
    return int(perf(machine, "stat", "-x,", "-e", event, *command).stderr.split(",")[0])


def perf_samples(machine, event, period, *command):
    """The function of each sample."""
    perf(machine, "record", "-qBN", "--no-bpf-event", "-e", event, "-c", period, *command)
    return perf(machine, "script", "--force", "-F", "ip,sym").stdout.split()[1::2]


@pytest.mark.no_root
def test_streams_and_status_arrive_apart(machine):
    result = machine.shell("cat; echo problem >&2; exit 3", stdin="it's $given")
    assert (result.status, result.stdout, result.stderr) == (3, "it's $given", "problem\n")


@pytest.mark.no_root
def test_arguments_are_not_expanded(machine):
    assert machine.run("printf", "[%s]", "a 'b'", "$HOME", "*", 7).stdout == "[a 'b'][$HOME][*][7]"


@pytest.mark.no_root
def test_a_signal_shows_in_the_status(machine):
    assert machine.shell("kill -INT $$").status == 130


@pytest.mark.no_root
def test_scratch_is_shared_and_never_stale(machine):
    for text in ("a long first text", "second"):
        (machine.scratch / "in").write_text(text)
        machine.run("cp", "in", "out").check()
        assert (machine.scratch / "out").read_text() == text


@pytest.mark.no_root
def test_the_machine_works_after_a_timeout(machine):
    machine.run("true").check()
    with pytest.raises(Timeout, match="after 1 s(?s:.*)\n42\n"):
        machine.shell("echo $((6 * 7)); while :; do :; done", timeout=1)
    assert machine.run("echo", "back").stdout == "back\n"


@pytest.mark.no_root
def test_nothing_is_left_running(machine):
    pid = machine.shell("sleep 100000 & echo pid=$!").number("pid")
    wait = f"while grep -qs sleep /proc/{pid}/cmdline; do sleep 0.01; done; echo gone"
    assert machine.shell(wait).stdout == "gone\n"


@pytest.mark.no_root
def test_a_command_can_run_without_privilege(machine):
    status = machine.run("cat", "/proc/self/status", root=False).check().stdout
    assert re.search(r"^CapEff:\s+0+$", status, re.M)
    assert re.search(r"^Uid:\s+[1-9]", status, re.M)


@pytest.mark.no_root
def test_cpctrace_is_built_for_the_machine(machine):
    assert machine.shell("cpctrace -V").check().stdout.startswith("cpctrace")
    assert machine.run("uname", "-m").stdout.strip() == machine.arch


def test_the_guest_runs_the_kernel_asked_for(guest):
    assert guest.run("uname", "-r").stdout.startswith(guest.kernel + ".")
    assert guest.run("nproc").stdout == "1\n"


def test_two_nodes_have_a_cpu_each(numa_guest):
    assert numa_guest.shell("cat /sys/devices/system/node/node*/cpulist").stdout == "0\n1\n"


def test_the_guest_counts_a_known_loop(guest):
    loop = guest.workload("instruction_loop", "-static")
    short, long = (perf_stat(guest, "instructions:u", loop, count)
                   for count in (10_000_000, 30_000_000))
    assert long - short == pytest.approx(20_000_000, abs=100)


def test_the_host_counts_a_known_loop(host):
    if not host.has_pmu:
        pytest.skip("the host has no hardware counters")
    count = perf_stat(host, "instructions:u", host.workload("instruction_loop"), 1_000_000_000)
    assert count == pytest.approx(1_000_000_000, rel=0.001)


def test_the_guest_loses_no_overflows(guest):
    guest.use_overflow_workaround()
    loop = guest.workload("instruction_loop", "-static")
    functions = perf_samples(guest, "instructions:u", 100_000, loop, 30_000_000)
    assert functions.count("spin") == 300


def test_default_settings_can_be_restored(guest):
    guest.use_overflow_workaround()
    settings = ("sysctl -n kernel.perf_event_max_sample_rate kernel.perf_cpu_time_max_percent;"
                "ls -l /proc/*/fd 2>/dev/null | grep -c perf_event")
    assert guest.shell(settings).stdout.split() == ["2000000", "0", "2"]
    guest.use_default_settings()
    assert guest.shell(settings).stdout.split() == ["100000", "25", "0"]


def test_touch_pages_faults_once_a_page(machine):
    functions = perf_samples(machine, "page-faults:u", 1, machine.workload("touch_pages"), 300)
    assert functions.count("touch_pages") == 300


def test_getppid_loop_reports_its_calls(guest):
    guest.configure("mount -t tracefs tracefs /sys/kernel/tracing")
    result = perf(guest, "stat", "-x,", "-e", "syscalls:sys_enter_getppid",
                  guest.workload("getppid_loop"), "ms", 5)
    assert result.number("calls") == int(result.stderr.split(",")[0])
    assert 5_000_000 <= result.number("loop_ns") < result.number("cpu_ns")


@pytest.mark.no_root
def test_getppid_loop_makes_the_calls_asked_for(machine):
    assert machine.run(machine.workload("getppid_loop"), "calls", 1234).number("calls") == 1234
