"""Names for addresses, when the process, the file or the mapping is no longer what it was."""

import re
import shutil

import pytest

from machines import WORKLOADS

OURS = "progenyof($target)"
PRINT = 'END { printa("%A %@d\\n", @); }'


def read_counts(result):
    return {name: int(count) for name, count in re.findall(r"^(\S+) (\d+)$", result.stdout, re.M)}


def script(action="ufunc(ucaller)"):
    return f"syscall::getppid:entry /{OURS}/ {{ @[{action}] = count(); }} {PRINT}"


def callers(machine, command, action="ufunc(ucaller)", wrapper=()):
    """What calls getppid() in the programs that a command starts; the shell calls it too."""
    result = machine.run(*wrapper, machine.cpctrace, "-qn", script(action), "-c", command).check()
    return {name: count for name, count in read_counts(result).items() if count >= 100}


def install(machine, name, function, *flags):
    shutil.copy(machine.workload("named_toucher", f"-DNAME={function}", *flags),
                machine.scratch / name)


@pytest.mark.parametrize("flags", [("-fPIE", "-pie"), ("-no-pie",), ("-static",),
                                   ("-Wl,--build-id=none",)], ids=" ".join)
def test_names_outlive_the_process(machine, flags):
    install(machine, "app", "work", *flags)
    assert callers(machine, "./app") == {"app`work": 100}


def test_two_programs_at_one_address(machine):
    install(machine, "one", "first", "-no-pie")
    install(machine, "two", "other", "-no-pie")
    assert callers(machine, "sh -c './one; ./two; ./one; true'") == {
        "one`first": 200, "two`other": 100}


def test_two_libraries_at_one_address(machine):
    install(machine, "one.so", "first", "-shared", "-fPIC")
    install(machine, "two.so", "other", "-shared", "-fPIC")
    result = machine.trace("""
        syscall::getppid:entry /pid == $target/ { @[ustack(2)] = count(); }
        END { printa("%k=%@d\\n", @); }""",
                           "-q", "-c", f"{machine.workload('swap_plugins')} ./one.so ./two.so")
    assert result.check().number("same_place") == 2
    assert re.findall(r"(\w+\.so`\w+)\S*\s+=(\d+)", result.stdout) == [
        ("one.so`first", "100"), ("two.so`other", "200")]


def test_a_program_that_is_rebuilt_during_the_run(machine):
    install(machine, "one", "first")
    install(machine, "two", "other")
    steps = "cp $build /tmp/$$/app; /tmp/$$/app; sleep 0.2; rm /tmp/$$/app"
    command = f"sh -c 'mkdir /tmp/$$; for build in one two; do {steps}; done; rmdir /tmp/$$'"
    assert callers(machine, command) == {"app`first": 100, "app`other": 100}


def test_a_target_in_other_namespaces(machine):
    install(machine, "one", "first")
    (machine.scratch / "box").mkdir()
    command = ("/usr/bin/unshare -mpf sh -c "
               "'mount -t tmpfs none box; cp one box/app; box/app linger'")
    assert callers(machine, command) == {"app`first": 100}


@pytest.mark.parametrize("options", ["-pf", "-pf --mount-proc"])
def test_cpctrace_in_a_pid_namespace(machine, options):
    install(machine, "app", "work")
    assert callers(machine, "./app", wrapper=("/usr/bin/unshare", *options.split())) == {
        "app`work": 100}


@pytest.mark.parametrize("version", [4, 5])
def test_source_lines(machine, version):
    install(machine, "app", "work", f"-gdwarf-{version}")
    source = WORKLOADS / "named_toucher.c"
    line = source.read_text().split("the line of the call")[0].count("\n") + 1
    (place, count), = callers(machine, "./app", "uline(ucaller - 1)").items()
    assert place.endswith(f"named_toucher.c:{line}") and count == 100


def test_a_stripped_program_shows_addresses(machine):
    install(machine, "app", "work", "-s")
    (place,) = callers(machine, "./app")
    assert re.fullmatch(r"app`0x[0-9a-f]+", place)


def test_kernel_addresses(machine):
    result = machine.trace("BEGIN { func((uintptr_t)&`schedule + 4); exit(0); }", "-q").check()
    assert result.stdout.strip() == "vmlinux`schedule"


def test_hidden_kernel_addresses_are_explained(guest):
    guest.configure("echo 2 >/proc/sys/kernel/kptr_restrict")
    result = guest.trace("BEGIN { func(0xffff800008010000); exit(0); }", "-q").check()
    assert "kernel.kptr_restrict is 2" in result.stderr
    assert result.stdout.strip() == "0xffff800008010000"
