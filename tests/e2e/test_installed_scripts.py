"""The scripts in scripts/. Events that a machine lacks are replaced by ones with known counts."""

import os
import re

import pytest

from guest.common import CHECKOUT
from scripts import rows

SCRIPTS = CHECKOUT / "scripts"
# Some scripts watch the whole machine, where another run of the tests may have its own touch_pages.
TOUCHER = f"toucher{os.getpid()}"


def run_script(machine, name, command, *arguments, **stand_ins):
    text = (SCRIPTS / name).read_text()
    for event, stand_in in stand_ins.items():
        assert event in text
        text = text.replace(event, stand_in)
    # Other programs share each CPU's count of faults, so only a period of 1 has a known answer.
    if period := re.search(r"page_faults-\w+-(\d+)", text):
        text = re.sub(rf"\b{period[1]}\b", "1", text)
    (machine.scratch / name).write_text(text)
    return machine.run(machine.cpctrace, "-s", name, "-c", command, *arguments).check().stdout


def row_with(output, word):
    return next(row for row in reversed(rows(output)) if any(word in cell for cell in row))


def touching(machine, pages):
    (machine.scratch / TOUCHER).symlink_to(machine.workload("touch_pages", "-g"))
    return f"./{TOUCHER} {pages}"


def looping(machine, instructions):
    return f"{machine.workload('instruction_loop')} {instructions}"


def test_a_script_follows_the_children_of_its_target(host):
    output = run_script(host, "faults-by-line.d", f"sh -c '{touching(host, 3000)}; true'")
    count, function, line = rows(output)[-1]
    assert (count, function) == ("3000", "touch_pages`touch_pages") and "touch_pages.c:" in line


def test_hit_rate_by_process(host):
    output = run_script(host, "hit-rate-by-process.d", touching(host, 20000),
                        cache_references="cpu_clock", cache_misses="page_faults")
    references, misses, rate = map(int, row_with(output, TOUCHER)[1:])
    assert 20000 <= misses < 20500
    assert rate == 100 * (references - misses) // references


def test_hit_rate_by_function_counts_a_recursion_once(machine):
    output = run_script(machine, "hit-rate-by-function.d", machine.workload("descend"), "desc*",
                        cache_references="page_faults", cache_misses="major_faults")
    calls, references, misses, rate = map(int, row_with(output, "descend")[1:])
    assert (calls, misses, rate) == (2, 0, 100)
    assert 2000 <= references <= 2001, "the stack may grow by a page"


def test_ipc_by_process(guest):
    guest.use_overflow_workaround()
    output = run_script(guest, "ipc-by-process.d", looping(guest, 50000000))
    cycles, instructions, ratio = map(int, row_with(output, "instruction_loo")[1:])
    assert ratio == 100 * instructions // cycles == pytest.approx(100, abs=15)


def test_tlb_misses_by_pc(host):
    _, in_programs = run_script(host, "tlb-misses-by-pc.d", touching(host, 20000),
                                dTLB_load_misses="page_faults").split("IN USER CODE")
    count, _, place = row_with(in_programs, TOUCHER)
    assert int(count) == 20000
    assert place.startswith("touch_pages`touch_pages+0x")
    in_kernel, _ = run_script(host, "tlb-misses-by-pc.d", "sleep 0.05",
                              dTLB_load_misses="cpu_clock").split("IN USER CODE")
    assert row_with(in_kernel, "vmlinux`")


@pytest.mark.parametrize("name, event", [
    ("remote-accesses-by-function.d", "node_load_misses"),
    ("branch-misses-by-line.d", "branch_misses"),
])
def test_events_by_place(host, name, event):
    output = run_script(host, name, touching(host, 20000), **{event: "page_faults"})
    assert any(row[0] == "20000" and "touch_pages`touch_pages" in row for row in rows(output))


def test_cache_misses_by_stack(host):
    output = run_script(host, "cache-misses-by-stack.d", touching(host, 20000),
                        cache_misses="page_faults")
    *frames, (count, _) = rows(output.strip().split("\n\n")[-1])
    assert int(count) == 20000
    assert [frame[0].split("+")[0] for frame in frames[:2]] == [
        "touch_pages`touch_pages", "touch_pages`main"]


def test_time_and_faults(host):
    output = run_script(host, "time-and-faults.d", touching(host, 20000))
    own = [row for row in rows(output) if row[0] == TOUCHER]
    assert sum(int(row[1]) for row in own) > 0
    assert sum(int(row[2]) for row in own) == pytest.approx(20000, abs=500)


def test_syscall_cost(host):
    output = run_script(host, "syscall-cost.d", "sleep 0.2")
    cpu, waiting, calls, faults = map(int, row_with(output, "nanosleep")[1:])
    assert (calls, faults) == (1, 0)
    assert cpu + waiting >= 199000 and cpu < waiting
