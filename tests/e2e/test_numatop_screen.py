"""numatop's full screen, driven in tmux."""

import re

import pytest

from numa import line_of, start

ODD_NAME = "a\033]0;b\007\n\033[2J"
# `press KEY TEXT` waits for the text, and keeps the screen under the name of the step.
TMUX = r"""
export LANG=C.UTF-8 SHELL=/bin/sh TMUX_TMPDIR=$(mktemp -d)
unset TMUX NO_COLOR
trap 'tmux kill-server; rm -rf $TMUX_TMPDIR' EXIT
step=0
await() {
    step=$((step + 1)) tries=0
    until tmux capture-pane -p >screen$step && grep -qF -e "$1" screen$step; do
        tries=$((tries + 1))
        [ $tries -lt 300 ] || { echo "no '$1' in:"; cat screen$step; exit 1; }
        sleep 0.1
    done
    tmux capture-pane -p -e >colours$step
}
press() { tmux send-keys "$1"; await "$2"; }
# Runs a line between two readings of the terminal's modes, and then shows its status.
open() {
    tmux -f /dev/null new -d -x "$1" -y "$2" "echo earlier; stty -g >modes1; $3
        status=\$?; stty -g >modes2; echo ended=\$status; sleep 999"
}
"""


def screens(machine, text, kind="screen"):
    machine.shell(TMUX + text).check()
    count = len(list(machine.scratch.glob("screen*")))
    return [(machine.scratch / f"{kind}{step}").read_text() for step in range(1, count + 1)]


def assert_restored(machine, screen):
    assert screen.startswith("earlier\n") and "cpctrace numatop:" not in screen
    assert (machine.scratch / "modes1").read_text() == (machine.scratch / "modes2").read_text()


def words(screen, line):
    return screen.splitlines()[line].split()


def test_keys_lead_from_a_remote_process_to_its_line_and_its_remedy(numa_guest):
    numa_guest.configure("mkdir /dev/pts; mount -t devpts devpts /dev/pts")
    program = numa_guest.workload("numa_user")
    home, ranked, areas, area, code, advice, nodes, matrix, _, _ = screens(
        numa_guest, start(program, "pid", 12, 1, 0, "watched", "remote")
        + start(program, "other", 12, 1, 1, "watched", "local") + """
        open 80 24 'cpctrace numatop'; await 'badly placed'
        press 6 'by AWAY%'; press l 'Memory areas'; press Enter 'Pages by node'
        press c 'scan numa_user.c'; press a Remedy; press n MEM.FREE; press m Distance
        press h 'Processes, by'; press q ended=0""")
    assert "2 nodes, 2 CPUs" in home and words(home, 2)[:3] == ["PID", "PROC", "R.FAULTS"]
    assert words(ranked, 3)[1] == "remote" and float(words(ranked, 3)[-1]) > 98
    assert re.search(r"\x1b\[31m.* remote ", (numa_guest.scratch / "colours1").read_text())
    assert words(areas, 3)[-3:] == ["0", "12.0M", "[anon]"]
    assert words(area, 4)[:3] == ["1", "12.0M", "100.0"]
    assert re.search(r"numa_user\.c:\d+ +read_pages", code) and line_of("the call") in code
    assert "    taskset -a -p -c 1 " in advice and "(local)" not in advice
    assert [words(nodes, line)[0] for line in (3, 4)] == ["0", "1"]
    assert "TO.0   TO.1" in matrix
    for screen in (home, ranked, areas, area, nodes, matrix):
        assert "Evidence: " in screen and not re.search(">$", screen, re.M)


@pytest.mark.parametrize("width, height", [(80, 24), (160, 50)])
def test_every_view_fits_and_a_name_stays_text(host, width, height):
    started = start(host.workload("numa_user"), "pid", 12, 0, "00", "none", ODD_NAME)
    shown = screens(host, started + f"""
        open {width} {height} "cpctrace numatop -p $pid -d dump"; await AWAY%
        press Enter 'By node'; press Enter LWP; press Down LWP; press Enter ', thread '
        press B LWP; press L '[stack]'; press D PAGES%; press C 'scan numa_user.c'
        press N MEM.FREE; press Enter Writeback; press M Distance; press A 'None: no process'
        press '?' 'No hint faults'; press H 'Processes, by'; press 5 'by CPU%'
        press O 'changes no setting'; tmux display -p '#T' >title; press Q ended=0""")
    for screen in shown[:-1]:
        lines = screen.splitlines()
        assert len(lines) == height and lines[0].startswith("cpctrace numatop: 1 node")
        assert lines[1].startswith("*** ") and lines[-1].startswith("Q quit")
    assert words(shown[0], 3)[1] == r"a\x1b]0;b\x07\+" and "one node" in shown[0]
    assert r"(a\x1b]0;b\x07\x0a\x1b[2J)" in shown[1]
    assert (host.scratch / "title").read_text() != "b\n"
    assert f", thread {words(shown[3], 4)[0]} " in shown[4]
    assert ("POLICY" in shown[6]) == (width > 80)
    assert_restored(host, shown[-1])
    dump = (host.scratch / "dump").read_text()
    assert "\033" not in dump and "*** Processes, by CPU% ***" in dump and "*** Help ***" in dump


def test_it_follows_the_size_of_the_terminal_and_scrolls(host):
    _, first, last, large, tiny, back, _ = screens(host, """
        (for i in $(seq 40); do sleep 999 & done; wait) & pid=$!
        open 80 24 "cpctrace numatop -i 0.2 -p $pid"; await 'of 42)'; await '(lines 1-'
        press End '-42 of 42)'
        tmux resize-window -x 120 -y 60; await 'Q quit'
        until [ "$(tmux capture-pane -p | grep -c ' sleep ')" = 40 ]; do sleep 0.1; done
        tmux capture-pane -p >screen$step
        tmux resize-window -x 20 -y 5; await 'Too small'
        tmux resize-window -x 80 -y 24; await 'of 42)'; press q ended=0""")
    assert words(first, 2)[0] == words(last, 2)[0] == "PID" and words(first, 3) != words(last, 3)
    assert large.splitlines()[59].startswith("Q quit") and "(lines" not in large
    assert tiny.split() == ["Too", "small"] and back.splitlines()[23].startswith("Q quit")


@pytest.mark.parametrize("signal, status", [("INT", 0), ("TERM", 0), ("QUIT", 131), ("SEGV", 139),
                                            ("USR1", 138)])
def test_the_terminal_is_put_back_after_a_signal(host, signal, status):
    *_, last = screens(host, f"""sleep 999 & pid=$!
        open 80 24 "ulimit -c 0; sh -c 'echo \\$\\$ >pid; exec cpctrace numatop -p $pid'"
        await AWAY%; kill -{signal} $(cat pid); await ended={status}
        tmux display -p '#{{cursor_flag}}' >cursor""")
    assert_restored(host, last)
    assert (host.scratch / "cursor").read_text() == "1\n"


def test_a_commands_output_waits_and_its_last_figures_stay(host):
    ended, areas, last = screens(host, f"""
        open 80 24 "cpctrace numatop sh -c 'echo said; exec {host.workload('getppid_loop')} ms 700'"
        await 'The process has ended'; press l 'Memory areas'; press q ended=0""")
    assert "said" not in ended and words(ended, 3)[1] == "getppid_loop"
    assert float(words(ended, 3)[2]) > 0 and "[stack]" in areas
    assert "\nsaid\ncalls=" in last
    assert_restored(host, last)


def test_it_ends_by_itself_and_refuses_a_terminal_that_cannot_show_it(host):
    last, = screens(host, """sleep 999 & pid=$!
        open 120 24 "cpctrace numatop -t 0.3 -p $pid && TERM=dumb cpctrace numatop -p $pid"
        await ended=1""")
    assert "the terminal type 'dumb' is unknown, or cannot show a full screen" in last
    assert_restored(host, last)
