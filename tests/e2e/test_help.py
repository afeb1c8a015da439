"""--help, and the man pages and the completion that are made from it."""

import os
import re
import shlex
import string

import pytest

from guest.common import BUILD, CHECKOUT
from manual import COMMANDS, examples_of_help, help_of, options_of_help

pytestmark = pytest.mark.no_root
each_command = pytest.mark.parametrize("command", COMMANDS, ids=lambda name: name or "scripts")


def man_page(host, path):
    result = host.run("env", "MANWIDTH=80", "LC_ALL=C.UTF-8", "man", "--warnings", "-l", path)
    assert result.check().stderr == ""
    return result.stdout


@each_command
def test_help_has_examples_and_every_option(host, command):
    text = help_of(host, command)
    assert text.startswith(f"usage: cpctrace {command}") and examples_of_help(text)
    assert f"\n  {command} " in help_of(host, "")
    assert host.shell(f"cpctrace help {command}").check().stdout == text

    # The second option ends the run, whether or not the first takes an argument.
    refusals = host.shell(f"for letter in {' '.join(string.ascii_letters)}; do "
                          f"cpctrace {command} -$letter --wrong --wrong; done").stderr
    taken = {f"-{letter}" for letter in string.ascii_letters
             if f"no option -{letter}\n" not in refusals}
    # trapstat's -C is taken only to be refused, and report takes the start of a word for the word.
    unlisted = taken - {"-h"} - {option[:2] for option in options_of_help(text)}
    assert unlisted == ({"-C"} if command == "trapstat" else set())


@each_command
def test_the_man_page_has_every_option_and_the_examples(host, command):
    text = help_of(host, command)
    page = man_page(host, BUILD / f"man/man1/{f'cpctrace-{command}'.rstrip('-')}.1")
    description = page.partition("\nEXAMPLES\n")[0]
    assert [option for option in options_of_help(text)
            if not re.search(rf"(?<![\w-]){option}\b", description)] == []
    for example in examples_of_help(text):
        assert " ".join(example.command.split()) in " ".join(page.split())


@pytest.mark.parametrize("line, message", [
    ("-c page_faults cpustat", "'cpustat' must come before its options"),
    ("-e -DN=1 -n 'BEGIN { trace(N); }'", "nothing without -C")])
def test_a_misplaced_word_is_explained(host, line, message):
    result = host.shell("cpctrace " + line)
    assert result.status != 0 and message in result.stderr


def test_no_markdown_is_left_in_the_topics_man_pages(host):
    pages = {path.name: man_page(host, path) for path in BUILD.glob("man/man7/*")}
    assert "self->x" in pages["cpctrace-language.7"]
    assert [name for name in pages if re.search(r"\]\(\S*(#|\.md)|\|---|&nbsp", pages[name])] == []


def complete(host, line):
    """The candidates for the end of the line, which is split into words as readline would."""
    words = re.findall(r"'[^']*'?|[:=]+|[^\s:=]+|(?<= )$", line)
    return sorted(host.run("bash", "-c", f"""
        . /usr/share/bash-completion/bash_completion
        . {CHECKOUT}/packaging/completion.bash
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        _cpctrace cpctrace && printf '%s\\n' "${{COMPREPLY[@]}}"
        """).check().stdout.split("\n")[:-1])


@pytest.mark.parametrize("line, candidates", [
    ("cpu", ["cpustat", "cputrack"]),
    ("report -l", ["-limit", "-lines"]),
    ("funcstat --n", ["--no-probes"]),
    ("report --format=p", ["pprof"]),
    ("cpustat --format p", ["prometheus"]),
    ("funcstat --by=", ["caller", "function", "thread"]),
    ("cpustat -M ipc,t", ["ipc,tlb", "ipc,topdown"]),
    ("cputrack -c cpu_clock,page_f", ["cpu_clock,page_faults"]),
    ("cpustat -c pic0=page_f", ["page_faults"]),
    ("collect -h page_f", ["page_faults"]),
    ("events major", ["major_faults"]),
    ("-n cpc:::page_f", ["page_faults-", "page_faults-MODE-COUNT"]),
    ("-qn 'BEGIN {} cpc:::page_faults-u",
     ["BEGIN {} cpc:::page_faults-user-", "BEGIN {} cpc:::page_faults-user-COUNT"]),
    ("help doc", ["doctor"]),
    ("-s on", ["one.d", "one.er"]),
    ("report -lines on", ["one.er"]),
    ("collect -p on cpctrac", ["cpctrace"]),
    ("funcstat -- cat -e on", ["one.d", "one.er"]),
])
def test_completion(host, line, candidates):
    for name in ("one.d", "one.er"):
        (host.scratch / name).touch()
    assert sorted(set(complete(host, "cpctrace " + line))) == candidates


@pytest.mark.parametrize("start", ["-p", "collect -P"])
def test_completion_of_process_ids(host, start):
    assert str(os.getpid()) in complete(host, f"cpctrace {start} {str(os.getpid())[:-1]}")
