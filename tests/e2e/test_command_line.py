"""Options, scripts as files, targets and signals."""

import ctypes
import os
import time

import pytest

from scripts import begin, rows, run_quietly, seeking

HELLO = '#pragma D option quiet\nBEGIN\n{\n\tprintf("%s %d\\n", $$1, $2 + 1);\n\texit(0);\n}\n'


@pytest.mark.no_root
@pytest.mark.parametrize("arguments, text", [
    ([], "nothing to trace"), (["-y"], "no option -y"), (["--wide"], "no option --wide"),
    (["-n"], "-n needs an argument"), (["script.d"], "goes after -s"),
    (["-n", "BEGIN", "-p", "me"], "takes a process id"), (["-x", "strsize=0"], "strsize takes"),
    (["-n", "BEGIN", "-p", "1", "-c", "true"], "only one target"),
])
def test_wrong_usage(host, arguments, text):
    result = host.run(host.cpctrace, *arguments)
    assert result.status == 2 and text in result.stderr


@pytest.mark.parametrize("arguments, text", [
    (["-s", "missing.d"], "cannot read missing.d: No such file"),
    (["-s", "."], "cannot read .: Is a directory"),
    (["-s", "/bin/true"], "is not text"),
    (["-n", "BEGIN", "-c", "./missing"], "cannot run ./missing: No such file"),
    (["-n", "BEGIN", "-p", "4194305"], "there is no process 4194305"),
    (["-n", "BEGIN", "-c", "ls", "extra"], "'extra' is left over"),
    (["-n", "BEGIN", "-o", "no/such"], "cannot write to no/such"),
])
def test_failures_name_their_cause(host, arguments, text):
    result = host.run(host.cpctrace, *arguments)
    assert result.status == 1 and text in result.stderr and result.stderr.count("\n") == 1


def test_without_privilege(machine):
    result = machine.trace("syscall::read:entry", root=False)
    assert (result.status, result.stderr.count("\n")) == (1, 1)
    assert "run cpctrace as root" in result.stderr


def test_every_shortage_of_descriptors_is_named(host):
    script = "syscall::getppid:entry { @[ustack()] = count(); self->x = 1; a[1] = 1; } tick-1s { }"
    for limit in range(5, 200):
        result = host.shell(f"ulimit -n {limit}; cpctrace -qn '{script}' -c true")
        if result.status == 0:
            return
        # Warnings about other programs' stacks may come first.
        assert result.status == 1 and "ulimit -n" in result.stderr.splitlines()[-1]
        assert result.stderr.count("\n") < 20
    pytest.fail("it never had enough")


@pytest.mark.parametrize("saved", [
    HELLO.encode(), HELLO.replace("\n", "\r\n").encode(), HELLO.encode("utf-8-sig"),
    HELLO.replace("\n", "\r\n").encode("utf-16"), HELLO.replace("\n", "\r").encode(),
    HELLO.rstrip().encode(),
], ids=["plain", "crlf", "bom", "utf-16", "cr", "no-last-newline"])
@pytest.mark.parametrize("flags", ["-s", "-Cs"])
def test_scripts_as_editors_save_them(host, saved, flags):
    (host.scratch / "hello.d").write_bytes(saved)
    assert host.run(host.cpctrace, flags, "hello.d", "a b", "0x10").check().stdout == "a b 17\n\n"


@pytest.mark.parametrize("options, ending", [
    ("-s", "\n"), ("-w -x strsize=8 -Cs", "\n"), ("-qs", "\r\n")])
def test_executable_scripts(host, options, ending):
    script = host.scratch / "hello.d"
    script.write_bytes(f"#!{host.cpctrace} {options}\n{HELLO}".replace("\n", ending).encode())
    script.chmod(0o755)
    assert host.run(script, "x", "1").check().stdout == "x 2\n\n"


def test_macro_arguments(host):
    script = """syscall::$1:entry /0/ { }
        BEGIN { printf("%s %d %d [%s]", $$2, $3, $4, $$5); exit(0); }"""
    assert run_quietly(host, script, "-xdefaultargs", "--", "read", "7", "-3") == "7 -3 0 []\n"


def test_the_preprocessor(host):
    (host.scratch / "include").mkdir()
    (host.scratch / "include" / "own.h").write_text("#define TWICE(x) (2 * (x))\n")
    declarations = "".join(f"#include <{name}.h>\n" for name in ("own", "stdio", "sys/stat"))
    body = "trace(TWICE(N) + sizeof(struct timespec) + S_ISDIR(0040000))"
    assert begin(host, body, "-C", "-DN=21", "-Iinclude", declarations=declarations) == "59"


@pytest.mark.no_root
def test_listing(host):
    def listed(*arguments):
        return [row[1:] for row in rows(host.run(host.cpctrace, "-l", *arguments).check().stdout)]

    lseek = [["syscall", "vmlinux", "lseek", name] for name in ("entry", "return")]
    assert listed("-n", "syscall::ls?ek:") == [["PROVIDER", "MODULE", "FUNCTION", "NAME"], *lseek]
    assert listed("-f", "syscall::lseek")[1:] == lseek
    assert listed("-P", "dtrace")[1:] == [["dtrace", name] for name in ("BEGIN", "END", "ERROR")]
    assert lseek[0] in listed("-m", "syscall:vmlinux") and ["profile", "tick-1"] in listed()
    assert ["cpcinfo_t", "*"] in listed("-v", "-n", "profile-97")


def test_descriptions_that_match_nothing_need_z(host):
    assert begin(host, "trace(2)", "-Z", declarations="syscall::no:entry { trace(1); }") == "2"


def test_the_command_runs_only_when_tracing(host):
    assert host.trace("BEGIN", "-e", "-c", "touch ran").status == 0
    assert host.trace("BEGIN { wrong; }", "-c", "touch ran").status == 1
    assert not (host.scratch / "ran").exists()
    assert "exited with status 3" in host.trace("END", "-c", "sh -c 'exit 3'").check().stderr


def test_attaching_to_a_running_process(machine):
    result = machine.shell(f"""mkfifo /tmp/go$$
        sh -c 'read line </tmp/go'$$'; exec {seeking(machine, 100)[1]}' &
        cpctrace -qwp $! -n 'BEGIN {{ system("echo >/tmp/go'$$'"); }}
            syscall::lseek:entry /pid == $target && arg0 == -1/ {{ @ = count(); }}'
        rm /tmp/go$$""").check()
    assert rows(result.stdout) == [["100"]]


@pytest.mark.parametrize("signal", ["INT", "TERM"])
def test_a_signal_ends_tracing_in_good_order(machine, signal):
    result = machine.trace(f"""
        BEGIN {{ @["kept"] = count(); system("kill -{signal} %d", $pid); }}
        END {{ printf("end %d", $target); }}""", "-qw", "-c", "sleep 1000").check()
    (end, pid), aggregation = rows(result.stdout)
    assert (end, aggregation) == ("end", ["kept", "1"])
    assert machine.shell(f"test -e /proc/{pid}").status == 1


def is_loaded(program_id):
    fd = ctypes.CDLL("libbpf.so.1").bpf_prog_get_fd_by_id(program_id)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def eventually(condition):
    """The kernel frees a program only after a grace period."""
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False


@pytest.mark.parametrize("probe", ["BEGIN", "syscall::*nanosleep:entry /pid == $target/"])
def test_after_kill_9_nothing_stays_attached_or_stopped(host, probe):
    """At BEGIN the command is still held; later it is running."""
    result = host.trace(f"""
        cpc:::page_faults-all-1000, syscall::getppid:entry {{ n++; }}
        {probe} {{ system("echo %d; grep -h ^prog_id /proc/%d/fdinfo/*; kill -9 %d",
                          $target, $pid, $pid); }}
        """, "-qw", "-c", "sh -c 'exec sleep 1000 >&- 2>&-'")
    assert result.status == 128 + 9
    (pid,), *programs = rows(result.stdout)
    assert programs
    assert eventually(lambda: not any(is_loaded(int(row[1])) for row in programs))
    assert "stop" not in host.shell(f"grep ^State /proc/{pid}/status").stdout


def test_inside_a_pid_namespace(host):
    result = host.run("unshare", "--pid", "--fork", "--mount-proc", host.cpctrace, "-qn", """
        BEGIN { printf("%d %d\\n", pid, ppid); }
        syscall::lseek:entry /pid == $target && ppid == 1 && tid != pid/ { @ = count(); }
        """, *seeking(host, 100)).check()
    assert rows(result.stdout) == [["1", "0"], ["100"]]
