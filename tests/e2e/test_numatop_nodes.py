"""numatop on two real nodes."""

import pytest

from numa import line_of, read_report, row, start

MIB = 1 << 20
PAGES = 3072
REPORT = "cpctrace numatop --format=json -o report.json"
EAGER_SCANS = """mount -t debugfs debugfs /sys/kernel/debug
    cd /sys/kernel/debug/sched/numa_balancing
    echo 10 >scan_delay_ms; echo 10 >scan_period_min_ms; echo 20 >scan_period_max_ms"""
NO_SCANS = "echo 0 >/proc/sys/kernel/numa_balancing"
# Leaves the advice for $pid in $command and $restart_command.
ASK = f"""{REPORT} -t 0.4 -p $pid
    for key in command restart_command; do
        eval "$key=\\$(sed -n 's/.*\\"'$key'\\": \\"\\([^\\"]*\\)\\".*/\\1/p' report.json)"
    done; mv report.json before.json
"""


def report_on_job(guest, job, *options):
    """The job's end is the report's. What it has started runs on."""
    (guest.scratch / "job").write_text(job)
    guest.shell(f"{REPORT} {' '.join(options)} sh job").check()
    return read_report(guest)


def until_scanned(*variables):
    """The kernel takes its own time. Starting takes a fault for each page, and a few more."""
    return "sleep 1.5\n" + "".join(
        f"until [ $(cut -d' ' -f10 /proc/${variable}/stat) -gt {2 * PAGES + 500} ]\n"
        "do sleep 0.1; done\n" for variable in variables)


def test_local_remote_and_shared_are_told_apart(numa_guest):
    numa_guest.configure(EAGER_SCANS)
    program = numa_guest.workload("numa_user")
    places = {"local": (0, "0"), "remote": (1, "0"), "shared": (0, "01")}
    job = "".join(start(program, name, 12, *place, "watched", name)
                  for name, place in places.items())
    report = report_on_job(numa_guest, job + until_scanned(*places), "--sort=away")
    local, remote, shared = (row(report["processes"], name=name) for name in places)
    assert [each["advice"] for each in (local, remote, shared)] == [None, "away", "shared"]
    assert {each["name"] for each in report["advice"]} == {"remote", "shared"}
    assert local["away_percent"] < 2 and remote["away_percent"] > 98
    assert report["processes"].index(remote) < report["processes"].index(shared)
    assert 30 < shared["away_percent"] < 70
    assert (shared["runs_on"], shared["memory_on"]) == ("0,1", "0")

    # Every page takes one fault in each scan, and a few others do too.
    assert local["local_fault_pages"] >= PAGES > 100 > local["remote_fault_pages"]
    assert remote["remote_fault_pages"] >= PAGES > 100 > remote["local_fault_pages"]
    assert min(shared["remote_fault_pages"], shared["local_fault_pages"]) > PAGES / 4
    assert remote["rma"] is None and "not access counts" in report["notes"][0]

    area = next(each for each in report["areas"] if each["pid"] == remote["pid"])
    assert (area["size_bytes"], area["remote_percent"]) == (12 * MIB, 100)
    assert area["fault_percent"] > 95
    pages = row(report["area_pages"], pid=remote["pid"], address=area["address"])
    assert (pages["node"], pages["resident_bytes"]) == (1, 12 * MIB)

    line = next(each for each in report["lines"] if each["pid"] == remote["pid"])
    assert (line["measure"], line["function"]) == ("remote", "read_pages")
    assert line["line"].endswith(line_of("the access")) and line["percent"] > 95
    stack = next(each for each in report["stacks"] if each["pid"] == remote["pid"])["stack"]
    assert line_of("the call") in stack.split(" < ")[1]

    assert row(report["fault_matrix"], cpu_node=1, memory_node=0)["percent"] > 1
    assert row(report["fault_matrix"], cpu_node=1, memory_node=1)["percent"] < 1
    assert row(report["distances"], cpu_node=0, memory_node=1)["distance"] == 20


def test_pages_that_the_kernel_moves_were_remote(numa_guest):
    numa_guest.configure(EAGER_SCANS)
    started = start(numa_guest.workload("numa_user"), "pid", 12, 1, 0, "none")
    report = report_on_job(numa_guest, started + until_scanned("pid"))
    process = row(report["processes"], name="numa_user")
    assert process["remote_fault_pages"] >= PAGES and process["advice"] is None
    assert row(report["fault_matrix"], cpu_node=0, memory_node=1)["percent"] > 10


def test_a_report_has_the_pages_where_they_are_at_its_end(numa_guest):
    started = start(numa_guest.workload("numa_user"), "pid", 64, 1, 0, "bind")
    report = report_on_job(numa_guest, started + "sleep 1.5; migratepages $pid 1 0")
    process = row(report["processes"], name="numa_user")
    assert (process["memory_on"], process["advice"], process["pages_outdated"]) == ("0", None, 0)


@pytest.mark.parametrize("confined, mends", [(False, "taskset"), (True, "migratepages")])
def test_the_advised_command_makes_a_remote_process_local(numa_guest, confined, mends):
    program = numa_guest.workload("numa_user")
    if confined:
        numa_guest.configure("""mount -t cgroup2 cgroup2 /sys/fs/cgroup; cd /sys/fs/cgroup
            echo +cpuset >cgroup.subtree_control; mkdir box; echo 0 >box/cpuset.cpus""")
    confine = "echo $pid >/sys/fs/cgroup/box/cgroup.procs\n" if confined else ""
    numa_guest.shell(start(program, "pid", 12, 1, 0, "bind") + confine + ASK + f"""
        sh -ec "$command" && {REPORT} -t 0.4 -p $pid""").check()
    before, after = read_report(numa_guest, "before.json"), read_report(numa_guest)
    assert before["advice"][0]["command"].startswith(mends)
    assert before["processes"][0]["away_percent"] > 98
    assert after["processes"][0]["away_percent"] < 2 and after["advice"] == []
    # Bound pages take no hint faults, so the code is named by its CPU time, and says so.
    assert (before["lines"][0]["measure"], before["lines"][0]["function"]) == ("time", "read_pages")


def test_a_process_larger_than_a_node_is_interleaved(numa_guest):
    numa_guest.configure(NO_SCANS)
    numa_guest.shell(start(numa_guest.workload("numa_user"), "pid", 600, 0, 0, "none") + ASK + f"""
        kill $pid; wait
        said=$(mktemp); $restart_command >$said & pid=$!
        until [ -s $said ]; do sleep 0.05; done; {REPORT} -t 0.4 -p $pid""").check()
    before, after = read_report(numa_guest, "before.json"), read_report(numa_guest)
    assert (before["advice"][0]["cause"], before["advice"][0]["command"]) == ("too-large", None)
    assert after["areas"][0]["policy"] == "interleave:0-1" and after["advice"] == []
    assert any("kernel.numa_balancing is 0" in note for note in after["notes"])


def test_an_ordinary_user_gets_placement_and_advice(numa_guest):
    started = start(numa_guest.workload("numa_user"), "pid", 12, 1, 0, "bind")
    result = numa_guest.run("sh", "-c", started + "cpctrace numatop -t 0.4", root=False).check()
    assert result.stdout.split()[:5] == ["PID", "PROC", "CPU%", "RSS", "AWAY%"]
    assert "(numa_user): it runs away from its memory" in result.stdout
    assert "    taskset -a -p -c 1 " in result.stdout
    assert "No hint faults: they need root." in result.stdout


def test_it_leaves_the_settings_and_the_process_alone(numa_guest):
    facts = """cat /proc/sys/kernel/numa_balancing /proc/sys/kernel/perf_event_paranoid /proc/mounts
        grep _allowed /proc/$pid/status; grep anon=3072 /proc/$pid/numa_maps"""
    numa_guest.shell(start(numa_guest.workload("numa_user"), "pid", 12, 1, 0, "bind") + f"""
        ({facts}) >before; {REPORT} -t 0.3; ({facts}) >after; cmp before after""").check()
    assert row(read_report(numa_guest)["advice"], name="numa_user")
    assert "N1=3072" in (numa_guest.scratch / "after").read_text()


def test_it_runs_beside_a_script_that_takes_all_counters(guest):
    guest.use_overflow_workaround()
    program = guest.workload("instruction_loop")
    probes = ",".join(f"cpc:::instructions-user-{100000 + n}" for n in range(6))
    result = guest.shell(f"""
        {REPORT} {program} 150000000; mv report.json alone.json
        cpctrace -q -n '{probes} /execname == "instruction_loo"/ {{ @ = count(); }}
            END {{ printa("fired=%@d\\n", @); }}' -c '{REPORT} {program} 50000000'""").check()
    assert 0.8 < read_report(guest, "alone.json")["processes"][0]["cpi"] < 1.2
    assert result.number("fired") == pytest.approx(6 * 500, rel=0.02)
    crowded = read_report(guest)
    assert crowded["processes"][0]["cpi"] is None
    assert any("instructions was not counted" in note for note in crowded["notes"])
