"""Scripts too large for one BPF function."""

from scripts import SEEK, begin, rows, run_quietly, seeking


def test_five_thousand_statements(host):
    body = "x = pid - pid;" + "".join(f"x += x >= 0 ? {n} : 0;" for n in range(5000))
    assert begin(host, f"{body} trace(x)") == str(sum(range(5000)))


def test_jumps_across_a_long_clause(machine):
    filler = "n = n + 1;" * 600
    result = machine.trace(f"""
        int n;
        syscall::lseek:entry /pid == $target && arg1 != 1/ {{
            if (arg1 == 2) {{ {filler} }} else {{ n += 10 / arg1; {filler} {filler} }}
            @[stackdepth > 0] = count();
        }}
        {SEEK} {{ printf("%d ", n); }}
        END {{ printa("/%@d", @); }}""", "-q", *seeking(machine, 4)).check()
    assert result.stdout == "0 0 600 1803 /2\n"
    assert result.stderr.count("divide-by-zero") == 1


def test_a_hundred_aggregations_in_one_clause(machine):
    body = "".join(f"@a{n}[execname, probefunc] = sum({n});" for n in range(100))
    output = run_quietly(machine, f"{SEEK} {{ {body} }}", *seeking(machine, 3))
    assert rows(output) == [["system_calls", "lseek", str(3 * n)] for n in range(100)]


def test_eight_long_strings_in_one_printf(machine):
    texts = [letter * 1024 for letter in "abcdefgh"]
    body = "".join(f's{n} = "{text}";' for n, text in enumerate(texts))
    arguments = ", ".join(f"s{n}" for n in range(8))
    output = begin(machine, f'{body} printf("{"%s" * 8}", {arguments})', "-xstrsize=1k")
    assert output == "".join(texts)


def test_a_thousand_clauses(host):
    assert begin(host, "trace(n)", declarations="BEGIN /pid/ { n++; }" * 1000) == "1000"
