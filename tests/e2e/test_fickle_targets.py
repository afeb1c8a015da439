"""A target that is killed, or runs a program, at any step of attaching."""

import re
import shutil

import pytest

from jobs import IS_EXHAUSTIVE

COMMANDS = {
    "pid": ("-n 'pid$target::work:entry { @ = count(); } tick-20ms { exit(0); }'", "-p", "-c"),
    "usdt": ("-n 'coat$target::: { @[ustack(1)] = count(); } tick-20ms { exit(0); }'", "-p", "-c"),
    "funcstat": ("funcstat -e page-faults -f work", "-p", "--"),
    "collect": ("collect -o run.er -t 0.02", "-P", "--"),
    "cputrack": ("cputrack -c page_faults -T 0.01 -N 2", "-p", "--"),
}
DEEDS = {
    "exits": "kill -9 $TARGET; while grep -qs 'State:.[RSDt]' /proc/$TARGET/status; do :; done",
    "execs": "kill -USR1 $TARGET 2>&-; until grep -q turned said; do :; done",
}
KILL_CHILD = f"""for TARGET in $(cat /proc/$VICTIM/task/$VICTIM/children); do
    {DEEDS["exits"]}; done"""
TRUE_CAUSES = "was killed|has exited|has ended|no process|No such process|ended before"
STEPS = [*range(1, 80), 150, 300] if IS_EXHAUSTIVE else [4, 25]


def interfere(host, step, deed, command, before=""):
    (host.scratch / "run.er").unlink(missing_ok=True)
    (host.scratch / "deed").write_text(deed)
    result = host.shell(f"""{before}
        {host.workload("saboteur")} bpf,perf_event_open,ptrace,openat {step} '. ./deed' \\
            cpctrace {command}""", timeout=60)
    assert "orphans=0" in result.stderr
    assert result.status in (0, 137) or (result.status == 1 and
                                         re.search(TRUE_CAUSES, result.stderr))


@pytest.mark.parametrize("deed", DEEDS)
@pytest.mark.parametrize("name", COMMANDS)
def test_a_running_target(host, name, deed):
    shutil.copy(host.workload("turncoat"), host.scratch)
    arguments, option, _ = COMMANDS[name]
    for step in STEPS:
        # In case there are fewer steps, it ends by itself.
        interfere(host, step, DEEDS[deed], f"{arguments} {option} $TARGET", """: >said
            ./turncoat >said & export TARGET=$!; until grep -q ready said; do :; done
            (sleep 0.5; kill -USR1 $TARGET) &""")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_that_is_killed(host, name):
    shutil.copy(host.workload("turncoat"), host.scratch)
    arguments, _, option = COMMANDS[name]
    command = "'./turncoat again'" if option == "-c" else "./turncoat again"
    for step in STEPS:
        interfere(host, step, KILL_CHILD, f"{arguments} {option} {command}")
