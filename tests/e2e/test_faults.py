"""A fault abandons its clause, fires ERROR, and tracing goes on."""

import pytest

from scripts import SEEK, seeking

BAD_ADDRESS, ILLEGAL, DIVIDE_BY_ZERO, NO_SCRATCH, BAD_SIZE, BAD_INDEX = 1, 3, 4, 5, 10, 11

FAULTS = [
    ("trace(1 / zero)", DIVIDE_BY_ZERO, "divide-by-zero"),
    ("trace(1u % zero)", DIVIDE_BY_ZERO, "divide-by-zero"),
    ("trace(*(int *)64)", BAD_ADDRESS, "invalid address (0x40)"),
    ("trace(((struct list_head *)zero)->prev)", BAD_ADDRESS, "invalid address (0x0)"),
    ("trace(copyinstr(8))", BAD_ADDRESS, "invalid address (0x8)"),
    ("trace(self->unset)", BAD_ADDRESS, "invalid address (0x0)"),
    ("list[zero + 4] = 1", BAD_INDEX, "index out of bounds (4)"),
    ("curthread->prio = 1", BAD_ADDRESS, "invalid address (0xffff"),
    ("((char *)alloca(8))[8] = 1", BAD_ADDRESS, "invalid address (0xffff"),
    ("trace(((char *)alloca(8))[-1])", BAD_ADDRESS, "invalid address (0xffff"),
    ("alloca(zero + 5000)", NO_SCRATCH, "raise -x scratchsize"),
    ("bcopy(probename, alloca(8), zero - 1)", BAD_SIZE, "invalid size (-1)"),
    ("trace(lltostr(1, zero))", ILLEGAL, "illegal operation"),
]


def test_each_kind_of_fault(machine):
    clauses = "".join(f'BEGIN {{ trace("lost"); {body}; trace("lost"); }}\n'
                      for body, _, _ in FAULTS)
    result = machine.trace(f"""{clauses}
        int zero, list[4]; self string unset;
        ERROR {{ printf("%s %d %d\\n", probename, arg2, arg4); }}
        BEGIN {{ trace(probename); exit(0); }}""", "-q").check()
    assert result.stdout.splitlines() == [
        *(f"ERROR {index} {kind}" for index, (_, kind, _) in enumerate(FAULTS)), "BEGIN"]
    messages = result.stderr.splitlines()
    assert len(messages) == len(FAULTS)
    for line, (message, (_, _, text)) in enumerate(zip(messages, FAULTS), start=1):
        assert "dtrace:::BEGIN" in message and text in message and f"line:{line}:" in message


def test_later_clauses_keep_their_arguments(host):
    result = host.trace(f"""
        {SEEK} {{ x = 10 / arg1; }}
        ERROR {{ errors++; }}
        {SEEK} {{ printf("%s %d %d\\n", probefunc, arg1, arg4); }}
        END {{ trace(errors); }}""", "-q", *seeking(host, 2)).check()
    assert result.stdout == "lseek 0 5\nlseek 1 5\n1\n"


@pytest.mark.parametrize("clause", ["BEGIN /1 / zero/ { }", "BEGIN { x = 1 / zero; }"])
def test_a_fault_in_error_does_not_fire_it_again(host, clause):
    result = host.trace(f"int zero; {clause} ERROR {{ x = 2 / zero; }} BEGIN {{ exit(0); }}", "-q")
    assert (result.status, result.stderr.count("divide-by-zero")) == (0, 2)
