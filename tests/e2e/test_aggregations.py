import collections
import math
import random
import statistics

from scripts import SEEK, begin, rows, run_quietly, seeking


def test_functions_agree_with_a_model(machine):
    output = run_quietly(machine, f"""
        {SEEK} {{
            this->v = arg1 * arg1 - 5000;
            @count[arg1 % 3] = count(); @sum[arg1 % 3] = sum(this->v);
            @min[arg1 % 3] = min(this->v); @max[arg1 % 3] = max(this->v);
            @avg[arg1 % 3] = avg(this->v); @stddev[arg1 % 3] = stddev(this->v);
        }}
        END {{ printa("%d %@d %@d %@d %@d %@d %@d\\n", @count, @sum, @min, @max, @avg, @stddev); }}
        """, "-xaggsortkey", *seeking(machine, 1000, threads=2))
    expected = []
    for key in range(3):
        values = [n * n - 5000 for n in range(key, 1000, 3)] * 2
        expected.append([key, len(values), sum(values), min(values), max(values),
                         int(statistics.mean(values)), int(statistics.pstdev(values))])
    assert [list(map(int, row)) for row in rows(output)] == expected


def test_large_values_do_not_overflow_a_mean(host):
    samples = "".join(f"@a = avg({2**62 + n}); @s = stddev({2**62 + n});" for n in range(0, 101))
    assert rows(begin(host, samples)) == [[str(2**62 + 50)], ["29"]]


def test_a_wide_spread_does_not_overflow_a_deviation(machine):
    values = [2**63 - 1 - n for n in range(9)] + [-2**62 - n for n in range(6)]
    variance = (15 * sum(v * v for v in values) - sum(values) ** 2) // 15 ** 2
    samples = "".join(f"@ = stddev({value});" for value in values)
    assert rows(begin(machine, samples)) == [[str(math.isqrt(variance))]]


def histogram(text):
    return {" ".join(line.partition("|")[0].split()): int(line.split()[-1])
            for line in text.splitlines() if "|" in line and line.split()[-1] != "0"}


def test_distributions_agree_with_a_model(machine):
    generator = random.Random(1)
    values = [generator.choice([-1, 1]) * generator.getrandbits(generator.randrange(1, 14))
              for _ in range(60)]

    def counts(function, label):
        body = "".join(f"@ = {function.format(value)};" for value in values)
        assert histogram(begin(machine, body)) == collections.Counter(map(label, values))

    def log_linear(value):
        sign, size = "-" if value < 0 else "", abs(value)
        if size < 10:
            return "abs() < 10"
        if size >= 1000:
            return "<= -1000" if sign else ">= 1000"
        return f"{sign}{size - size % (5 if size < 100 else 50)}"

    counts("quantize({})", lambda v: f"{'-' if v < 0 else ''}{2**abs(v).bit_length() // 2}")
    counts("lquantize({}, -20, 100, 8)",
           lambda v: "< -20" if v < -20 else ">= 100" if v >= 100 else str(v - (v + 20) % 8))
    counts("llquantize({}, 10, 1, 2, 20)", log_linear)


def test_default_layout(host):
    assert run_quietly(host, """BEGIN {
        @n["b", 2] = count(); @n["a", 1] = count(); @n["a", 1] = count();
        @q = quantize(2, 3); @q = quantize(5); exit(0); }""").split("\n") == [
        "",
        f"  {'b':50} {2:8} {1:16}",
        f"  {'a':50} {1:8} {2:16}",
        "",
        "           value  ------------- Distribution ------------- count    ",
        "               1 |                                         0        ",
        "               2 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@           3        ",
        "               4 |@@@@@@@@@@                               1        ",
        "               8 |                                         0        ",
        "",
        "",
    ]


FILL = '@a["x"] = sum(30); @a["y"] = sum(10); @a["z"] = sum(20);'
SHOW = 'printa("%s=%@d ", @a)'


def test_sorting_and_the_actions(host):
    assert begin(host, f"{FILL} {SHOW}") == "y=10 z=20 x=30 "
    assert begin(host, f"{FILL} {SHOW}", "-xaggsortrev") == "x=30 z=20 y=10 "
    assert begin(host, f'{FILL} setopt("aggsortkey"); {SHOW}') == "x=30 y=10 z=20 "
    assert begin(host, f"{FILL} trunc(@a, 2); {SHOW}") == "z=20 x=30 "
    assert begin(host, f"{FILL} trunc(@a, -1); {SHOW}") == "y=10 "
    assert begin(host, f"{FILL} trunc(@a); {SHOW}") == ""
    assert begin(host, f"{FILL} clear(@a); {SHOW}") == "x=0 y=0 z=0 "
    assert begin(host, f"{FILL} normalize(@a, 10); {SHOW}; denormalize(@a); {SHOW}") == (
        "y=1 z=2 x=3 y=10 z=20 x=30 ")


def test_several_aggregations_share_rows(host):
    body = f'{FILL} @b["w"] = max(7); @b["x"] = max(-1); printa("%s:%@d,%@d ", @a, @b)'
    assert begin(host, body) == "w:0,7 y:10,0 z:20,0 x:30,-1 "
    assert begin(host, body, "-xaggsortpos=1") == "x:30,-1 y:10,0 z:20,0 w:0,7 "


def test_one_key_however_it_is_spelt(machine):
    assert rows(begin(machine, """
        s = "cpctrace, and what an earlier value left behind"; s = "cpctrace";
        @[execname, 1] = count(); @["cpctrace", (char)1] = count(); @[s, pid / pid] = count();
        @[curthread->comm, 1l] = count()""")) == [["cpctrace", "1", "4"]]


def test_kernel_stacks_have_names(machine):
    output = run_quietly(machine, f"{SEEK} {{ @[stack()] = count(); }}", *seeking(machine, 5))
    *frames, count = output.strip("\n").split("\n")
    assert count == f"{5:17}"
    assert all(frame.startswith(" " * 14 + "vmlinux`") for frame in frames)
    assert any("syscall_64" in frame.lower() or "el0_svc" in frame for frame in frames)
    assert not any("bpf" in frame for frame in frames)
