"""numatop --batch on any machine."""

import csv
import io
import json
import re

import pytest

from counting import promtool
from guest.common import check_output
from numa import read_report, row, start

MIB = 1 << 20


def test_one_node_still_gets_the_other_views(machine):
    result = machine.run(machine.cpctrace, "numatop", "--batch", "-t", 0.6, "-s", "high",
                         machine.workload("numa_user"), 12, 0, 0, "none", "it").check()
    report = result.stdout[result.stdout.index("\n") + 1:]
    assert report.split()[:2] == ["PID", "PROC"]
    assert re.findall(r"^\*\*\* ([^:]*?)(?::| \*\*\*)", report, re.M) == [
        "Advice", "Nodes", "From each node's CPUs to each node's memory", "By node", "Threads",
        "Memory areas", "Pages by node", "CPU time by code"]
    assert re.search(r" 12\.0M +12\.0M default \[anon\]", report)
    assert re.search(r"numa_user\.c:\d+ +read_pages", report)
    if "one node" in report:
        assert "None: no process is seen to be badly placed." in report


def test_cpu_time_and_threads_are_those_of_the_family(host):
    host.shell(start(host.workload("numa_user"), "other", 12, 0, 0, "none", "stranger") + f"""
        cpctrace numatop --format=json -o report.json sh -c '
            {host.workload("getppid_loop")} ms 700 >times & wait'; cat times""").check()
    report = read_report(host)
    assert {each["name"] for each in report["processes"]} - {"(ended)"} == {"sh", "getppid_loop"}
    assert row(report["processes"], name="getppid_loop")["cpu_percent"] > 5


def test_brief_processes_add_up_in_one_row(machine):
    """The children take twice the CPU time of their parent, and one of them is seen at work."""
    loop = machine.workload("getppid_loop")
    machine.shell(f"""cpctrace numatop --format=json -o report.json sh -c '
        {loop} ms 500; for i in $(seq 20); do {loop} ms 25; done; exec {loop} ms 500'""").check()
    *children, parent = sorted(read_report(machine)["processes"],
                               key=lambda each: each["pid"] or 1 << 30, reverse=True)
    assert row(children, name="(ended)")["cpu_percent"] > 0.5 * parent["cpu_percent"]
    assert sum(each["cpu_percent"] for each in children) == pytest.approx(
        2 * parent["cpu_percent"], rel=0.2)


def test_children_that_ended_earlier_are_not_charged(host):
    host.shell(f"""sh -c '{host.workload("getppid_loop")} ms 200; echo >ready; exec sleep 99' &
        until [ -e ready ]; do sleep 0.05; done
        cpctrace numatop -t 0.5 --format=json -o report.json -p $!""").check()
    assert len(read_report(host)["processes"]) == 1


def test_an_ordinary_user_sees_their_own_process(host):
    result = host.run("sh", "-c", start(host.workload("numa_user"), "pid", 12, 0, "00", "none")
                      + "cpctrace numatop -t 0.5 --format=json -p $pid", root=False).check()
    report = json.loads(result.stdout)
    assert len(report["threads"]) == 3 and report["areas"][0]["size_bytes"] == 12 * MIB
    assert report["functions"] or any("perf_event_paranoid" in note for note in report["notes"])


def test_another_users_pages_are_missing_and_not_zero(host):
    result = host.shell("""sleep 99 & setpriv --reuid=65534 --regid=65534 --clear-groups \\
        cpctrace numatop -t 0.2 --format=json -p $!""").check()
    report = json.loads(result.stdout)
    assert report["processes"][0]["away_percent"] is None and report["areas"] == []
    assert any("only root can see the pages" in note for note in report["notes"])


def test_a_pid_namespace_with_the_outer_proc(host):
    result = host.shell(f"""unshare --pid --fork --kill-child cpctrace numatop -t 0.5 \\
        --format=json -o report.json {host.workload("numa_user")} 12 0 0 none""").check()
    report = read_report(host)
    assert result.stderr == "" and report["processes"][0]["pid"] == 2
    assert len(report["threads"]) == 2 and max(each["tid"] for each in report["threads"]) < 20
    assert report["areas"][0]["size_bytes"] == 12 * MIB


@pytest.mark.parametrize("name", ["=1+1", "a) R 1 (\"b\n\033"])
def test_a_name_stays_text_in_every_format(host, name):
    host.shell(start(host.workload("numa_user"), "pid", 12, 0, 0, "none", name) + """
        for format in text csv json prometheus; do
            cpctrace numatop -t 0.2 -p $pid --format=$format -o out.$format &
            waited="$waited $!"
        done; wait $waited""").check()
    shown = name.replace("\n", r"\x0a").replace("\033", r"\x1b")
    text, table, data, metrics = ((host.scratch / f"out.{kind}").read_text()
                                  for kind in ("text", "csv", "json", "prometheus"))
    assert shown in text.splitlines()[1] and "\033" not in text + table + data + metrics
    assert next(csv.DictReader(io.StringIO(table)))["name"] == re.sub("^=", "'=", shown)
    assert json.loads(data)["processes"][0]["name"] == shown
    assert "cpctrace_numatop_area_pages_resident_bytes{" in metrics
    with open(host.scratch / "out.prometheus") as source:
        check_output(promtool(), "check", "metrics", stdin=source)


@pytest.mark.no_root
@pytest.mark.parametrize("arguments, status, message", [
    ("-s loud", 2, "-s takes normal|high|low, not 'loud'"),
    ("-t 0", 2, "at least 0.1 s"),
    ("-p 1 true", 2, "not both"),
    ("-p 4194305", 1, "4194305"),
    ("-d missing/dump true", 1, "No such file"),
    ("./missing", 1, "No such file"),
])
def test_a_mistake_is_named(host, arguments, status, message):
    result = host.shell(f"cpctrace numatop {arguments}")
    assert (result.status, result.stdout) == (status, "") and message in result.stderr
