"""report tells processes and programs apart."""

import re
import shutil

import pytest

from experiments import EACH_FAULT, collect, column, flat_profile, report, write_experiment

FAULTS = "page_faults.excl"
START_UP = 300  # the most faults that a small program takes by itself


def collect_family(machine, **options):
    for name in ("first", "second"):
        shutil.copy(machine.workload("touch_pages"), machine.scratch / name)
    script = "echo pid=$$; ./first 1000; ./first 2000; exec ./second 4000"
    return collect(machine, *EACH_FAULT, "sh", "-c", script, **options).number("pid")


def test_faults_go_to_the_program_that_took_them(host):
    pid = collect_family(host)
    programs = column(host, FAULTS, "-programs")
    assert 3000 < programs["first"] < 3000 + 2 * START_UP
    assert 4000 < programs["second"] < 4000 + START_UP
    assert sum(programs.values()) == 2 * programs["<Total>"]

    processes = column(host, FAULTS, "-processes")
    assert processes[f"second, pid {pid}"] == programs["second"]
    assert sorted(faults // 1000 for name, faults in processes.items()
                  if re.fullmatch(r"first, pid \d+", name)) == [1, 2]

    def touched(wanted):
        rows = column(host, FAULTS, "-process", wanted)
        return [faults for name, faults in rows.items() if name.startswith("touch_pages")]
    assert (touched("first"), touched("s*d"), touched(pid)) == ([3000], [4000], [4000])
    assert re.search(r"touch_pages.* 3000\n",
                     report(host, "--format=folded", "-process", "first").check().stdout)
    assert "did you mean 'first'" in report(host, "-process", "frist").stderr


@pytest.mark.parametrize("arguments", [("-processes",), ("-process", "app")])
def test_an_older_experiment_is_not_split(host, arguments):
    write_experiment(host.scratch / "run.er", *flat_profile(1, {"scan": 1}))
    refusal = report(host, *arguments)
    assert refusal.status == 1 and "does not say which process" in refusal.stderr
