"""Root neither writes through nor believes what another user has put in a shared folder."""

import os
import shutil
import stat

import pytest

from experiments import (EACH_FAULT, NOBODY, collect, flat_profile, profiled, report, rows,
                         write_experiment)
from machines import WORKLOADS

HELLO = 'BEGIN { printf("hello\\n"); exit(0); }'
WRITERS = {
    "script": f"cpctrace -qn '{HELLO}' -o PATH",
    "freopen": """cpctrace -wqn 'BEGIN { freopen("PATH"); printf("hello"); exit(0); }'""",
    "listing": "cpctrace -ln BEGIN -o PATH",
    "cpustat": "cpctrace cpustat -c page_faults -o PATH 0.01 1",
    "prometheus": "cpctrace cpustat -c page_faults --format=prometheus -o PATH 0.01 2",
    "cputrack": "cpctrace cputrack -c page_faults -o PATH true",
    "trapstat": "cpctrace trapstat -o PATH 0.01 1",
    "numatop": "cpctrace numatop -o PATH true",
    "dump": "cpctrace numatop --batch -d PATH true",
    "events": "cpctrace events -o PATH",
    "doctor": "cpctrace doctor -o PATH",
    "funcstat": "cpctrace funcstat -e time -m libc -f exit -o PATH -- true",
    "collect": "cpctrace collect -o PATH true",
    "report": "cpctrace report -o PATH given.er",
    "export": "cpctrace report --format=pprof -o PATH given.er",
}
SOME_WRITERS = ("script", "prometheus", "report")


@pytest.fixture
def shared(host, monkeypatch):
    """The scratch folder, made like /tmp, with root's file private/precious."""
    monkeypatch.delenv("SUDO_UID", raising=False)
    host.scratch.chmod(0o1777)
    (host.scratch / "private").mkdir(0o755)
    (host.scratch / "private/precious").write_text("precious\n")
    write_experiment(host.scratch / "given.er", *flat_profile(1, {"scan": 1}))
    return host.scratch


def give_away(path):
    os.lchown(path, NOBODY, NOBODY)


def plant_link(path, target):
    path.symlink_to(target)
    give_away(path)


def plant_everything(shared):
    """Returns the paths that must not be written to."""
    plant_link(shared / "link", "private/precious")
    plant_link(shared / "dangling", shared / "private/new")
    plant_link(shared / "middle", "private")
    (shared / "own").symlink_to("link")
    os.link(shared / "private/precious", shared / "hard")
    os.mkfifo(shared / "fifo")
    (shared / "file").touch()
    (shared / "home").mkdir()
    plant_link(shared / "home/link", "../private/precious")
    for name in ("fifo", "file", "home"):
        give_away(shared / name)
    return ["link", "dangling", "middle/new", "own", "hard", "fifo", "file", "home/link"]


@pytest.mark.parametrize("writer", WRITERS)
def test_nothing_planted_is_written_to(host, shared, writer):
    paths = plant_everything(shared)
    for path in paths if writer in SOME_WRITERS else paths[:3]:
        result = host.shell(WRITERS[writer].replace("PATH", path), timeout=30)
        assert result.status == 1
        assert "may have been planted" in result.stderr or "exists already" in result.stderr
    assert os.listdir(shared / "private") == ["precious"]
    assert (shared / "private/precious").read_text() == "precious\n"
    assert (shared / "file").read_text() == ""


@pytest.mark.parametrize("writer", SOME_WRITERS)
def test_the_users_own_links_and_descriptors_work(host, shared, writer):
    (shared / "folder").symlink_to("private")
    (shared / "link").symlink_to("folder/new")
    plant_link(shared / "sudoers", "private/theirs")
    (shared / "log").write_text("earlier\n")
    to = WRITERS[writer].replace
    (shared / "run").write_text(f"""set -e
        {to("PATH", "link")}
        SUDO_UID={NOBODY} {to("PATH", "sudoers")}
        {to("PATH", "/dev/null")}
        {to("PATH", "/dev/stdout")} >>log
        {to("PATH", ">(cat >piped)")}; wait $!""")
    host.run("bash", "run").check()
    assert (shared / "link").is_symlink() and stat.S_ISCHR(os.stat("/dev/null").st_mode)
    for name in ("private/new", "private/theirs", "piped"):
        assert (shared / name).stat().st_size > 0
    assert (shared / "log").read_text().partition("earlier\n")[2]


def test_an_overwritten_file_keeps_its_owner_mode_and_other_names(host, shared):
    table = report(host, name="given.er").check().stdout
    precious = shared / "private/precious"
    give_away(precious)
    precious.chmod(0o640)
    report(host, "-o", precious, name="given.er").check()
    assert (precious.stat().st_uid, stat.S_IMODE(precious.stat().st_mode)) == (NOBODY, 0o640)
    os.link(precious, shared / "private/alias")
    precious.write_text("long " * 1000)
    # The folder is not this user's, either.
    host.run(host.cpctrace, "report", "-o", "private/precious", "given.er", root=False).check()
    assert (shared / "private/alias").read_text() == table
    (shared / "private/alias").unlink()
    precious.write_text("long " * 1000)
    host.run(host.cpctrace, "report", "-o", "private/precious", "given.er", root=False).check()
    assert precious.read_text() == table


def test_the_default_experiment_passes_over_a_link(host, shared):
    plant_link(shared / "test.1.er", "private/new")
    assert "wrote test.2.er" in host.run(host.cpctrace, "collect", "true").check().stderr
    assert os.listdir(shared / "private") == ["precious"]


def test_a_strangers_experiment_is_refused_only_in_a_shared_folder(host, shared):
    (shared / "theirs").mkdir()
    for name in ("theirs/run.er", "private/run.er", "run.er", "open.er"):
        shutil.copy(shared / "given.er", shared / name)
    for name in ("theirs", "private/run.er", "run.er"):
        give_away(shared / name)
    (shared / "open.er").chmod(0o666)
    for name in ("run.er", "theirs/run.er", "open.er"):
        refusal = host.run(host.cpctrace, "report", name)
        assert refusal.status == 1 and "may have been planted" in refusal.stderr
    assert "scan" in host.run(host.cpctrace, "report", "private/run.er").check().stdout
    assert "scan" in host.shell("cat run.er | cpctrace report /dev/stdin").check().stdout


def build_toucher(host, source="touch_pages.c"):
    shutil.copy(WORKLOADS / "touch_pages.c", host.scratch / source)
    host.run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-I", WORKLOADS, source, "-o", "app").check()


def test_a_debug_file_counts_only_if_the_programs_owner_could_have_made_it(host, shared):
    build_toucher(host)
    host.shell("objcopy --only-keep-debug app app.debug && strip app && "
               "objcopy --add-gnu-debuglink=app.debug app").check()
    script = "pid$target:a.out:touch_pages:entry"
    give_away(shared / "app.debug")
    refusal = host.trace(script, "-l", "-c", "./app 1")
    assert refusal.status == 1 and "app.debug' belongs to another user" in refusal.stderr
    give_away(shared / "app")
    assert "touch_pages" in host.trace(script, "-l", "-c", "./app 1").check().stdout


@pytest.mark.parametrize("planted", ["nothing", "file", "link"])
def test_planted_source_text_is_not_copied(host, shared, planted):
    (shared / "private/home").mkdir()
    give_away(shared / "private/home")
    source = shared / ("private/home/app.c" if planted == "link" else "app.c")
    build_toucher(host, source)
    if planted == "file":
        give_away(source)
    elif planted == "link":
        source.rename(shared / "private/secret")
        plant_link(source, shared / "private/secret")
    collect(host, *EACH_FAULT, "./app", 100)
    shown = report(host, "-source", "touch_pages").stdout
    assert ("for (" in shown) == (planted == "nothing")


@pytest.mark.parametrize("planted", ["nothing", "file", "FIFO"])
def test_the_common_debug_file_of_dwz(host, shared, planted):
    build_toucher(host)
    host.shell("cp app twin && dwz -m common.debug app twin").check()
    if planted == "FIFO":
        (shared / "common.debug").unlink()
        os.mkfifo(shared / "common.debug")
    if planted != "nothing":
        give_away(shared / "common.debug")
    said = collect(host, *EACH_FAULT, "./app", 100, timeout=30).stderr
    assert ("'common.debug' belongs to another user" in said) == (planted != "nothing")
    assert any(row["name"].startswith("touch_pages, line") for row in rows(host, "-lines"))


def test_a_planted_library_is_not_taken_for_one_yet_to_be_loaded(host, shared):
    shutil.copy(host.workload("plugin", "-shared", "-fPIC"), shared / "libplugin.so")
    listing = ("pid$target:libplugin.so::entry", "-l", "-c", "true")
    assert "libplugin.so" in host.trace(*listing).check().stdout
    give_away(shared / "libplugin.so")
    refusal = host.trace(*listing)
    assert refusal.status == 1 and "may have been planted" in refusal.stderr


def test_a_planted_script_or_header_is_not_run(host, shared):
    (shared / "private/main.d").write_text('#include "hello.h"\n')
    (shared / "hello.h").write_text(HELLO)
    commands = [f"cpctrace -q {rest}" for rest in ("-s hello.h", "-Cs private/main.d")]
    for command in commands:
        assert host.shell(command).check().stdout.strip() == "hello"
    give_away(shared / "hello.h")
    for command in commands:
        refusal = host.shell(command)
        assert refusal.status == 1 and "'hello.h' belongs to another user" in refusal.stderr


@pytest.mark.parametrize("is_planted", [False, True])
def test_a_planted_map_of_generated_code_gives_no_names(host, shared, is_planted):
    # Copies, in case the checkout is under the /tmp that this hides.
    shutil.copy(host.cpctrace, shared)
    profiled(host)
    (shared / "tmp").mkdir()
    (shared / "tmp").chmod(0o777)
    plant = f"install -o {NOBODY} /dev/null /tmp/perf-$$.map;" if is_planted else ""
    said = host.run("unshare", "--mount", "sh", "-c", f"""mount --bind tmp /tmp &&
        ./cpctrace collect -p hi -o run.er sh -c '{plant} exec ./profiled generated 100'""")
    assert (".map' belongs to another user" in said.check().stderr) == is_planted
    assert ("<unknown> in [anon]" in report(host).stdout) == is_planted


def test_a_planted_configuration_is_refused(host, shared):
    (shared / "settings").write_text("cpcmin = page_faults:1\n")
    host.shell("CPCTRACE_CONFIG=settings cpctrace events").check()
    give_away(shared / "settings")
    assert "may have been planted" in host.shell("CPCTRACE_CONFIG=settings cpctrace events").stderr
