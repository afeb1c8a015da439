"""Under load, what is kept and what is reported as dropped add up to what fired."""

import re

from scripts import SEEK, rows, run_quietly, seeking


def drops(result, kind):
    return sum(map(int, re.findall(rf"(\d+) {kind} drop", result.stderr)))


def test_records_arrive_in_order(host):
    output = run_quietly(host, f'{SEEK} {{ printf("%d\\n", arg1); }}', *seeking(host, 300000))
    assert output.split() == [str(n) for n in range(300000)]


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
