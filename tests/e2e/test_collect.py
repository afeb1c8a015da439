"""cpctrace collect: what is sampled, and what becomes of the experiment."""

import os
import re
import stat
import time
from pathlib import Path

import pytest

from experiments import EACH_FAULT, collect, column, line_name, profiled, report, rows

FAULTS = "page_faults.excl"
BOTH_WAYS = pytest.mark.parametrize("root", [True, False], ids=["root", "user"])


def allow_users(machine):
    if machine.is_guest:
        machine.configure("echo 2 > /proc/sys/kernel/perf_event_paranoid")
    elif int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this host lets no ordinary user sample")


@pytest.mark.parametrize("machine", ["host", "6.1"], indirect=True)
def test_lines_read_their_exact_faults(machine):
    collect(machine, *EACH_FAULT, profiled(machine), "faults", 1000)
    lines = {row["name"]: row for row in rows(machine, "-lines")}
    assert lines[line_name("scan", "once")][FAULTS] == "1000"
    assert lines[line_name("scan", "twice")][FAULTS] == "2000"
    assert lines[line_name("poke", "inlined")][FAULTS] == "100"
    assert lines[line_name("scan", "call")]["page_faults.incl"] == "100"
    assert sum(int(row["page_faults.incl"]) for name, row in lines.items()
               if name.startswith("main,")) >= 3100


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_instructions_split_between_two_loops_and_reach_the_kernel(guest):
    guest.use_overflow_workaround()
    collect(guest, "-h", "insts-user,20011", profiled(guest), "loops", 10_000_000)
    functions = column(guest, "insts-user.excl")
    assert functions["short_loop"] == pytest.approx(10_000_000, rel=0.01)
    assert functions["long_loop"] == pytest.approx(30_000_000, rel=0.01)

    collect(guest, "-h", "insts,100003", profiled(guest), "reads", 300, name="reads.er")
    stacks = report(guest, "--format=folded", name="reads.er").check().stdout
    # The routine has no frame, so the kernel's walk leaves out its caller, read_zero.
    clearing = re.findall(r";main;reads;read;.*;vfs_read;__arch_clear_user (\d+)", stacks)
    assert sum(map(int, clearing)) > column(guest, "insts.incl", name="reads.er")["main"] / 2


def test_a_user_samples_instructions(guest):
    guest.use_overflow_workaround()
    allow_users(guest)
    collect(guest, "-h", "insts,20011", profiled(guest), "loops", 4_000_000, root=False)
    functions = column(guest, "insts.incl")
    kept = functions["main"] + functions.get("<Lost>", 0)
    assert kept == pytest.approx(16_000_000, rel=0.02)
    assert functions["long_loop"] > 0
    too_many = ",".join(f"r{code:02x},100003" for code in (8, 17, 35, 36, 60, 61, 62, 63))
    refusal = guest.run(guest.cpctrace, "collect", "-h", too_many, "true", root=False)
    assert refusal.status == 1 and "does not fit" in refusal.stderr


def test_the_clock_and_faults_in_one_run(host):
    program, began = profiled(host), time.monotonic_ns()
    collect(host, "-p", "hi", "-h", "page_faults,hi", program, "spin", 300)
    real_ns = time.monotonic_ns() - began
    total, first, *_ = rows(host)
    assert list(total) == ["name", "cpu_clock.excl", "cpu_clock.incl", FAULTS, "page_faults.incl"]
    assert (total["name"], first["name"]) == ("<Total>", "long_loop")
    # The clock also runs while a hypervisor has the CPU.
    assert 200e6 < int(total["cpu_clock.excl"]) < real_ns


def test_kernel_frames_join_the_users(host):
    collect(host, "-p", "0.2", profiled(host), "reads", 30000)
    stacks = report(host, "--format=folded").check().stdout
    assert re.search(r";main;reads;.*read;.*;vfs_read;read_zero", stacks)


@BOTH_WAYS
def test_threads_and_orphans_are_followed_and_strangers_are_not(host, root):
    allow_users(host)
    program = profiled(host)
    stranger = f"while :; do {program} variable 500; done & "
    user = "" if root else "setpriv --reuid=65534 --regid=65534 --clear-groups "
    host.shell(f"{stranger}{user}cpctrace collect -o run.er -h page_faults,1 "
               f"{program} family 5").check()
    functions = column(host, "page_faults.incl")
    assert 230 - functions.get("<Lost>", 0) <= functions["scan"] <= 232
    assert not any("table" in name for name in column(host, FAULTS, "-data"))


def test_one_sample_for_each_of_many_faults_loses_nothing(host):
    collect(host, *EACH_FAULT, profiled(host), "faults", 20000)
    functions = column(host, FAULTS)
    assert functions["scan"] == 60000 and "<Lost>" not in functions


def test_what_overruns_the_kernels_buffer_is_in_the_total(host):
    notices = collect(host, *EACH_FAULT, profiled(host), "flood", 6000).stderr
    functions = column(host, FAULTS)
    assert functions["<Lost>"] > 0 and f"{functions['<Lost>']} of" in notices
    assert 18100 < functions["<Total>"] < 18200


def test_a_users_kept_and_lost_samples_make_the_total(host):
    allow_users(host)
    collect(host, *EACH_FAULT, profiled(host), "faults", 0, name="idle.er", root=False)
    around = column(host, FAULTS, name="idle.er")["<Total>"]
    # Stopped, the collector cannot empty its buffers.
    script = f"kill -STOP $PPID; {profiled(host)} faults 3000; kill -CONT $PPID"
    collect(host, *EACH_FAULT, "sh", "-c", script, root=False)
    functions = column(host, FAULTS)
    assert functions["<Lost>"] > 0 and "<Not-sampled>" not in functions
    assert 9000 + around < functions["<Total>"] < 9000 + around + 300
    assert f"{functions['<Lost>']} of {functions['<Total>']} events" in report(host).stdout


@BOTH_WAYS
def test_a_running_process_with_its_descendants(host, root):
    allow_users(host)
    user = "" if root else "setpriv --reuid=65534 --regid=65534 --clear-groups "
    host.shell(f"{user}sh -c '{profiled(host)} spin 9000; true' & sleep 0.1; "
               f"{user}cpctrace collect -o run.er -p hi -t 0.3 -P $! && kill -0 $!").check()
    functions = column(host, "cpu_clock.incl")
    assert functions["main"] >= functions["long_loop"] > 0
    assert ("user mode only" in report(host).stdout) == (not root)


@pytest.mark.parametrize("guest", ["6.12"], indirect=True)
def test_the_whole_machine(guest):
    guest.shell(f"mkfifo /tmp/go; (read pid < /tmp/go; {profiled(guest)} faults 100; kill $pid) & "
                "exec cpctrace collect -o run.er -h page_faults-user,1 -a "
                "sh -c 'echo $$ > /tmp/go; rm /tmp/go; exec sleep 100'").check()
    assert column(guest, "page_faults-user.excl")["scan"] == 300


def test_a_pid_namespace(host):
    host.run("unshare", "--pid", "--fork", "--mount-proc", host.cpctrace, "collect", "-o",
             "run.er", *EACH_FAULT, profiled(host), "family", 100).check()
    assert column(host, FAULTS)["scan"] == 600


@BOTH_WAYS
def test_faults_by_variable_mapping_and_page_size(host, root):
    allow_users(host)
    collect(host, *EACH_FAULT, profiled(host), "variable", 40, root=root)
    data = {row["symbol"] or row["mapping"]: row for row in rows(host, "-data")}
    assert (data["table"][FAULTS], data["table"]["mapping"]) == ("40", "profiled")
    assert "[stack]" in data and "libc.so.6" in data
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 3):
        assert data["table"]["page_size"] == "4096"


def test_a_stack_that_is_too_deep_is_marked_and_recursion_counts_once(host):
    collect(host, *EACH_FAULT, profiled(host), "deep", 600)
    stacks = report(host, "--format=folded").check()
    assert re.search(r"^<Truncated-stack>;deep;.*;faults;scan 30$", stacks.stdout, re.M)
    assert "cut off" in stacks.stderr
    assert 130 <= column(host, "page_faults.incl")["deep"] < 140


def test_cxx_and_rust_names(host):
    collect(host, *EACH_FAULT, host.workload("mangled"))
    functions = column(host, FAULTS)
    assert functions["shop::shelf<char>::put(int)"] == 100
    assert functions["shop::fill(shop::shelf<char>&, int)"] == 0
    assert functions["shop::store::restock"] == 200


def test_an_experiment_is_private_and_overwrites_nothing(host):
    host.shell("umask 0; cpctrace collect true; cpctrace collect true").check()
    first = host.scratch / "test.1.er"
    assert stat.S_IMODE(first.stat().st_mode) == 0o600 and (host.scratch / "test.2.er").exists()
    before = first.read_bytes()
    again = host.run(host.cpctrace, "collect", "-o", first, "touch", "ran")
    assert again.status == 1 and "exists already" in again.stderr
    assert report(host, "-o", first, name=first).status == 1
    assert first.read_bytes() == before and not (host.scratch / "ran").exists()


def test_a_killed_collector_leaves_what_it_had(host):
    host.shell(f"cpctrace collect -o run.er -h page_faults,1 sh -c '{profiled(host)} faults 100; "
               "sleep 1; kill -KILL $PPID'")
    assert column(host, FAULTS)["scan"] == 300
    assert "ends early" in report(host).stdout


def test_a_full_disk_leaves_what_fitted_and_lets_the_command_finish(host):
    script = f"{profiled(host)} faults 100; sleep 1; cat /dev/zero > disk/rest; touch end"
    full = host.run("unshare", "--mount", "sh", "-c", f"""
        mkdir disk; mount -t tmpfs -o size=256k none disk
        cpctrace collect -o disk/run.er -h page_faults,1 sh -c '{script}; /usr/bin/python3 -m this'
        status=$?; cp disk/run.er .; exit $status""")
    assert full.status == 1 and "run.er ends early" in full.stderr
    assert (host.scratch / "end").exists()
    assert column(host, FAULTS)["scan"] == 300


def test_progress_shows_only_on_a_terminal(host):
    command = "cpctrace collect sleep 0.7"
    terminal = f"/usr/bin/python3 -c 'import pty; pty.spawn(\"{command}\".split())'"
    assert "\033[K" in host.shell(terminal).check().stdout
    assert re.fullmatch(r"cpctrace: wrote test.1.er: .*\n", host.shell(
        "rm test.1.er; cpctrace collect true").check().stderr)


@pytest.mark.parametrize("arguments, status, words", [
    ("", 2, "nothing to sample"),
    ("-p fast true", 2, "-p takes"),
    ("-p off true", 2, "give some events"),
    ("-h page_faults,0 true", 2, "RATE"),
    ("-P 1 true", 2, "-P goes with neither"),
    ("-h page_fault,1 true", 1, "page_faults"),
    ("-h page_faults,1,page_faults,2 true", 1, "twice"),
    ("-p off -h cpu_clock,5 true", 1, "10000"),
    ("-h llm-sideways,hi true", 1, "llm-sideways: "),
    ("./absent", 1, "cannot run ./absent"),
])
def test_mistakes_leave_nothing_behind(host, arguments, status, words):
    result = host.shell(f"cpctrace collect {arguments}")
    assert result.status == status and words in result.stderr
    assert list(host.scratch.iterdir()) == []


@pytest.mark.parametrize("arguments, words", [
    (("-a", "true"), "-a needs root"),
    (("-h", "context_switches,1", "true"), "in the kernel needs root"),
])
def test_what_a_user_cannot_sample(host, arguments, words):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("the answer depends on kernel.perf_event_paranoid being 2")
    result = host.run(host.cpctrace, "collect", *arguments, root=False)
    assert result.status == 1 and words in result.stderr
