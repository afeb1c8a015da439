"""cpctrace report: its views and formats, and experiments that outlive their files."""

import functools
import html
import http.server
import json
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

import experiments as er
from experiments import EACH_FAULT, collect, column, line_name, line_of, profiled, report, rows
from guest.common import CHECKOUT
from machines import WORKLOADS

FAULTS = "page_faults.excl"
VERSION_1 = CHECKOUT / "tests/fixtures/version-1.er"
HOSTILE = "=jit;\\x1b[2J</script><img src=x onerror=alert(1)>"


@pytest.fixture
def faults(host):
    collect(host, "-p", "on", *EACH_FAULT, profiled(host), "faults", 1000)
    return host


def test_a_version_1_experiment_still_reads(host):
    lines = column(host, FAULTS, "-lines", name=VERSION_1)
    assert (lines['scan, line 34 in "profiled.c"'], lines['scan, line 36 in "profiled.c"']) == (
        1000, 2000)
    assert column(host, FAULTS, "-data", name=VERSION_1)["[anon], 4K pages"] >= 3100
    assert "/* twice */" in report(host, "-source", "scan", name=VERSION_1).check().stdout


def test_unknown_records_are_skipped_and_a_later_version_is_refused(host):
    records = [*er.flat_profile(10, {"f": 3}), er.record(99, "new"),
               er.record(er.NOTE, *"abcdefghij")]
    er.write_experiment(host.scratch / "run.er", *records)
    assert column(host, "dtlbm.excl") == {"<Total>": 30, "f": 30}
    er.write_experiment(host.scratch / "run.er", *records, version=2)
    refusal = report(host)
    assert refusal.status == 1 and "format version 2" in refusal.stderr


def test_instructions_sorting_and_limits(faults):
    total, first, second = rows(faults, "-pc", "-sort", "page_faults", "-limit", 2)
    assert total["name"] == "<Total>" and (first[FAULTS], second[FAULTS]) == ("2000", "1000")
    assert re.fullmatch(rf'scan \+ 0x[0-9A-F]+, line {line_of("twice")} in "profiled.c"',
                        first["name"])
    code = {row["name"]: row for row in rows(faults, "-disasm", "scan")}
    store = code[first["name"].split(",")[0]]
    assert store[FAULTS] == "2000" and re.match(r"movb|strb", store["instruction"])
    inclusive = list(column(faults, "page_faults.incl", "-sort", "page_faults.incl").values())
    assert inclusive == sorted(inclusive, reverse=True)
    names = list(column(faults, FAULTS, "-sort", "name"))[1:]
    assert names == sorted(names)
    parsed = json.loads(report(faults, "--format=json").check().stdout)
    assert parsed["functions"][0][FAULTS] == int(total[FAULTS])


def test_callers_and_callees(faults):
    panel = {(row["role"], row["name"]): int(row["page_faults.attr"])
             for row in rows(faults, "-callers-callees") if row["function"] == "scan"}
    assert {link: count for link, count in panel.items() if count} == {
        ("caller", "faults"): 3100, ("self", "scan"): 3000, ("callee", "poke"): 100}


def test_source(faults):
    text = report(faults, "-source", "scan", "-sort", "page_faults").check().stdout
    assert re.search(rf"^## .* 2000 .* {line_of('twice')}\. +memory.*twice", text, re.M)
    assert re.search(r"<Function: scan>\n.*void scan\(", text)
    by_line = {row["line"]: row[FAULTS] for row in rows(faults, "-source", "profiled.c")}
    assert by_line[str(line_of("once"))] == "1000" and by_line["1"] == ""


@pytest.mark.parametrize("identity", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_rebuild_changes_nothing(host, identity):
    build = f"gcc -O2 -gdwarf-4 -D_GNU_SOURCE -I{WORKLOADS} {identity} profiled.c -o app"
    host.shell(f"cp {WORKLOADS}/profiled.c . && {build}").check()
    collect(host, *EACH_FAULT, "./app", "faults", 10)
    views = (("-lines",), ("-source", "scan"))
    before = [report(host, *view).check().stdout for view in views]
    assert column(host, FAULTS, "-lines")[line_name("scan", "twice")] == 20
    report(host, "-disasm", "scan").check()
    host.shell(f"sed -i '1i /* new */' profiled.c && {build}").check()
    assert [report(host, *view).stdout for view in views] == before
    refusal = report(host, "-disasm", "scan")
    assert refusal.status == 1 and "very build" in refusal.stderr


def test_a_source_that_was_edited_after_the_build_is_not_shown(host):
    host.shell(f"cp {WORKLOADS}/profiled.c . && gcc -O1 -g -D_GNU_SOURCE -I{WORKLOADS} profiled.c "
               "&& sleep 0.02 && sed -i '1i /* new */' profiled.c").check()
    collect(host, *EACH_FAULT, "./a.out", "faults", 10)
    text = report(host, "-source", "scan").check().stdout
    assert "is not shown" in text and "memory[" not in text and f" {line_of('twice')}." in text


def test_a_separate_debug_file(host):
    host.shell(f"objcopy --only-keep-debug {profiled(host)} app.debug && "
               f"objcopy -S --add-gnu-debuglink=app.debug {profiled(host)} app").check()
    collect(host, *EACH_FAULT, "./app", "faults", 10)
    assert column(host, FAULTS, "-lines")[line_name("scan", "twice")] == 20


@pytest.fixture
def server(host):
    """A debuginfod server that has the workload; its build id, and the way to use it."""
    build_id = re.search(r"Build ID: (\w+)", host.run("readelf", "-n", profiled(host)).stdout)[1]
    folder = host.scratch / "served/buildid" / build_id
    folder.mkdir(parents=True)
    for name in ("debuginfo", "executable"):
        shutil.copy(profiled(host), folder / name)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler,
                                directory=host.scratch / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        yield build_id, ("env", "no_proxy=*", f"DEBUGINFOD_CACHE_PATH={host.scratch}/cache",
                         f"DEBUGINFOD_URLS=http://127.0.0.1:{listener.server_port}")
        listener.shutdown()


def test_debuginfod_names_a_stripped_program(host, server):
    host.run("objcopy", "-S", profiled(host), "app").check()
    collect(host, *EACH_FAULT, "./app", "faults", 10)
    (host.scratch / "app").unlink()
    assert column(host, FAULTS)["<unknown> in app"] >= 130
    assert column(host, FAULTS, "-lines", environment=server[1])[line_name("scan", "twice")] == 20
    assert "20" in [row[FAULTS] for row in rows(host, "-disasm", "scan", environment=server[1])]


def test_kernel_lines_come_from_its_debug_file(host, server):
    """The workload stands in for a vmlinux that was moved at boot."""
    collect(host, *EACH_FAULT, profiled(host), "faults", 1000, name="real.er")
    offset = int(re.search(r"0x(\w+)", rows(host, "-pcs", name="real.er")[1]["name"])[1], 16)
    er.write_experiment(
        host.scratch / "run.er", er.header(50), er.record(er.MODULE, 1, "vmlinux", "", server[0]),
        er.record(er.LOCATION, 1, 0xffffffff9a000000 + offset), er.record(er.STACK, 0, 1),
        er.record(er.SAMPLES, 0, 1, 50, 2), er.record(er.FUNCTION, "scan", "vmlinux"),
        er.record(er.DESCRIPTION, 1, 1, offset, bytes([1, 0, 0])))
    assert column(host, "dtlbm.excl", "-pcs")[f"scan + 0x{offset:X}"] == 100
    assert column(host, "dtlbm.excl", "-lines", environment=server[1]) == {
        "<Total>": 100, line_name("scan", "twice"): 100}


def test_a_difference_is_told_from_noise(host):
    er.write_experiment(host.scratch / "base.er", *er.flat_profile(
        1000, {"large": 40000, "grown": 400, "gone": 100, "steady": 7}))
    er.write_experiment(host.scratch / "run.er", *er.flat_profile(
        500, {"large": 80800, "grown": 1200, "steady": 14, "rare": 2}))
    changes = [(row["name"], int(row["dtlbm.change"]), row["dtlbm.verdict"])
               for row in rows(host, "--diff", "base.er")]
    assert changes[1:] == [("grown", 200000, "more"), ("gone", -100000, "less"),
                           ("large", 400000, "noise"), ("rare", 1000, "noise"),
                           ("steady", 0, "same")]


def test_exact_counts_have_no_noise(faults):
    collect(faults, *EACH_FAULT, profiled(faults), "faults", 1160, name="new.er")
    first = rows(faults, "-lines", "--diff", "run.er", name="new.er")[1]
    assert (first["name"], first["page_faults.change"], first["page_faults.noise"]) == (
        line_name("scan", "twice"), "320", "0")


def test_the_real_pprof_reads_it(faults):
    if not shutil.which("go"):
        pytest.skip("go tool pprof is not installed")
    report(faults, "--format=pprof", "-sort", "page_faults", "-o", "run.pb.gz").check()
    top = faults.run("go", "tool", "pprof", "-top", "-lines", "run.pb.gz").check().stdout
    assert "Type: page_faults" in top
    assert re.search(rf"^ +2000 .* scan .*profiled.c:{line_of('twice')}$", top, re.M)
    assert re.search(r"^ +100 .* poke .*\(inline\)$", top, re.M)


def collect_generated_code(host):
    pid = collect(host, "-p", "hi", *EACH_FAULT, "sh", "-c",
                  f"{profiled(host)} faults 1000; {profiled(host)} generated 100").number("pid")
    Path(f"/tmp/perf-{pid}.map").unlink()


def test_generated_code_is_named_and_its_name_stays_text(host):
    collect_generated_code(host)
    assert "'" + HOSTILE in column(host, "cpu_clock.excl")
    text = report(host).check().stdout
    assert HOSTILE in text and "\033" not in text
    assert HOSTILE.replace(";", ":") + " " in report(host, "--format=folded").stdout


USE_THE_PAGE = """<script>
const boxes = () => [...document.querySelectorAll("#flame div")];
const boxOf = name => boxes().find(box => box.textContent === name);
const seen = {clock: boxes().map(box => box.textContent), images: document.images.length};
document.querySelectorAll("#events button")[1].click();
seen.before = boxOf("poke").style.width;
boxOf("poke").click();
seen.zoomed = boxOf("poke").style.width;
document.getElementById("reset").click();
Object.assign(document.getElementById("search"), {value: "POKE"}).oninput();
seen.marked = [...document.querySelectorAll("#flame .match")].map(box => box.textContent);
seen.matched = document.getElementById("matched").textContent;
const cells = selector => [...document.querySelectorAll(selector)].map(
  row => [...row.cells].map(cell => cell.textContent));
seen.table = cells("#functions tbody tr");
document.querySelector("#functions .linked").click();
seen.gaps = cells("#source tbody tr").filter(row => row.at(-1) === "...").length;
seen.source = cells("#source tbody tr").find(row => row.at(-1).includes("twice"));
document.title = JSON.stringify(seen);
</script>"""


def test_the_page_in_a_browser(host):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    collect_generated_code(host)
    page = report(host, "--format=html").check().stdout
    (host.scratch / "page.html").write_text(page.replace("</body>", USE_THE_PAGE + "</body>"))
    dom = host.run("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                   "--disable-background-networking", "--disable-component-update",
                   "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                   f"--user-data-dir={host.scratch}/browser",
                   *["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom",
                   f"file://{host.scratch}/page.html").check().stdout
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", dom)[1]))
    assert HOSTILE in seen["clock"] and seen["images"] == 0
    assert float(seen["before"].strip("%")) < 4 and seen["zoomed"] == "100%"
    assert seen["marked"] == ["poke"] and seen["matched"].startswith("Matched 100,")
    assert [row[-1] for row in seen["table"]] == ["<Total>", "poke"]
    assert seen["source"][2] == "2,000" and seen["gaps"] > 0


@pytest.mark.parametrize("arguments, status, words", [
    (("-lines", "-pcs"), 2, "only one view"),
    (("-limit", "0"), 2, "-limit"),
    (("--format=html", "-lines"), 2, "takes no view"),
    (("--diff", "x.er", "-source", "scan"), 2, "--diff goes with"),
    (("-sort", "cycles"), 1, "cpu_clock, page_faults"),
    (("-source", "scam"), 1, "did you mean 'scan'"),
    (("--diff", "/etc/passwd"), 1, "not an experiment"),
])
def test_mistakes(host, arguments, status, words):
    result = report(host, *arguments, name=VERSION_1)
    assert result.status == status and words in result.stderr and result.stdout == ""
