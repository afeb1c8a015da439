"""Under load, what is kept and what is reported as dropped add up to what fired."""

import re

import pytest

from scripts import SEEK, rows, run_quietly, seeking


def drops(result, kind):
    return sum(map(int, re.findall(rf"(\d+) {kind} drop", result.stderr)))


def test_a_million_records_arrive_in_order(host):
    output = run_quietly(host, f'{SEEK} {{ printf("%d\\n", arg1); }}', *seeking(host, 1000000))
    assert output.split() == [str(n) for n in range(1000000)]


def test_many_keys_arrive(host):
    output = run_quietly(host, f"{SEEK} {{ @[arg1] = count(); }}", *seeking(host, 200000))
    assert rows(output) == [[str(n), "1"] for n in range(200000)]


def test_dropped_records_are_counted(machine):
    result = machine.trace(f'{SEEK} {{ printf("%d\\n", arg1); }}', "-q", "-b4k",
                           *seeking(machine, 20000, threads=2)).check()
    assert drops(result, "record") > 0
    assert len(result.stdout.split()) + drops(result, "record") == 40000


def test_dropped_keys_are_counted(machine):
    result = machine.trace(f"{SEEK} {{ @[arg1] = count(); }}", "-q", "-xaggsize=1k",
                           *seeking(machine, 20000, threads=2)).check()
    assert drops(result, "aggregation") > 0
    assert sum(int(row[1]) for row in rows(result.stdout)) + drops(result, "aggregation") == 40000


def test_each_firing_of_a_dropped_key_is_counted(machine):
    """Keys come in runs, and the table is full before most of them."""
    result = machine.trace(f"{SEEK} {{ @[arg1 / 4] = count(); }}", "-q", "-xaggsize=1k",
                           *seeking(machine, 20000)).check()
    counts = [int(row[1]) for row in rows(result.stdout)]
    assert drops(result, "aggregation") > 0 and max(counts) == 4
    assert sum(counts) + drops(result, "aggregation") == 20000


def test_dropped_array_elements_are_counted(machine):
    result = machine.trace(f"""{SEEK} {{ a[arg1] = 1; kept += a[arg1]; }}
                               END {{ printf("kept=%d\\n", kept); }}""",
                           "-q", "-xdynvarsize=16k", *seeking(machine, 5000)).check()
    assert 0 < result.number("kept") == 5000 - drops(result, "dynamic variable") < 5000


def test_threads_without_room_are_counted(machine):
    """Each thread stores once, and outlives the stores of the others."""
    result = machine.trace("""
        syscall::madvise:entry /pid == $target && arg2 == 15/
        { self->stored = 1; @ = sum(self->stored); }
        END { printa("kept=%@d\\n", @); }""", "-q", "-xdynvarsize=1k", "-c",
                           f"{machine.workload('threads_touch', '-pthread')} 200 1 200").check()
    assert 0 < result.number("kept") == 200 - drops(result, "thread variable") < 200


def test_a_full_speculation_counts_its_drops(machine):
    result = machine.trace(f"""BEGIN {{ held = speculation(); }}
                               {SEEK} {{ speculate(held); printf("%d\\n", arg1); }}
                               END {{ commit(held); }}""",
                           "-q", "-xspecsize=4k", *seeking(machine, 5000)).check()
    assert 0 < len(result.stdout.split()) == 5000 - drops(result, "speculative") < 5000


def test_statements_and_keys_that_take_turns_stay_apart(machine):
    """More statements than a slot remembers, with keys that differ only in their last word."""
    statements = "".join(f"@[{n}, pid, arg1 / 3 % 2] = sum({n});" for n in range(1, 12))
    output = run_quietly(machine, f"{SEEK} {{ {statements} }}", *seeking(machine, 600))
    assert sorted((int(n), int(last), int(total)) for n, _, last, total in rows(output)) == [
        (n, last, 300 * n) for n in range(1, 12) for last in (0, 1)]


@pytest.mark.parametrize("length", [20, 120, 250])
def test_long_keys_that_differ_at_the_end_stay_apart(machine, length):
    stem = "k" * length
    script = f'{SEEK} {{ @[strjoin("{stem}", lltostr(arg1 % 3))] = count(); }}'
    output = run_quietly(machine, script, *seeking(machine, 300))
    assert rows(output) == [[f"{stem}{n}", "100"] for n in range(3)]


def test_new_keys_are_printed_once_at_ten_truncations_a_second(host):
    seek = seeking(host, 100000)[1]
    output = run_quietly(host, """
        syscall::lseek:entry /ppid == $target && (int)arg0 == -1/ { @[pid, arg1] = count(); }
        tick-10hz, END { printa("%d %d %@d\\n", @); trunc(@); printf("end\\n"); }""",
                         "-c", f"sh -c '{seek} & sleep 0.3; {seek}; wait'")
    printed = [tuple(row) for row in rows(output) if row != ["end"]]
    assert len(printed) == len(set(printed)) == 200000 and {row[2] for row in printed} == {"1"}
    assert sum(bool(part.strip()) for part in output.split("end")) >= 2


def test_printa_then_trunc_loses_and_repeats_nothing(host):
    output = run_quietly(host, f"""
        {SEEK} {{ @a[arg1 % 100] = count(); @b = sum(arg1); }}
        tick-1ms, END {{ printa("a %@d\\n", @a); printa("b %@d\\n", @b); trunc(@a); }}
        tick-1ms {{ clear(@b); }}""", *seeking(host, 1000000, threads=2))
    totals = {name: [int(row[1]) for row in rows(output) if row[0] == name] for name in "ab"}
    assert len(totals["b"]) > 2
    assert (sum(totals["a"]), sum(totals["b"])) == (2000000, 2 * sum(range(1000000)))


def test_many_array_elements_are_kept(host):
    output = run_quietly(host, f"{SEEK} {{ a[arg1] = arg1 + 1; }} END {{ trace(a[199999]); }}",
                         *seeking(host, 200000))
    assert output == "200000\n"


def test_a_ring_keeps_the_last_records_and_fill_the_first(host):
    script = f'{SEEK} {{ printf("%d\\n", arg1); }} END {{ trace("end"); }}'
    *kept, end = run_quietly(host, script, "-xbufpolicy=ring", "-b4k", *seeking(host, 5000)).split()
    assert 50 < len(kept) < 500 and end == "end"
    assert kept == [str(n) for n in range(5000 - len(kept), 5000)]
    *kept, end = run_quietly(host, script, "-xbufpolicy=fill", "-b4k", *seeking(host, 5000)).split()
    assert 50 < len(kept) < 500 and end == "end"
    assert kept == [str(n) for n in range(len(kept))]
