"""Probes that programs declare with sys/sdt.h."""

import re

import pytest

from user_probes import counting, counts, install_plugin, trace_running


def printing(name, count):
    arguments = ", ".join(f"arg{index}" for index in range(count))
    return f'shop$target:::{name} {{ printf("{name}{" %d" * count}\\n", {arguments}); }}'


def check_arguments(machine, *flags):
    script = printing("sizes", 7) + printing("places", 7) + printing("many", 10) + r"""
        shop$target:::places { printf("%s\n", copyinstr(arg7)); }"""
    result = machine.trace(script, "-q", "-c", machine.workload("marked", *flags)).check()
    assert {"sizes -1 255 -2 65535 -3 4294967295 -4", "places -5 11 -12 -21 22 22 -30", "text",
            "many 0 1 2 3 4 5 6 7 8 9"} <= set(result.stdout.splitlines())
    assert result.stderr == ""


def test_arguments_have_their_size_and_sign(machine):
    check_arguments(machine)


@pytest.mark.parametrize("flags", [("-O0",), ("-no-pie", "-fno-pic")], ids=" ".join)
def test_arguments_however_the_program_was_built(host, flags):
    check_arguments(host, *flags)


def test_a_semaphore_in_a_page_that_is_mapped_twice(machine):
    result = machine.trace(counting("shop$target:a.out::order-placed", "probename"), "-q", "-c",
                           machine.workload("marked", "-fuse-ld=lld"))
    assert counts(result) == {"order-placed": 1}


@pytest.mark.parametrize("name, rows, semaphore", [
    ("order-placed", {"order-placed": 1}, 1),
    ("order__placed", {"order-placed": 1}, 1),
    ("twice", {"twice": 2}, 0),
])
def test_a_semaphore_is_raised_only_for_its_own_probe(host, name, rows, semaphore):
    result = host.trace(counting(f"shop$target:::{name}", "probename"), "-q", "-c",
                        host.workload("marked"))
    assert counts(result) == rows
    assert result.number("semaphore") == semaphore


def test_a_pid_probe_may_share_an_instruction_that_has_a_semaphore(host):
    result = host.trace(counting("shop$target:::sizes, pid$target:a.out:sizes:", "probename"),
                        "-q", "-c", host.workload("marked"))
    assert set(counts(result).values()) == {1} and "sizes" in counts(result)
    assert result.stderr == ""


def test_listing_shows_names_and_types(host):
    program = host.workload("marked")
    listed = host.run(host.cpctrace, "-l", "-P", "shop*", "-c", program).check().stdout
    assert set(re.findall(r"shop\d+ +marked +(\S+) (\S+)", listed)) == {
        ("sizes", "sizes"), ("places", "places"), ("main", "order-placed"), ("main", "twice"),
        ("main", "many")}
    typed = host.trace("shop$target:::sizes", "-lv", "-c", program).check().stdout
    assert re.findall(r"args\[[2-5]\]: (.*)", typed) == [
        "short", "unsigned short", "int", "unsigned int"]


def test_a_library_that_a_command_loads(host):
    install_plugin(host, "far/libplugin.so")
    result = host.trace(r'plugin$target:::work { @ = sum(arg0 + 1); } END { printa("n=%@d", @); }',
                        "-qZ", "-c", host.workload("plugin_host"), stdin="far/libplugin.so\n")
    assert result.check().number("n") == 56


def test_a_library_of_a_running_process(host):
    install_plugin(host, "libplugin.so")
    result = trace_running(host, host.workload("plugin_host"),
                           counting("plugin$target:libplugin::work"),
                           then="echo ./libplugin.so >&3")
    assert counts(result) == {"plugin_work": 11}
