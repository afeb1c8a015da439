"""What is printed, and that text from traced programs stays text."""

import re
import shlex

import pytest

from scripts import SEEK, begin, run_quietly, seeking

CHDIR = "syscall::chdir:entry /pid == $target/"


def changing_to(machine, *paths):
    return "-c", shlex.join([str(machine.workload("system_calls", "-pthread")), "chdir", *paths])


def test_printf_conversions(host):
    cases = [
        ('"%5d|%-5d|%05d|%+d", 42, 42, 42, 42', "   42|42   |00042|+42"),
        ('"%x %#X %o %u", -1, 255, 8, -1', "ffffffff 0XFF 10 4294967295"),
        ('"%d %i %hhd %lld", 1ul << 63, 1ul << 63, 511, -1ll', f"{2**63} {-2**63} -1 -1"),
        ('"%*d|%-*d|%.*s|%5.1s", 4, 1, 3, 2, 2, "abc", "xyz"', "   1|2  |ab|    x"),
        ('"%c%C %S %% %p", 65, 10, "a\\tb", (void *)255', "A\\n a\\tb % ff"),
        ('"%Y", 86400 * 1000000000', "1970 Jan  2 00:00:00"),
    ]
    body = "".join(f'printf({arguments}); trace("\\n");' for arguments, _ in cases)
    result = host.run("env", "TZ=UTC", host.cpctrace, "-qn", f"BEGIN {{ {body} exit(0); }}").check()
    assert result.stdout.splitlines()[:-1] == [text for _, text in cases]


def test_probes_are_named_unless_quiet(host):
    result = host.trace('BEGIN { trace(7); trace("a"); } BEGIN { x = 1; } BEGIN { } '
                        "BEGIN { if (x == 2) trace(0); } BEGIN { exit(0); }").check()
    assert result.stderr == "cpctrace: description 'BEGIN' matched 5 probes\n"
    line = f"  C      1 {':BEGIN':>32} "
    assert re.sub(r"(?m)^ *\d+ ", "  C ", result.stdout).split("\n") == [
        "CPU     ID                    FUNCTION:NAME",
        f"{line} {7:10}  {'a':33}", line, line, "", ""]


def test_flow_indentation(host):
    result = host.trace("syscall::lseek: /pid == $target/", "-F", *seeking(host, 1)).check()
    assert [line[3:].rstrip() for line in result.stdout.splitlines()] == [
        " FUNCTION", "  => lseek", "  <= lseek", ""]


def test_tracemem_and_print(host):
    declarations = "struct s { char name[4]; int zero; enum { NO, YES } is; short *p; } s;"
    fill = 's.name = "ab"; s.is = YES; s.p = (short *)16;'
    dumped = begin(host, f"{fill} tracemem(s.name, 12, 10)", declarations=declarations)
    assert dumped.split("\n") == [
        "", "             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef",
        "         0: 61 62 00 00 00 00 00 00 01 00                    ab........", ""]
    printed = begin(host, f"{fill} print(s)", declarations=declarations)
    assert [line[44:] for line in printed.split("\n")] == [
        "", "(struct s) {", " .name = (char [4]) [", "  (char)'a',", "  (char)'b',", " ],",
        " .is = (enum)YES,", " .p = (short *)0x10,", "}", ""]


def test_traced_text_cannot_drive_a_terminal(host):
    output = run_quietly(host, f"""{CHDIR} {{
        this->s = copyinstr(arg0); @[this->s] = count();
        printf("\\033[1m%s %s %c\\n", "\\033[m", this->s, this->s[0]); trace(this->s);
    }}""", *changing_to(host, "\033[2Jé\r"))
    shown = "\\x1b[2Jé\\x0d"
    assert output.split() == ["\033[1m\033[m", shown, "\\x1b", shown, shown, "1"]


@pytest.mark.parametrize("command, around", [
    ("printf '[%%s]' %s", "[{}]"), ("printf '[%%s]' \\\"<%s>\\\"", "[<{}>]"),
    ("printf '[%%s]' '<%s>'", "[<{}>]"), ("printf '[%%s]' \\\"$(printf %%s %s)\\\"", "[{}]"),
])
def test_traced_text_reaches_the_shell_as_text(host, command, around):
    hostile = "a  b; touch x $(touch y) `touch z` ' \" * \\"
    output = run_quietly(host, f'{CHDIR} {{ system("{command}", copyinstr(arg0)); }}', "-w",
                         *changing_to(host, hostile))
    assert output == around.format(hostile) + "\n"
    assert [path.name for path in host.scratch.iterdir()] == ["script.d"]


def test_system_keeps_its_place_in_the_output(host):
    assert begin(host, 'trace("a"); system("%s %d", "echo", 1); trace("b")', "-w") == "a1\nb"


def test_raise_signals_the_traced_process(machine):
    result = machine.trace(f"{SEEK} {{ raise(SIGUSR1); }}", "-qw", *seeking(machine, 10**9)).check()
    assert "was killed by signal 10" in result.stderr


def test_stop_stops_the_traced_process(host):
    output = run_quietly(host, f"""{SEEK} {{ stop();
        system("until grep -q stopped /proc/%d/status; do sleep 0.01; done", pid);
        system("echo stopped; kill -CONT %d", pid); }}""", "-w", *seeking(host, 1))
    assert output == "stopped\n\n"


def test_output_files(host):
    (host.scratch / "out").write_text("earlier\n")
    assert run_quietly(host, """BEGIN { trace("a"); freopen("part%d", 1); trace("lost");
        ftruncate(); trace("b"); freopen(""); trace("c"); exit(0); }""", "-w", "-o", "out") == ""
    assert (host.scratch / "out").read_text() == "earlier\nac\n"
    assert (host.scratch / "part1").read_text() == "b"


def test_a_failed_write_is_a_failure(host):
    result = host.trace("tick-1ms { trace(1); }", "-qo", "/dev/full")
    assert (result.status, result.stderr) == (
        1, "cpctrace: cannot write the output: No space left on device\n")
    assert host.shell("cpctrace -qn 'tick-1ms { trace(1); }' | head -c 1").stdout == "1"
