"""Reads what the docs and --help say."""

import dataclasses
import re
import textwrap

from guest.common import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
# From the source, because tests are collected before anything is built. "" is for D scripts.
COMMANDS = ["", *re.findall(r'^    \{"(\w+)", command_',
                            (CHECKOUT / "src/commands/commands.c").read_text(), re.M)]

COMMAND = re.compile(r"(\$ )?(sudo )?cpctrace\b")
SYNOPSIS = re.compile(r"cpctrace( \w+)? [\[{]")
CLAUSES = re.compile(r"(BEGIN|END|[\w$]*:\S*:\S*|(profile|tick)-\d\w*)\s[^{]*\{")


@dataclasses.dataclass
class Example:
    command: str
    output: list


def is_unfinished(command):
    return command.endswith("\\") or re.sub(r" #[^'\n]*$", "", command).count("'") % 2


def examples_in(block):
    found = []
    shows_output = False
    for line in textwrap.dedent(block).splitlines():
        if found and is_unfinished(found[-1].command):
            found[-1].command += "\n" + line
        elif line.startswith("$ ") or (
                not shows_output and COMMAND.match(line) and not SYNOPSIS.search(line)):
            shows_output = line.startswith("$ ")
            found.append(Example(line.removeprefix("$ "), []))
        elif shows_output and line.strip():
            found[-1].output.append(line)
    if not found and CLAUSES.match(block.strip()) and "'" not in block:
        return [Example(f"cpctrace -e -Z -c ./program -n '{block}'", [])]
    return found


def examples_of_page(page):
    blocks = re.findall(r"(?<=\n\n)(?:    .*\n|\n(?=    ))+", page.read_text())
    return [example for block in blocks for example in examples_in(block)]


def help_of(machine, command):
    return machine.shell(f"cpctrace {command} --help").check().stdout


def examples_of_help(text):
    return examples_in(text.partition("\nExamples:\n")[2].split("\n\n")[0])


def options_of_help(text):
    return re.findall(r"^  (-[\w-]+)", text, re.M)
