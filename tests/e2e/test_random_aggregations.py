"""Random aggregations, and actions on them, print what a plain model prints.

Actions take effect when their record is read, so a script has two rounds that cannot overlap:
BEGIN and END each aggregate first, and then act.
"""

import math
import random
from collections import Counter

from random_cases import run_case, seeded

KEYS = {
    "string": ("%s", ["", "a", "ab", "b", "seven77", "eight888", "k" * 31, "k" * 64, "k" * 255]),
    "int": ("%d", [0, 1, -1, 2**31 - 1, -2**31 + 1]),
    "char": ("%d", [0, -128, 127]),
    "long": ("%d", [0, -5, 2**32, 2**63 - 1, -2**63 + 1]),
    "uint64_t": ("%u", [0, 7, 2**63, 2**64 - 1]),
}


def divided(number, divisor):
    """Towards zero, as in C."""
    return abs(number) // divisor * (-1 if number < 0 else 1)


def deviation(values):
    count = len(values)
    return math.isqrt((count * sum(v * v for v in values) - sum(values) ** 2) // count ** 2)


SUMMARIES = {
    "count": len, "min": min, "max": max, "stddev": deviation,
    "sum": lambda values: (sum(values) + 2**63) % 2**64 - 2**63,
    "avg": lambda values: divided(sum(values), len(values)),
}


# A distribution gives a value's bucket as its label, and the number by which it weighs in sorting.
def quantize(value):
    bucket = divided(2 ** abs(value).bit_length(), 2) * (-1 if value < 0 else 1)
    return str(bucket), bucket


def lquantize(value, low, high, step):
    starts = range(low, high + 1, step)
    if value < low:
        return f"< {low}", low - 1
    bucket = max(start for start in starts if start <= value)
    return f">= {bucket}" if bucket == starts[-1] else str(bucket), bucket


def llquantize(value, factor, low, high, steps):
    sign, size, top = -1 if value < 0 else 1, abs(value), factor ** (high + 1)
    if size < factor ** low:
        return f"abs() < {factor ** low}" if low else "0", 0
    if size >= top:
        return f"{'<=' if value < 0 else '>='} {sign * top}", sign * top
    starts = []
    for power in range(low, high + 1):
        end = factor ** (power + 1)
        starts += [factor ** power, *(start for start in range(0, end, max(end // steps, 1))
                                      if start > factor ** power)]
    bucket = sign * max(start for start in starts if start <= size)
    return str(bucket), bucket


class Aggregation:
    def __init__(self, name, function, parameters, key_types):
        self.name, self.function, self.parameters = name, function, parameters
        self.key_types = key_types
        self.is_distribution = function not in SUMMARIES
        self.samples = {}  # by key: (value, increment)
        self.divisor = 1

    def buckets(self, key):
        counts = Counter()
        for value, increment in self.samples.get(key, []):
            counts[globals()[self.function](value, *self.parameters)] += increment
        return sorted(counts.items(), key=lambda item: item[0][1])

    def result(self, key):
        values = [value for value, _ in self.samples.get(key, [])]
        return SUMMARIES[self.function](values) if values else 0

    def rank(self, key):
        if not self.is_distribution:
            return self.result(key), 0
        buckets = self.buckets(key)
        return (sum(weight * count for (_, weight), count in buckets),
                sum(count for (_, weight), count in buckets if weight == 0))

    def lines(self, key):
        if not self.is_distribution:
            return [str(divided(self.result(key), self.divisor))]
        return [f"{label} | {divided(count, self.divisor)}" for (label, _), count
                in self.buckets(key) if divided(count, self.divisor)]

    def truncate(self, count):
        ranked = sorted(self.samples, key=lambda key: (self.rank(key), key), reverse=count > 0)
        self.samples = {key: self.samples[key] for key in ranked[:abs(count)]}


class Script:
    """Each method gives a statement, and has the model carry it out."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice = self.random.choice
        self.expected = []
        signatures = [self.random.choices(list(KEYS), k=count) for count in (0, 1, 2, 3)]
        functions = [*SUMMARIES, "quantize", "lquantize", "llquantize"]
        self.aggregations = [
            Aggregation(f"@a{number}", function, self.parameters(function), self.choice(signatures))
            for number, function in enumerate(functions + self.random.choices(functions, k=3))]
        self.by_key, self.is_reversed = (self.random.randrange(3) == 0 for _ in range(2))

    def parameters(self, function):
        if function == "lquantize":
            low, step = self.random.randint(-300, 50), self.random.randint(1, 40)
            return low, low + self.random.randint(step, 30 * step), step
        if function == "llquantize":
            factor, steps = self.choice(
                [(2, 2), (2, 4), (10, 5), (10, 10), (10, 20), (3, 9), (8, 1)])
            low = self.random.randint(0, 3)
            return factor, low, low + self.random.randint(0, 3), steps
        return ()

    def operand(self, type, value):
        """A constant, or the same where the compiler cannot see it."""
        if type == "string":
            return self.choice([f'"{value}"', f'strjoin("{value[:3]}", "{value[3:]}")'])
        return f"({type})({value}{'u' if value >= 2**63 else ''}l{self.choice(['', ' + zero'])})"

    def update(self, aggregation):
        key = tuple(self.choice(KEYS[type][1]) for type in aggregation.key_types)
        most_bits = 50 if aggregation.is_distribution else 63
        bits = self.choice([1, 3, 8, 12, self.random.randint(1, most_bits), most_bits])
        value, increment = self.choice([1, 1, -1]) * self.random.getrandbits(bits), 1
        arguments = [self.operand("long", value), *map(str, aggregation.parameters)]
        if aggregation.is_distribution and self.random.randrange(2):
            increment = self.random.randint(-3, 20)
            arguments.append(self.operand("int", increment))
        aggregation.samples.setdefault(key, []).append((value, increment))
        keys = ", ".join(map(self.operand, aggregation.key_types, key))
        return (f"{aggregation.name}{keys and f'[{keys}]'} = {aggregation.function}"
                f"({'' if aggregation.function == 'count' else ', '.join(arguments)});")

    def show(self, first):
        others = [other for other in self.aggregations
                  if other.key_types == first.key_types and other is not first]
        shown = [first, *self.random.sample(others, self.random.randint(0, min(2, len(others))))]
        keys = sorted({key for each in shown for key in each.samples}, reverse=self.is_reversed,
                      key=lambda key: ([] if self.by_key else [e.rank(key) for e in shown], key))
        for key in keys:
            self.expected.append(f"{first.name}[{','.join(map(str, key))}]")
            self.expected += [line for each in shown for line in each.lines(key)]
        formats = ",".join(KEYS[type][0] for type in first.key_types)
        values = "%@d\\n" * len(shown)
        return f'printa("{first.name}[{formats}]\\n{values}", {", ".join(e.name for e in shown)});'

    def action(self, aggregation):
        kind = self.choice(["printa", "printa", "clear", "trunc", "normalize", "denormalize"])
        if kind == "printa":
            return self.show(aggregation)
        argument = {"trunc": self.random.randint(-4, 4),
                    "normalize": self.random.randint(1, 9)}.get(kind)
        if kind == "clear":
            aggregation.samples = {key: [] for key in aggregation.samples}
        elif kind == "trunc":
            aggregation.truncate(argument)
        else:
            aggregation.divisor = argument or 1
        return f"{kind}({aggregation.name}{f', {argument}' if argument else ''});"

    def round(self, updates):
        some = self.aggregations + self.random.choices(self.aggregations, k=updates)
        return "\n".join([*map(self.update, some),
                          *map(self.action, self.random.choices(self.aggregations, k=15)),
                          *map(self.show, self.aggregations)])


def plain_lines(output):
    """Leaves of a histogram only the labels and counts of buckets that are not empty."""
    for line in output.splitlines():
        if "|" in line:
            label, count = line[:line.index("|")].rstrip("@ ").strip(), line.split()[-1]
            if count != "0":
                yield f"{label} | {count}"
        elif line and "Distribution" not in line:
            yield line


@seeded(on_host=12, in_guests=1)
def test_random_aggregations_agree_with_a_model(machine, seed):
    script = Script(seed)
    updates = 20 if machine.is_guest else 150
    result = run_case(
        machine,
        f"long zero;\nBEGIN {{\n{script.round(updates)}\nexit(0); }}\n"
        f"END {{\n{script.round(updates)} }}",
        "-q", *["-xaggsortkey"] * script.by_key, *["-xaggsortrev"] * script.is_reversed)
    assert result.stderr == ""
    assert list(plain_lines(result.stdout)) == script.expected
