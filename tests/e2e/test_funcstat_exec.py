"""With -m, funcstat follows exec, and the programs cannot tell."""

import csv
import re
import shutil

import pytest

TOUCHING = ("-e", "page-faults,time", "-m", "touch_pages", "-f", "touch_pages")


def funcstat(machine, *arguments, **options):
    result = machine.run(machine.cpctrace, "funcstat", "--format=csv", "-o", "table.csv",
                         *arguments, **options)
    with open(machine.scratch / "table.csv") as table:
        return result, {row["function"]: row for row in csv.DictReader(table)}


@pytest.fixture
def toucher(machine):
    shutil.copy(machine.workload("touch_pages"), machine.scratch)


def test_programs_are_followed_through_others(machine, toucher):
    env = "/usr/bin/setpriv"
    result, rows = funcstat(machine, *TOUCHING, "--", env, env, "./touch_pages", 300)
    assert result.check().stderr == ""
    row = rows["touch_pages"]
    assert (row["calls"], row["page-faults.excl"], row["module"]) == ("1", "300", "touch_pages")


@pytest.mark.parametrize("root", [True, False], ids=["root", "user"])
def test_scripts_forks_and_spawns_add_up(host, root):
    shutil.copy(host.workload("touch_pages"), host.scratch)
    (host.scratch / "Makefile").write_text("all: a b\na b:\n\t@./touch_pages 1000\n")
    (host.scratch / "wrapper").write_text(
        "#!/bin/sh\n./touch_pages 1; ./touch_pages 20 & make -sj2; wait; exec ./touch_pages 300\n")
    (host.scratch / "wrapper").chmod(0o755)
    result, rows = funcstat(host, *TOUCHING, "--", "env", "./wrapper", root=root)
    assert result.check().stderr == ""
    assert (rows["touch_pages"]["calls"], rows["touch_pages"]["page-faults.excl"]) == ("5", "2321")


def test_time_ends_where_a_program_is_left(host):
    result, rows = funcstat(host, "-e", "time", "-m", "libc", "-f", "execvp", "-f", "nanosleep",
                            "--", "env", "sleep", "1")
    result.check()
    assert int(rows["execvp"]["time.incl"]) < 10**9 <= int(rows["nanosleep"]["time.incl"])


@pytest.mark.parametrize("flags, reason", [((), None), (("-static",), "static")])
def test_the_next_programs_surroundings_are_its_own(host, flags, reason):
    line = ("env", "-i", "LD_PRELOAD=libm.so.6", "A=b", host.workload("contortions", *flags),
            "surroundings")
    result, _ = funcstat(host, "-e", "time", "-m", "libc", "-f", "exit", "--", *line)
    assert result.check().stdout == host.run(*line).stdout
    assert (f"(contortions): the program is {reason}" in result.stderr) == bool(reason)


def test_a_process_that_changes_its_user_is_left_with_a_note(host):
    result, _ = funcstat(host, "-e", "time", "-m", "libc", "-f", "exit", "--",
                         "setpriv", "--reuid=65534", "sh", "-c", "env; ls /proc/self/fd")
    assert "changed its user" in result.check().stderr
    assert "CPCTRACE_AGENT" not in result.stdout and result.stdout.endswith("0\n1\n2\n3\n")


def test_without_m_the_programs_are_named(host):
    result, _ = funcstat(host, "-e", "time", "--", "bash", "-c", "/bin/true; sleep 0; exit 0")
    assert "(sleep, true): to measure one, name it with -m" in result.check().stderr


def test_a_program_is_also_known_by_its_link(host):
    (host.scratch / "alias").symlink_to(host.workload("touch_pages"))
    result, rows = funcstat(host, "-e", "time", "-m", "alias", "--", "env", "./alias", 1)
    assert result.status == 0 and rows["touch_pages"]["calls"] == "1"


@pytest.mark.parametrize("choice, hint", [(("-m", "sleeep"), "it ran env, sleep"),
                                          (("-f", "nanosleep"), "add -m libc.so.6")])
def test_a_wrong_choice_gets_a_hint_and_spares_the_earlier_table(host, choice, hint):
    (host.scratch / "table.csv").write_text("function\nearlier\n")
    result, rows = funcstat(host, *choice, "--", "env", "sleep", 0)
    assert result.status == 1 and hint in result.stderr and list(rows) == ["earlier"]


def test_a_debugger_would_not_take_the_agent_for_a_descriptor_of_its_own(host):
    """It opens a library by the name that the dynamic linker has, before any constructor runs."""
    result, _ = funcstat(host, *TOUCHING, "--", "env", "LD_DEBUG=files",
                         host.workload("touch_pages"), 1)
    assert re.search(r"file=/proc/\d+/", result.check().stderr)
    assert "file=/proc/self" not in result.stderr
