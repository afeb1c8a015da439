"""Integer expressions give what the C compiler gives."""

import random
import subprocess

import pytest

from scripts import assert_values, begin

TYPES = ["signed char", "unsigned char", "short", "unsigned short", "int", "unsigned int",
         "long", "unsigned long"]
VALUES = [0, 1, 2, 7, -1, -7, 127, 128, 255, 32768, 2**31 - 1, 2**31, 2**32 - 1, 2**40 + 3,
          2**63 - 1, -2**63 + 1]
BINARY = "+ - * & | ^ == != < <= > >= && ||".split()
VARIABLES = 12


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def variable(self):
        return f"V{self.random.randrange(VARIABLES)}"

    def expression(self, depth):
        choice = self.random.choice
        if depth == 0:
            return self.variable()
        left, right = self.expression(depth - 1), self.expression(self.random.randrange(depth))
        return choice([
            f"({left} {choice(BINARY)} {right})",
            f"({right} {choice(BINARY)} {left})",
            f"({left} {choice(BINARY)} {choice(VALUES)}{choice(['', 'u', 'l'])})",
            f"({left} {choice('/%')} ({right} & 0x7f7e | 2))",
            f"({left} {choice('/%')} -({right} & 0x7e | 2))",
            f"({left} {choice(['<<', '>>'])} ({right} & 31))",
            f"({choice('-~!+')}{left})",
            f"(({choice(TYPES)}){left})",
            f"({self.variable()} ? {left} : {right})",
        ])

    def statement(self):
        target = self.variable()
        change = self.random.choice([
            f"{target} {self.random.choice(['', *'+-*&|^'])}= {self.expression(2)}",
            f"{target}{self.random.choice(['++', '--'])}",
            f"{self.random.choice(['++', '--'])}{target}",
        ])
        return (f'printf("%ld ", (long)({change})); '
                f'printf("%ld\\n", (long){self.expression(4)});\n')


def answers_from_c(scratch, declarations, body):
    (scratch / "model.c").write_text(f"#include <stdio.h>\n{declarations} int main() {{ {body} }}")
    subprocess.run(["cc", "-w", "-fwrapv", "-o", "model", "model.c"], cwd=scratch, check=True)
    return subprocess.check_output([scratch / "model"], text=True)


@pytest.mark.parametrize("seed, storage, spelling", [
    (1, "{type} v{n};", "v{n}"),
    (2, "self {type} v{n};", "self->v{n}"),
    (3, "this {type} v{n};", "this->v{n}"),
    (4, "{type} v{n}[int];", "v{n}[{n}]"),
    (5, "struct {{ char c; {type} m[2]; }} v{n};", "v{n}.m[1]"),
])
def test_random_expressions_agree_with_c(machine, seed, storage, spelling):
    generator = Generator(seed)
    types = [TYPES[n % len(TYPES)] for n in range(VARIABLES)]
    body = "".join(f"V{n} = {generator.random.choice(VALUES)}L;" for n in range(VARIABLES))
    body += "".join(generator.statement() for _ in range(40 if machine.is_guest else 400))
    expected = answers_from_c(
        machine.scratch, "".join(f"{type} V{n};" for n, type in enumerate(types)), body)

    for n in reversed(range(VARIABLES)):
        body = body.replace(f"V{n}", spelling.format(n=n))
    declarations = "".join(storage.format(type=type, n=n) for n, type in enumerate(types))
    assert begin(machine, body, declarations=declarations).split("\n") == expected.split("\n")


def test_constants(host):
    assert_values(host, [
        ("0x10 + 010 + 'a'", 121), ("'\\n' + '\\x41' + '\\0'", 75), ("-7 / 2", -3), ("-7 % 2", -1),
        ("-1 < 1u", 0), ("-1 < 1l", 1), ("sizeof(2147483648)", 8), ("sizeof(0x80000000)", 4),
        ("0xffffffff + 1", 0), ("1 << 40", 2**40), ("3 * 1000 * 1000 * 1000", 3 * 10**9),
        ("1 ^^ 2", 0), ("0 ^^ 2", 1), ("(1, 2)", 2), ("ENOENT + SIGKILL", 11), ("(bool)256", 1),
    ])


def test_deep_expressions_outgrow_the_registers(machine):
    nested = "x"
    for n in range(100):
        nested = f"(x + {n}) - ({nested})"
    expected = 5
    for n in range(100):
        expected = 5 + n - expected
    assert_values(machine, [(nested, expected)], setup="x = 5")


def test_logical_operators_stop_early(host):
    assert begin(host, "n = 0; z = 0; z && n++; !z || n++; z || n++; trace(n)") == "1"
