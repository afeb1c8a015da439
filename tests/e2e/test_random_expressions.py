"""Random programs over integers give what the C compiler gives.

Beyond test_arithmetic.py: constants that are folded, precedence, side effects within expressions,
branches, and bool, enums, bit-fields, unions, arrays and pointers in every scope at once.
"""

import random
from collections import namedtuple

from random_cases import run_case, seeded
from test_arithmetic import TYPES, VALUES, answers_from_c

ALL_TYPES = [*TYPES, "bool", "char", "long long", "uint8_t", "int16_t", "uint32_t", "enum e"]
LEVELS = [["||"], ["&&"], ["|"], ["^"], ["&"], ["==", "!="], ["<", "<=", ">", ">="], ["<<", ">>"],
          ["+", "-"], ["*", "/", "%"]]
COMMA, ASSIGNMENT, CONDITIONAL, FIRST_BINARY = range(4)
UNARY = FIRST_BINARY + len(LEVELS)
PRECEDENCE = {op: FIRST_BINARY + level for level, ops in enumerate(LEVELS) for op in ops}

Expression = namedtuple("Expression", "text precedence is_constant", defaults=[False])
# `spellings` overlap in memory. In one, # stands for an index from 0 to 3.
Place = namedtuple("Place", "spellings is_bit_field", defaults=[False])


def within(expression, precedence):
    """With only the parentheses that C needs."""
    return expression.text if expression.precedence >= precedence else f"({expression.text})"


def binary(left, op, right):
    level = PRECEDENCE[op]
    return Expression(f"{within(left, level)} {op} {within(right, level + 1)}", level,
                      left.is_constant and right.is_constant)


def prefixed(prefix, operand):
    return Expression(f"{prefix} {within(operand, UNARY)}", UNARY, operand.is_constant)


def constant(text):
    return Expression(str(text), UNARY, True)


class Generator:
    """Writes D, which is C once self-> and this-> are left out."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice = self.random.choice
        self.places, self.readable, self.writable = [], [], []
        self.d_declarations = self.c_declarations = "enum e { LOW = -3, HIGH = 70000 };\n"
        self.set_up = ""
        for number in range(10):
            self.places.append(Place([self.declare(self.choice(ALL_TYPES), f"v{number}")]))
        for number in range(3):
            self.declare_record(f"r{number}")
        for number in range(2):
            self.declare_pointer(f"p{number}")

    def declare(self, type, name):
        scope, key = self.choice(["", "self", "this"]), self.choice(["", "", "[1]"])
        key = "" if scope == "this" else key
        self.d_declarations += f"{scope} {type} {name}{key and '[int]'};\n"
        self.c_declarations += f"{type} {name}{key and '[2]'};\n"
        return f"{scope}{scope and '->'}{name}{key}"

    def declare_record(self, name):
        members, places = "", []
        for member in "abcdef":
            type, kind = self.choice(ALL_TYPES), self.random.randrange(5)
            if kind == 0:
                members += f"{type} {member}[4]; "
                places.append(Place([f"{member}[#]"]))
            elif kind == 1:
                other = self.choice(TYPES)
                members += f"union {{ {self.choice(TYPES)} {member}; {other} {member}2[4]; }}; "
                places.append(Place([member, f"{member}2[#]"]))
            elif kind == 2:
                members += f"{type} {member}; "
                places.append(Place([member]))
            else:
                type = self.choice(TYPES)
                most = 8 if "char" in type else 16 if "short" in type else 32
                members += f"{type} {member} : {self.random.randint(1, most)}; "
                places.append(Place([member], True))
        for side in ("d_declarations", "c_declarations"):
            setattr(self, side, getattr(self, side) + f"struct {name}_t {{ {members}}};\n")
        if self.random.randrange(4):
            owner = self.declare(f"struct {name}_t", name) + "."
        else:
            owner = self.allocate(f"struct {name}_t", name, 1) + "->"
        self.places += [place._replace(spellings=[owner + each for each in place.spellings])
                        for place in places]

    def allocate(self, type, name, count):
        self.d_declarations += f"this {type} *{name};\n"
        self.c_declarations += f"{type} *{name};\n"
        self.set_up += f"this->{name} = ({type} *)alloca({count} * sizeof({type}));\n"
        return f"this->{name}"

    def declare_pointer(self, name):
        pointer = self.allocate(self.choice(ALL_TYPES), name, 4)
        self.places.append(Place([f"{pointer}[#]", f"*({pointer} + 3 - (#))", f"*{pointer}"]))

    def spell(self, place, depth):
        spelling = self.choice(place.spellings)
        if "#" in spelling:
            spelling = spelling.replace("#", binary(self.expression(depth), "&", constant(3)).text)
        return Expression(spelling, UNARY if spelling[0] == "*" else UNARY + 1)

    def literal(self):
        value = abs(self.choice([*VALUES, self.random.getrandbits(self.random.randint(1, 63))]))
        return constant(self.choice([
            self.choice([f"{value}", f"{value:#x}", f"0{value:o}"]) +
            self.choice(["", "", "u", "l", "UL", "ll"]),
            self.choice(["LOW", "HIGH", "'a'", "'\\377'", "0xffffffffffffffff", "0"]),
            f"sizeof({self.choice([*ALL_TYPES, 'struct r0_t', 'struct r1_t'])})"]))

    def defined(self, op, right):
        """A right operand for which C defines the result."""
        if op in ("/", "%"):
            return binary(binary(right, "&", prefixed("~", constant(1))), "|", constant(2))
        return binary(right, "&", constant(31)) if op in ("<<", ">>") else right

    def widened(self, operand):
        """In D a constant int that overflows becomes a long."""
        return prefixed(f"({self.choice(['unsigned', 'long', 'unsigned long'])})", operand)

    def operation(self, depth):
        op = self.choice(list(PRECEDENCE))
        left, right = self.expression(depth), self.expression(depth)
        if op in ("<<", ">>") and self.random.randrange(3) == 0:
            return binary(prefixed(self.choice(["(long)", "(uint64_t)"]), left), op,
                          binary(right, "&", constant(63)))
        if left.is_constant and right.is_constant and op in ("+", "-", "*", "<<"):
            left = self.widened(left)
        return binary(left, op, self.defined(op, right))

    def unary(self, depth):
        prefix = self.choice([*"-~!+", *[f"({self.choice(ALL_TYPES)})"] * 4])
        operand = self.expression(depth)
        return prefixed(prefix, self.widened(operand) if prefix == "-" and operand.is_constant
                        else operand)

    def conditional(self, depth):
        test, left, right = (self.expression(depth) for _ in range(3))
        return Expression(
            f"{within(test, FIRST_BINARY)} ? {within(left, ASSIGNMENT)} : "
            f"{within(right, CONDITIONAL)}", CONDITIONAL,
            test.is_constant and (left.is_constant or right.is_constant))

    def comma(self, depth):
        return Expression(f"{self.assignment(depth).text}, {self.expression(depth).text}", COMMA)

    def size(self, depth):
        operand = binary(self.spell(self.choice(self.readable), 0), "+", self.expression(depth))
        return constant(f"sizeof({operand.text})")

    def assignment(self, depth):
        if not self.writable:
            return self.operation(depth)
        place = self.writable.pop()
        target = self.spell(place, depth)
        op = self.choice(["", "", "", *"+-*/%&|^", "<<", ">>", "++", "--"])
        if op not in ("++", "--"):
            right = within(self.defined(op, self.expression(depth)), ASSIGNMENT)
            return Expression(f"{target.text} {op}= {right}", ASSIGNMENT)
        if self.random.randrange(2):
            return prefixed(op, target)
        change = Expression(f"{within(target, UNARY + 1)}{op}", UNARY + 1)
        # Compilers disagree on whether this is promoted as a bit-field is.
        return prefixed("(long)", change) if place.is_bit_field else change

    def expression(self, depth):
        if depth <= 0 or self.random.randrange(8) == 0:
            return (self.spell(self.choice(self.readable), depth - 1) if self.random.randrange(3)
                    else self.literal())
        return self.choice([*[self.operation] * 6, *[self.unary, self.assignment] * 2,
                            self.conditional, self.comma, self.size])(depth - 1)

    def full_expression(self, make, depth):
        """What it changes it changes once and does not read, so the order cannot matter."""
        places = self.random.sample(self.places, len(self.places))
        self.writable, self.readable = places[:5], places[5:]
        return make(depth).text

    def statement(self, depth):
        kind = self.random.randrange(6)
        if kind == 0 and depth > 0:
            test = self.full_expression(self.expression, 2)
            otherwise = self.choice(["", f" else {{\n{self.statement(depth - 1)}}}"])
            return f"if ({test}) {{\n{self.statement(depth - 1)}}}{otherwise}\n"
        if kind == 1:
            return f"{self.full_expression(self.assignment, 2)};\n"
        return self.shown(self.full_expression(self.expression, self.random.randint(1, 4)))

    def shown(self, text):
        """With a number by which to find it in the script."""
        flags = "".join(self.random.sample("#0-+ ", self.random.randrange(3)))
        size = self.choice(["", "", "3", "24"]) + self.choice(["", "", ".0", ".5"])
        conversion = self.choice(["ld", "ld", flags + size + "l" + self.choice("diuxXo")])
        return f'printf("{self.random.randrange(10**6)}: %{conversion}.\\n", (long)({text}));\n'

    def body(self, statements):
        each = [spelling.replace("#", str(index)) for place in self.places
                for spelling in place.spellings[:1] for index in range(4 if "#" in spelling else 1)]
        return "".join([self.set_up, *(f"{name} = {self.choice(VALUES)}L;\n" for name in each),
                        *(self.statement(2) for _ in range(statements)), *map(self.shown, each)])


@seeded(on_host=8, in_guests=1)
def test_random_programs_agree_with_c(machine, seed):
    generator = Generator(seed)
    body = generator.body(30 if machine.is_guest else 150)
    headers = "#include <stdbool.h>\n#include <stdint.h>\n#include <stdlib.h>\n#undef alloca\n"
    expected = answers_from_c(
        machine.scratch,
        f"{headers}#define alloca(size) calloc(size, 1)\n{generator.c_declarations}",
        body.replace("self->", "").replace("this->", ""))
    result = run_case(machine, f"{generator.d_declarations}BEGIN {{\n{body}exit(0); }}", "-q")
    assert result.stderr == ""
    assert result.stdout.strip().split("\n") == expected.strip().split("\n")
