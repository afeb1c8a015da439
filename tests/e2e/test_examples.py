"""The examples of the README, docs/ and --help really run. docs/testing.md gives the rules."""

import re
import shutil

import pytest

from guest.common import CHECKOUT, check_output
from guest.debian import KERNELS
from manual import COMMANDS, PAGES, examples_of_help, examples_of_page, help_of
from numa import start

# No test machine has these events. A misspelt one is not replaced, and so fails.
STAND_INS = {
    "cache_references": "page_faults", "cache_misses": "minor_faults", "dtlbm": "page_faults",
    "dTLB_load_misses": "page_faults", "mem_loads": "page_faults",
    "EC_ref": "page_faults", "EC_hit": "minor_faults",
    "cpc_source": "cpc_periods", "cpc_latency": "cpc_addr",
}
NEEDS = {"numa_guest": r"\bnumatop\b", "guest": r"\b(cycles|instructions|ipc)\b|\bfbt:"}

# cpctrace ends cleanly once it reads its signals from a descriptor.
INTERRUPTING = """
cpctrace() {
    "$program" "$@" &
    while ls -l /proc/$!/fd 2>/dev/null | grep -q -- '->'; do
        ls -l /proc/$!/fd 2>/dev/null | grep -q signalfd && sleep 0.1 && kill $! && break
        sleep 0.01
    done
    wait $!
}
"""
SERVER = """
rm -f ready
/usr/bin/python3 -c 'import signal; open("ready", "w"); signal.pause()' & server=$!
until [ -e ready ]; do sleep 0.01; done
"""


def place_of(example):
    return next((name for name in NEEDS if re.search(NEEDS[name], example.command)), "host")


def with_stand_ins(text):
    return re.sub(r"\w+", lambda word: STAND_INS.get(word[0], word[0]), text)


def furnish(machine):
    """What the examples take for granted."""
    folder = machine.scratch
    (folder / "build").mkdir()
    compile_demo = [*machine.compiler(False), "-O2", "-g", f"-DROUNDS={int(not machine.is_guest)}",
                    CHECKOUT / "demo/workload.c"]
    check_output(*compile_demo, "-o", folder / "program")
    check_output(*compile_demo, "-Dmix_bits=getCommand", "-o", folder / "redis-server")
    (folder / "start-server.sh").write_text("#!/bin/sh\nexec ./redis-server\n")
    (folder / "start-server.sh").chmod(0o755)
    (folder / "big.cc").write_text("int main() {}\n")
    (folder / "build/cpctrace").symlink_to(machine.cpctrace)
    shutil.copy(folder / "program", folder / "build/demo-workload")
    shutil.copy(machine.workload("touch_pages"), folder)
    shutil.copy(machine.workload("numa_user"), folder / "server")
    (folder / "Makefile").write_text("all:\n\t./program\n")
    (folder / "scripts").mkdir()
    for script in (CHECKOUT / "scripts").iterdir():
        (folder / "scripts" / script.name).write_text(with_stand_ins(script.read_text()))


def with_an_end(command):
    """For the guest, whose clock races while cpctrace starts, so that polling it takes minutes."""
    if re.match(r"(sudo )?cpctrace -", command):
        return command if " -c " in command else command + " -n 'tick-10ms { exit(0); }'"
    return re.sub(r"(?<![\d.]) [\d.]+$", r"\g<0> 1", command) if " cpustat " in command else command


def as_shell(machine, command):
    lines = [f"program={machine.cpctrace}", 'sudo() { "$@"; }']
    if machine.is_guest:
        command = with_an_end(command)
    elif not re.search(r"\./|build/| -- ", command):
        lines.append(INTERRUPTING)
    if "old.er" in command:
        lines.append('"$program" collect -p on -h page_faults,1 -o old.er ./program')
    if "1234" in command:
        lines.append(start("./server", "server", 64, 1, 0, "bind") if "numatop" in command
                     else "sleep 5 & server=$!" if machine.is_guest else SERVER)
    return "\n".join([*lines, command.replace("1234", "$server")])


def words_of(line):
    """Figures and addresses are all alike, rough or missing ones too."""
    return re.sub(r"\b[\da-f]{12,}\b|[\d.]*\d~?|(?<!\S)-(?!\S)", "0", line).split()


def run_examples(machine, examples):
    furnish(machine)
    for example in examples:
        is_lookup = example.command.startswith("cpctrace events")
        command = example.command if is_lookup else with_stand_ins(example.command)
        output = machine.shell(as_shell(machine, command)).check().stdout
        lines = [words_of(line) for line in output.splitlines()]
        for shown in example.output:
            assert words_of(shown) in lines, example.command


def pages_for(place):
    found = {page.name: [example for example in examples_of_page(page)
                         if place_of(example) == place] for page in PAGES}
    return [pytest.param(examples, id=name) for name, examples in found.items() if examples]


def help_examples_for(machine, place):
    return [example for command in COMMANDS
            for example in examples_of_help(help_of(machine, command))
            if place_of(example) == place]


@pytest.mark.parametrize("examples", pages_for("host"))
def test_page_on_the_host(host, examples):
    run_examples(host, examples)


@pytest.mark.parametrize("guest", KERNELS[-1:], indirect=True)
@pytest.mark.parametrize("examples", pages_for("guest"))
def test_page_in_the_guest(guest, examples):
    run_examples(guest, examples)


@pytest.mark.parametrize("numa_guest", KERNELS[:1], indirect=True)
@pytest.mark.parametrize("examples", pages_for("numa_guest"))
def test_page_on_two_nodes(numa_guest, examples):
    run_examples(numa_guest, examples)


def test_help_on_the_host(host):
    run_examples(host, help_examples_for(host, "host"))


@pytest.mark.parametrize("guest", KERNELS[-1:], indirect=True)
def test_help_in_the_guest(guest):
    run_examples(guest, help_examples_for(guest, "guest"))


@pytest.mark.parametrize("numa_guest", KERNELS[:1], indirect=True)
def test_help_on_two_nodes(numa_guest):
    run_examples(numa_guest, help_examples_for(numa_guest, "numa_guest"))


@pytest.mark.no_root
@pytest.mark.parametrize("event", ["cache_references", "cache_misses", "dtlbm", "dTLB_load_misses"])
def test_replaced_events_exist(host, event):
    host.shell(f"cpctrace events --cpu skylake {event}").check()


@pytest.mark.no_root
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / path if path else page
        titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
        anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
        assert not anchor or anchor in anchors, path
    for target in re.findall(r"(?:`|^    )(?:sudo )?make (\w+)", text, re.M):
        assert f"\n{target}:" in (CHECKOUT / "Makefile").read_text()
