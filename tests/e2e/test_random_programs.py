"""Every program that the checker accepts passes the verifier, and runs to its end."""

from random_cases import run_case, seeded
from random_programs import Generator

IN_GUESTS = ["fbt::vfs_write:entry", "fbt::vfs_write:return", "cpc:::instructions-user-100000"]


@seeded(on_host=8, in_guests=2)
def test_random_programs_load_and_run(machine, seed):
    program = (Generator(seed).program(6, IN_GUESTS) if machine.is_guest
               else Generator(seed).program(30))
    result = run_case(machine, program + 'END { printf("the end\\n"); }', "-o", "output", "-c",
                      machine.workload("marked"))
    assert "semaphore=" in result.stdout
    assert "the end" in (machine.scratch / "output").read_text() or "bufpolicy=fill" in program
