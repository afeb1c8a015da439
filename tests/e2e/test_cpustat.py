"""cpustat, trapstat, events and doctor, and the formats that they share."""

import json
import re

import pytest
from pytest import approx

from counting import count, promtool, rows
from guest.common import check_output

# Ends cpustat once the workload has run, which starts when cpustat has printed its first rows.
AROUND = """out=$(mktemp); cpctrace cpustat --format=csv -o $out {options} 0.02 &
    until [ -s $out ]; do sleep 0.01; done
    {command}; kill $!; wait $!; cat $out; rm $out"""


def test_solaris_command_lines_give_solaris_columns(machine):
    result = machine.run(machine.cpctrace, "cpustat", "-c", "pic0=page_faults,pic1=cpu_clock,sys",
                         "0.02", 3).check()
    header, *ticks, total = map(str.split, result.stdout.splitlines())
    assert header == ["time", "cpu", "event", "pic0", "pic1"]
    assert total[2] == "total" and len(ticks) == 3 * int(total[1])
    assert int(total[4]) == sum(int(tick[4]) for tick in ticks)
    assert int(total[4]) / 1e9 / int(total[1]) == approx(float(total[0]), rel=0.5)


def test_sets_take_turns_in_passes(host):
    result = host.run(host.cpctrace, "cpustat", "-ns", "-Tu", "-p", "0.05", "-c", "faults",
                      "-c", "faults,sys,nouser", "0.01", 2).check()
    assert re.findall(r" 0 +tick .*# (.*)", result.stdout) == ["faults", "faults,sys,nouser"] * 2
    assert len(re.findall(r"^\d{10}$", result.stdout, re.M)) == 4
    assert result.stdout.count("total") == 2 and "time" not in result.stdout


def test_every_fault_is_counted(machine):
    result = machine.shell(AROUND.format(options="-c page_faults",
                                         command=f"{machine.workload('touch_pages')} 5000"))
    assert int(rows(result, "total")[0]["page_faults"]) >= 5000


def test_twelve_rotating_events_agree_with_perf(guest):
    """Each tool watches a steady loop for an interval, of a length that it reports."""
    events = 12
    names = ["instructions", *(f"instructions#{n}" for n in range(2, events + 1))]
    result = guest.shell(f"""set -e
        perf --version >/dev/null
        {guest.workload('instruction_loop', '-static')} 90000000000 &
        perf stat -ax, -I 100 --interval-count 2 -e {','.join(['instructions:u'] * events)} 2>/tmp/p
        cpctrace cpustat --format=csv -c {','.join(['instructions'] * events)} 0.1 2 >/tmp/c
        kill $!; cat /tmp/c; cat /tmp/p >&2""")
    first, second = rows(result, "tick")
    ours = [int(second[name]) / (float(second["time"]) - float(first["time"])) for name in names]
    lines = [line.split(",") for line in result.stderr.splitlines() if "instructions:u" in line]
    seconds = float(lines[-1][0]) - float(lines[0][0])
    assert ours == approx([int(line[1]) / seconds for line in lines[events:]], rel=0.01)
    assert all(float(second[f"{name}.counted"]) < 0.7 for name in names)


def test_what_does_not_fit_beside_a_script_is_named(guest):
    probes = ",".join(f"cpc:::instructions-user-{n}000003" for n in range(1, 7))
    result = guest.shell(f"""cpctrace -q -n '{probes} {{ @ = count(); }}' -o script \\
        -c 'cpctrace cpustat -c instructions,page_faults 0.01 1'""").check()
    assert re.search(r"total +not counted +\d+$", result.stdout, re.M)
    assert "where instructions reads 'not counted' it did not fit" in result.stderr


def test_cpustat_and_cputrack_run_beside_each_other(guest):
    result = guest.shell(AROUND.format(
        options="-c instructions",
        command=f"cpctrace cputrack -c instructions {guest.workload('instruction_loop', '-static')}"
                " 10000000 >&2"))
    assert int(rows(result, "total")[0]["instructions"]) > 10_000_000
    assert int(re.search(r"exit +(\d+)$", result.stderr)[1]) == approx(10_000_000, rel=0.01)


def test_a_counter_that_lies_gives_no_zeros(guest):
    result = count(guest, "cpustat", "-c", "stalled_cycles_backend", "-M", "ipc,cache", "0.01", 1)
    [total] = rows(result, "total")
    assert total["stalled_cycles_backend"] == total["cache_hit%"] == ""
    assert float(total["ipc"]) > 0
    assert "stalled_cycles_backend has read 0" in result.stderr
    assert "no cache_hit%: this CPU cannot count" in result.stderr


def test_a_cpu_may_go_and_come_back(numa_guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    # With two CPUs the guest's clock jumps, so this waits for rows and not for a time.
    more_rows = "n=$(wc -l <$out); until [ $(wc -l <$out) -gt $((n + 5)) ]; do sleep 0.01; done"
    result = numa_guest.shell(AROUND.format(
        options="-c page_faults,cpu_clock,cycles,sys",
        command=f"echo 0 >{online}; {more_rows}; echo 1 >{online}; {more_rows}"))
    cpus = "".join(row["cpu"] for row in rows(result, "tick"))
    assert re.fullmatch("(01)+00+(01)+", cpus)
    assert all(int(row["cpu_clock"]) for row in rows(result))
    assert "CPU 1 went offline" in result.stderr and "CPU 1 came online" in result.stderr


def test_trapstat_counts_faults_and_interrupts_during_a_command(machine):
    result = count(machine, "trapstat", "-a", machine.workload("touch_pages"), 3000)
    last = [row for row in rows(result) if row["time"] == rows(result)[-1]["time"]]
    assert sum(int(row["count"]) for row in last if row["name"] == "user-page-faults") >= 3000
    assert {"tlb-shootdowns", "kernel-page-faults"} <= {row["name"] for row in last}
    timers = machine.run(machine.cpctrace, "trapstat", "-P", "0.05", 1).check().stdout
    assert re.search(r"^\d+ +\d+ +\w+ +\S*timer\S* +[1-9]\d*$", timers, re.M)


def test_trapstat_says_what_it_cannot_count(machine):
    if machine.has_pmu and not machine.is_guest:
        pytest.skip("what the host's PMU lacks is not known")
    text = machine.shell("cpctrace trapstat -T 0.01 1 2>&1").check().stdout
    if machine.is_guest:
        assert re.search(r"^ +0 k +all [-| ]+$", text, re.M)
        assert "dtsb-miss: this CPU does not implement dtlb_walk" in text
    else:
        assert "user-page-faults" in text and "no PMU" in text.splitlines()[0]
        data = machine.shell("cpctrace trapstat -t --format=json 0.01 1").check().stdout
        assert "no PMU" in json.loads(data)["notes"][0]


@pytest.mark.no_root
@pytest.mark.parametrize("model, alias, event", [
    ("skylake", "dtlbm", "PAPI_tlb_dm"), ("skylake", "l2dm", "PAPI_l2_tcm"),
    ("neoverse-n1", "l2dm", "PAPI_l2_dcm"), ("zen4", "insts", "instructions")])
def test_events_knows_the_aliases_of_collect(host, model, alias, event):
    assert [row["event"] for row in rows(count(host, "events", "--cpu", model, alias))] == [event]


def test_events_lists_what_opens(machine):
    events = {row["event"]: row for row in rows(count(machine, "events", "*s"))}
    assert (events["page_faults"]["minimum"], events["page_faults"]["precise"]) == ("1", "yes")
    assert ("instructions" in events) == machine.has_pmu
    if machine.is_guest:
        assert [events["instructions"][key] for key in ("native", "encoding", "minimum", "precise")
                ] == ["inst_retired", "0x8", "5000", "no"]
        assert "cache_misses" not in events
        assert "l2d_cache_access" not in events


@pytest.mark.no_root
@pytest.mark.parametrize("model, encodings", [
    ("skylake", "0xe08"), ("Ice-Lake", "0xe08"), ("sapphirerapids", "0xe12"),
    ("alderlake", "0xe12 0xe08"), ("zen2", "0xf045"), ("zen3", "0xf045"), ("zen4", "0xf045"),
    ("zen5", "0xf045"), ("neoverse-n1", "0x5"), ("neoverse-v2", "0x5")])
def test_events_answers_for_other_cpus(host, model, encodings):
    found = rows(count(host, "events", "--cpu", model, "dtlb_load_misses"), "dtlb_load_misses")
    assert [row["encoding"] for row in found] == encodings.split()


def test_doctor_finds_what_is_there(machine):
    result = machine.run(machine.cpctrace, "doctor", "--format=json").check()
    checks = {row["check"]: row for row in json.loads(result.stdout)["doctor"]}
    assert all(row["cost"] and row["remedy"] for row in checks.values()
               if row["status"] == "lacking")
    assert checks["privileges"]["status"] == checks["BTF"]["status"] == "ok"
    assert {"lockdown", "nodes"} <= checks.keys()
    assert (checks["PMU"]["status"] == "ok") == machine.has_pmu
    if machine.is_guest:
        assert checks["known loop"]["status"] == "ok"
        assert checks["free counters"]["finding"].startswith("6")
        assert "read 0 in a loop that causes them: stalled" in checks["events count"]["finding"]
        assert checks["user-space reads"]["remedy"] == "sysctl kernel.perf_user_access=1"


def test_doctors_remedy_for_user_space_reads_works(guest):
    result = guest.shell("""switch=/proc/sys/kernel/perf_user_access
        echo 1 >$switch; cpctrace doctor; echo 0 >$switch""").check()
    assert re.search("^user-space reads +ok", result.stdout, re.M)


@pytest.mark.parametrize("line, sample", [
    ("cpustat -c faults,faults,sys1 -c faults 0.01 4", "cpctrace_cpu_events_total{cpu="),
    ("cputrack -T 0.01 sleep 0.05", "cpctrace_process_events_total{pid="),
    ("trapstat 0.01 2", 'cpctrace_traps_total{cpu="0",name="user-page-faults"}'),
    ("events", 'cpctrace_event_info{event="page_faults"'),
    ("doctor", 'cpctrace_doctor_ok{check="privileges"} 1')])
def test_promtool_accepts_the_output(host, line, sample):
    command, _, options = line.partition(" ")
    run = f"cpctrace {command} --format=prometheus"
    result = host.shell(f"""set -e; {run} -o file.prom {options}; {run} {options} >piped
        {promtool()} check metrics <file.prom; {promtool()} check metrics <piped; ls""").check()
    assert result.stdout.split() == ["file.prom", "piped"]
    for name in result.stdout.split():
        text = (host.scratch / name).read_text()
        series = re.findall(r"^([^#].*) \S+$", text, re.M)
        assert sample in text and len(series) == len(set(series))


def test_promtool_accepts_metrics_and_tlb_figures(guest):
    guest.shell("""set -e; cpctrace cpustat -M ipc --format=prometheus -o ipc.prom 0.01 2
        cpctrace trapstat -T --format=prometheus -o tlb.prom 0.01 2""").check()
    assert 'cpctrace_cpu_metric{cpu="0",metric="ipc"' in (guest.scratch / "ipc.prom").read_text()
    for name in ("ipc.prom", "tlb.prom"):
        with open(guest.scratch / name) as text:
            check_output(promtool(), "check", "metrics", stdin=text)


@pytest.mark.no_root
@pytest.mark.parametrize("line, status, message", [
    ("cpustat 0", 2, "more than 0"),
    ("cpustat 1 x", 2, "whole number"),
    ("cpustat --format=xml", 2, "text|csv|json|prometheus"),
    ("cpustat -c", 2, "-c needs an argument"),
    ("cputrack", 2, "a command or -p PID"),
    ("cputrack -T0 -c faults -c cs true", 2, "take turns"),
    ("trapstat -c 1,", 2, "list of CPUs"),
    ("trapstat -e nothing", 1, "no trap 'nothing'"),
    ("trapstat ./nothing", 1, "cannot run ./nothing"),
    ("events --cpu sparc", 2, "zen5"),
    ("cputrack -e page_faults true", 2, "events go after -c"),
    ("--help >/dev/full", 1, "No space left"), ("events --help >/dev/full", 1, "No space left"),
    ("doctor --verbose", 2, "no option --verbose"),
    ("doctor -o no/where", 1, "cannot write to no/where")])
def test_mistakes_get_one_message(host, line, status, message):
    result = host.shell("cpctrace " + line)
    assert (result.status, result.stdout) == (status, "")
    assert message in result.stderr and result.stderr.count("cpctrace: ") == 1
