"""The unwinder keeps a process's mappings from one firing to the next, while they stay true."""

import shutil

import pytest

from test_ustack import START, count_matching, trace_stacks

FRAMES = {"one": ("-DNAME=first", "-O0"), "two": ("-DNAME=other", "-fomit-frame-pointer")}


def install_both(machine, *flags):
    """Their functions lie at nearly the same place, and have different frames."""
    for name, own in FRAMES.items():
        shutil.copy(machine.workload("named_toucher", *own, *flags), machine.scratch / name)


def test_a_library_in_the_place_of_another(machine):
    install_both(machine, "-shared", "-fPIC")
    stacks = trace_stacks(machine, f"{machine.workload('swap_plugins')} {'./one ./two ' * 4}")
    assert count_matching(stacks, f".*getppid first {START}") == 100 + 300 + 500 + 700
    assert count_matching(stacks, f".*getppid other {START}") == 200 + 400 + 600 + 800


@pytest.mark.parametrize("flags", [("-no-pie",), ("-static",)], ids=" ".join)
def test_processes_that_are_alike_but_for_their_program(machine, flags):
    install_both(machine, *flags)
    stacks = trace_stacks(machine, "sh -c 'for i in 1 2 3 4 5; do ./one; ./two; done'",
                          who="ppid == $target")
    assert count_matching(stacks, f"getppid first {START}") == 500
    assert count_matching(stacks, f"getppid other {START}") == 500
