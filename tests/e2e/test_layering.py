"""Each folder under src/ includes only from rows below it, or from its own row without a cycle."""

import graphlib
import posixpath
import re

import pytest

from guest.common import CHECKOUT

ROWS = (
    ("base",),
    ("output", "os"),
    ("lang", "counters", "loader", "symbols"),
    ("codegen", "providers"),
    ("trace",),
    ("profile", "funcs", "numa"),
    ("commands",),
)
# These run in the kernel or in another program. They include only themselves, and anybody may
# include the headers that describe their data.
APART = ("bpf", "agent")
ROW_OF = {folder: row for row, folders in enumerate(ROWS) for folder in folders}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.M)


def read_includes(root):
    """For each folder, the other folders that it includes, each with a file that does so."""
    graph = {folder.name: {} for folder in root.iterdir() if folder.is_dir()}
    for source in sorted(root.glob("*/**/*.[chS]")):
        path = source.relative_to(root)
        for header in INCLUDE.findall(source.read_text()):
            if header.startswith("."):
                header = posixpath.normpath(path.parent / header)
            folder = header.split("/")[0]
            # Existence tells src/bpf's headers from libbpf's.
            if folder != path.parts[0] and (root / header).is_file():
                graph[path.parts[0]][folder] = path
    return graph


def may_include(user, used):
    if user in APART:
        return False
    return used in APART or ROW_OF[used] <= ROW_OF[user]


def violations(root):
    graph = read_includes(root)
    if unknown := sorted(graph.keys() - ROW_OF.keys() - set(APART)):
        return [f"{folder}/ has no row" for folder in unknown]
    found = [f"{path} includes {used}/" for user in graph for used, path in graph[user].items()
             if not may_include(user, used)]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        found.append("cycle: " + ", ".join(sorted(set(cycle.args[1]))))
    return found


def test_the_source_is_layered():
    assert violations(CHECKOUT / "src") == []


@pytest.mark.parametrize("includes, expected", [
    ({"os": "base/a.h", "base": "bpf/a.h", "bpf": "bpf/a.h"}, []),
    ({"lang": "os/a.h", "os": "output/a.h", "output": "stdio.h"}, []),
    ({"base": "os/a.h", "os": "stdio.h"}, ["base/a.h includes os/"]),
    ({"base": "../os/a.h", "os": "stdio.h"}, ["base/a.h includes os/"]),
    ({"bpf": "base/a.h", "base": "stdio.h"}, ["bpf/a.h includes base/"]),
    ({"os": "output/a.h", "output": "os/a.h"}, ["cycle: os, output"]),
    ({"misc": "stdio.h"}, ["misc/ has no row"]),
])
def test_the_check_finds_what_it_should(tmp_path, includes, expected):
    for folder, header in includes.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.h").write_text(f'#include "{header}"\n')
    assert violations(tmp_path) == expected
