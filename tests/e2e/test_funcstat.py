"""funcstat's counts are exact, and the program behaves as it does alone."""

import csv
import json
import platform
import re
import shutil

import pytest

from user_probes import install_plugin, system_calls

FAULTS = ("-e", "page-faults")
# Touching the stack, or the C library's code, for the first time is a fault too.
STRAY_FAULTS = 3


class Table:
    def __init__(self, machine, result):
        self.result = result
        with open(machine.scratch / "table.csv") as file:
            self.rows = list(csv.DictReader(file))

    def __getitem__(self, function):
        row, = (row for row in self.rows if row["function"] == function)
        return row

    def calls(self, *functions):
        return [int(self[function]["calls"]) for function in functions]

    def figures(self, function, event="page-faults"):
        return tuple(int(self[function][f"{event}.{part}"]) for part in ("incl", "excl"))


def funcstat(machine, command, *options, **run_options):
    return Table(machine, machine.run(machine.cpctrace, "funcstat", "--format=csv", "-o",
                                      "table.csv", *options, "--", *command, **run_options))


def unchanged(machine, command, *options, **run_options):
    """The table, having checked that the output and the status are the program's own."""
    alone = machine.run(*command, **run_options)
    table = funcstat(machine, command, *options, **run_options)
    assert (table.result.status, table.result.stdout) == (alone.status, alone.stdout)
    return table


def contort(machine, cases, *options):
    return unchanged(machine, [machine.workload("contortions"), *cases.split()], "--no-probes",
                     *options)


def test_each_page_faults_once(machine):
    pages = 300 if machine.is_guest else 3000
    table = funcstat(machine, [machine.workload("touch_pages", "-no-pie", "-fno-pic"), pages],
                     *FAULTS)
    assert list(table.rows[0])[:4] == ["function", "calls", "page-faults.incl", "page-faults.excl"]
    assert table.figures("touch_pages") == (pages, pages)
    inclusive, exclusive = table.figures("main")
    assert inclusive - exclusive == pages
    assert {row["method"] for row in table.rows} == {"patch"}


def check_instructions(inner, outer, calls):
    assert inner[0] == inner[1] == pytest.approx(20002 * calls, abs=calls)
    # It also has a prologue, a call and an epilogue.
    assert outer[1] == pytest.approx(2006 * calls, abs=3 * calls)
    assert outer[0] == inner[0] + outer[1]


def test_instructions_by_system_call(guest):
    table = funcstat(guest, [guest.workload("nested_loops"), 10], "-e", "instructions")
    check_instructions(*(table.figures(name, "instructions") for name in ("inner", "outer")), 10)


def test_default_events_need_no_system_call(guest):
    guest.configure("echo 1 >/proc/sys/kernel/perf_user_access")
    program = guest.workload("nested_loops")
    # A shell's count of reads takes in those of the children that it has waited for.
    result = guest.shell(f"""sh -c 'cpctrace funcstat -f inner -f outer -- {program} 500
                             sed -n "s/syscr: /reads=/p" /proc/$$/io; :'""").check()
    assert 0 < result.number("reads") < 1000
    header, *rows = (line.split() for line in result.stdout.splitlines()[:3])
    inner, outer = ([int(row[header.index(f"instructions.{part}")]) for part in ("incl", "excl")]
                    for row in rows)
    check_instructions(inner, outer, 500)
    assert rows[0][header.index("ipc")] == "1.00"


def test_instructions_on_real_hardware(host):
    if not host.has_pmu:
        pytest.skip("the host has no hardware counters")
    table = funcstat(host, [host.workload("nested_loops"), 1000], "-e", "instructions")
    # Real counters add an instruction or so for each interrupt.
    assert table.figures("inner", "instructions")[1] == pytest.approx(20002 * 1000, rel=0.001)


def test_calls_are_exact_and_the_program_is_unchanged(machine):
    table = contort(machine, "deep longjmp tail arguments signal_stack coroutine "
                    "coroutine_in_frame backtrace threads escape fork", "-e", "time")
    calls = {"leap": 500, "is_even": 10001, "is_odd": 10000, "weigh": 1, "halve": 1, "leaf": 19,
             "provoke": 10, "on_signal": 10, "resume": 22, "produce": 2, "yield": 20, "quit": 8,
             "trace_back": 4, "who_called": 1, "escape_signal": 90, "split": 1}
    assert dict(zip(calls, table.calls(*calls))) == calls
    for function, remark in {"leap": "500 did not return",
                             "yield": "calls only: it ran on a switched",
                             "on_signal": "calls only: it ran on a switched or signal stack",
                             "who_called": "calls only: it looks at its caller"}.items():
        assert remark in table[function]["note"]


def test_the_agents_own_faults_are_not_counted(host):
    program = host.workload("contortions")
    table = funcstat(host, [program, "deep"], *FAULTS)
    assert table.calls("descend") == [20001]
    stack_pages = 20000 * 16 // 4096
    assert table.figures("descend")[0] == pytest.approx(stack_pages, abs=STRAY_FAULTS)


def test_recursion_counts_once_and_by_caller(host):
    table = contort(host, "recursion", *FAULTS)
    assert table.figures("descend")[0] == pytest.approx(100, abs=STRAY_FAULTS)
    rows = contort(host, "recursion", *FAULTS, "--by=caller").rows
    faults = {row["caller"]: int(row["page-faults.excl"])
              for row in rows if row["function"] == "touch"}
    assert faults == pytest.approx({"descend": 100, "case_recursion": 50}, abs=STRAY_FAULTS)


def test_what_follows_a_longjmp_is_not_the_jumpers(host):
    table = contort(host, "longjmp", *FAULTS)
    assert table.figures("leap")[0] <= STRAY_FAULTS
    assert table.figures("case_longjmp")[1] >= 100


def test_signals_in_the_midst_of_hooks(host):
    table = funcstat(host, [host.workload("contortions"), "storm"], "-e", "time")
    said = dict(word.split("=") for word in table.result.check().stderr.split() if "=" in word)
    assert table.calls("on_signal", "leaf") == [int(said["handled"]), int(said["leaf"])]
    table = contort(host, "escape", "-e", "time,page-faults")
    assert table.calls("escape_signal") == [100]
    assert table.figures("touch")[0] == pytest.approx(10, abs=STRAY_FAULTS)


def test_by_thread(host):
    rows = contort(host, "threads", *FAULTS, "--by=thread").rows
    touches = [row for row in rows if row["function"] == "touch"]
    assert len({row["tid"] for row in touches}) == 8
    assert sorted(int(row["page-faults.excl"]) for row in touches) == pytest.approx(
        sorted([10, 20, 30, 40] * 2), abs=STRAY_FAULTS)
    assert [row["calls"] for row in rows if row["function"] == "quit"] == ["1"] * 8


def test_a_new_thread_does_not_ask_after_every_other(host):
    command = [host.cpctrace, "funcstat", "-e", "time", host.workload("threads_touch"), 300, 1, 300]
    assert system_calls(host, "tgkill", command) < 300 * 20


def test_fork_vfork_and_exec(host):
    table = contort(host, "fork", *FAULTS)
    assert table.result.status == 4
    assert table.calls("main", "split", "touch", "leaf") == [1, 1, 3, 1]
    assert table.figures("touch")[0] == pytest.approx(211, abs=3 * STRAY_FAULTS)
    assert "called exec" in table.result.stderr


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_environment_and_descriptors_are_the_programs_own(host, flags):
    line = f"{host.workload('contortions', *flags)} surroundings"
    for setting in ("env -i A=b", "env -i LD_PRELOAD=libm.so.6 A=b"):
        measured = f"{setting} {host.cpctrace} funcstat -f touch -e page-faults -o out -- {line}"
        assert host.shell(measured).check().stdout == host.shell(f"{setting} {line}").stdout
        assert (host.scratch / "out").read_text().splitlines()[1].split()[:2] == ["1", "100"]


def test_the_agents_name_leads_to_no_descriptor_of_the_program(machine):
    assert unchanged(machine, [machine.workload("own_libraries")]).result.number("pipes") == 0


def test_results_survive_a_kill(host):
    table = contort(host, "kill", "-e", "page-faults,time")
    assert table.result.status == 137
    assert table.figures("die")[0] == pytest.approx(100, abs=STRAY_FAULTS)
    assert table.figures("main", "time")[0] >= table.figures("touch", "time")[0] > 0
    assert "still running" in table["die"]["note"]


def test_exceptions_in_threads(machine):
    # With an unwinder of its own, which nothing can stand in front of.
    program = machine.workload("throwing_threads", "-static-libgcc")
    table = unchanged(machine, [program, 5], "-e", "time", "--no-probes")
    assert table.calls("relay()", "fail(long)", "guard::~guard()") == [20, 60, 60]
    assert "60 did not return" in table["fail(long)"]["note"]


def test_first_instructions_of_every_kind(machine):
    program = machine.workload("odd_entries", "-Wl,--section-start=far=0x400000")
    movable = ["loads", "branches", "jumps", "calls", "calls_pointer", "enters_late", "neighbour",
               "padded"]
    stuck = {"loops": "a jump into its first bytes"}
    if machine.arch == "x86_64":
        stuck |= {"entered_late": "a jump into its first bytes", "cramped": "too short"}
    table = unchanged(machine, [program], *FAULTS)
    assert table.calls(*movable, *stuck) == [10] * (len(movable) + len(stuck))
    assert {table[name]["method"] for name in (*movable, "triple")} == {"patch"}
    assert {table[name]["method"] for name in stuck} == {"probe"}
    for name, reason in stuck.items():
        assert reason in table[name]["note"]


def test_every_way_into_a_function_s_first_bytes_is_found(host):
    if host.arch != "x86_64":
        pytest.skip("only on x86-64 does a patch cover several instructions")
    program = host.workload("odd_entries", "-Wl,--section-start=far=0x400000")
    table = funcstat(host, [program], *FAULTS, "--no-probes")
    for way in ("short_branch", "loop", "long_jump", "long_branch", "transaction", "address",
                "table"):
        assert "a jump into its first bytes" in table[f"by_{way}"]["note"]
    assert table["in_constant"]["method"] == "patch"


def test_probes_read_hardware_counters_in_a_second_segment(guest):
    program = guest.workload("odd_entries", "-Wl,--section-start=far=0x400000")
    table = funcstat(guest, [program], "-f", "loops", "-e", "instructions")
    assert table.calls("loops") == [10]
    # 46 turns of two instructions. Both have probes, whose traps can count as instructions.
    assert 92 <= table.figures("loops", "instructions")[0] <= 2 * 92


@pytest.mark.no_root
def test_without_privilege(host):
    for name in ("odd_entries", "touch_pages"):
        shutil.copy(host.workload(name), host.scratch)
    table = unchanged(host, ["./odd_entries"], "-e", "time", root=False)
    assert table.calls("loads") == [10]
    assert "not measured" in table["loops"]["note"] and "not available" in table.result.stderr
    table = funcstat(host, ["./touch_pages", 3000], *FAULTS, root=False)
    if "no permission" in table.result.stderr:
        pytest.skip("perf_event_paranoid lets no ordinary user count")
    assert table.figures("touch_pages") == (3000, 3000)


def test_a_library_that_is_loaded_later(machine):
    install_plugin(machine, "lib/libplugin.so.1")
    table = unchanged(machine, [machine.workload("plugin_host")], "-e", "time", "-m", "libplugin",
                      "-f", "plugin_*", stdin="lib/libplugin.so.1\n")
    assert [(row["function"], row["calls"]) for row in table.rows] == [("plugin_work", "11")]


def test_run_times_that_need_true_return_addresses(host):
    install_plugin(host, "lib/_greenlet.so")
    table = unchanged(host, [host.workload("plugin_host")], "-m", "_greenlet",
                      stdin="lib/_greenlet.so\n")
    assert "calls only: it ran on a switched" in table["plugin_work"]["note"]
    for name, mark in {"V8": "_ZN2v87Isolate3NewERKNS0_12CreateParamsE",
                       "the JVM": "JVM_MonitorWait", "LuaJIT": "luaJIT_setmode"}.items():
        table = unchanged(host, [host.workload("touch_pages", f"-Wl,--defsym={mark}=main"), 1])
        assert f"calls only: {name}" in table["touch_pages"]["note"]


def test_code_that_v8_would_copy_gets_no_breakpoint(host):
    table = unchanged(host, [host.workload("like_v8")])
    assert table.result.number("answer") == 42 and table.calls("main") == [1]
    assert table["Builtins_Double"]["method"] == "none"


@pytest.mark.parametrize("case", ["threads", "fork", "backtrace", "coroutine", "longjmp"])
def test_the_c_library_itself(host, case):
    table = contort(host, case, *FAULTS, "-m", "*")
    assert table.calls("main") == [1]
    assert "returns twice" in table["vfork"]["note"]


def test_an_ifunc_leaves_an_implementation_with_its_own_row_alone(machine):
    table = unchanged(machine, [machine.workload("calls", "-static"), "each", 5],
                      "-f", "picked", "-f", "pick_other")
    assert table.calls("pick_other", "picked") == [5, 0]


def test_code_with_conventions_of_its_own_gets_only_its_calls(host):
    program = host.workload("touch_pages", "-Wl,--defsym=OUTLINED_FUNCTION_0=main")
    row = unchanged(host, [program, 1], "-f", "OUTLINED_FUNCTION_0").rows[0]
    assert (row["calls"], row["time.excl"], row["method"]) == ("1", "", "probe")


def test_a_static_program_is_probed(host):
    table = unchanged(host, [host.workload("contortions", "-static"), "recursion"], *FAULTS,
                      "-f", "touch", "-f", "descend")
    assert table.calls("descend", "touch") == [6, 2]
    assert table.figures("touch") == pytest.approx((150, 150), abs=STRAY_FAULTS)
    assert table.figures("descend") == pytest.approx((100, 0), abs=STRAY_FAULTS)
    assert "static" in table["touch"]["note"]


def test_a_running_process(host):
    install_plugin(host, "lib/libplugin.so")
    result = host.shell(f"""
        mkfifo in; {host.workload("plugin_host")} <in >said & target=$!
        exec 3>in; echo lib/libplugin.so >&3
        until grep -q libplugin /proc/$target/maps; do sleep 0.01; done
        cpctrace funcstat -m libplugin -f plugin_work --format=csv -o table.csv -p $target 3>&- &
        until grep -q uprobes /proc/$target/maps; do echo lib/libplugin.so >&3; sleep 0.05; done
        sleep 0.2; echo lib/libplugin.so >&3; exec 3>&-; wait $!""").check()
    row = Table(host, result)["plugin_work"]
    assert int(row["calls"]) >= 10 and int(row["time.incl"]) > 0 and row["method"] == "probe"


def test_go_gets_its_calls(host):
    table = unchanged(host, [host.go_workload("growing.go")], "-f", "main.descend")
    assert table.calls("main.descend") == [4000]
    assert "calls only: Go" in table["main.descend"]["note"]


def test_thirty_thousand_functions_with_punctuation_are_probed(host):
    """If each name were compared with every other, this would not end in time."""
    if [int(part) for part in re.findall(r"\d+", platform.release())[:2]] < [6, 10]:
        pytest.skip("this kernel takes minutes to remove so many probes")
    names = [f"example.org/a_b.(*T[int: ·]).f{n}" for n in range(30000)]
    (host.scratch / "many.s").write_text(
        '.section .go.buildinfo, "a"\n.byte 0\n.text\n' + "".join(
            f'.type "{name}", %function\n"{name}": f{n}: ret\n.size "{name}", . - f{n}\n'
            for n, name in enumerate(names)) + ".globl f7\n")
    (host.scratch / "main.c").write_text("void f7(void); int main(void) { f7(); f7(); }")
    host.shell("gcc -z noexecstack -o many main.c many.s").check()
    assert unchanged(host, ["./many"]).calls(names[7]) == [2]


@pytest.mark.no_root
def test_the_compiler_has_added_no_library_call_to_the_agent(host):
    """A memcpy in a hook would overwrite the vector registers that hold arguments."""
    listing = host.run("nm", "-Du", host.cpctrace.parent / "generated/libagent.so").check().stdout
    assert {line.split()[1].split("@")[0] for line in listing.splitlines()} == {
        "_r_debug", "dlopen", "dlsym"}


def test_text_and_json(host):
    command = ("-e", "time", "--", host.workload("call_loop"), 2, 100000)
    text = host.run(host.cpctrace, "funcstat", *command).check().stdout
    assert "200000" in text and "not measured" in text
    host.run(host.cpctrace, "funcstat", "--format=json", "-o", "out", *command).check()
    rows = json.loads((host.scratch / "out").read_text())["functions"]
    assert [row["calls"] for row in rows if row["function"] == "tiny"] == [200000]


@pytest.mark.parametrize("arguments, status, message", [
    ("", 2, "either a command"),
    ("-p 1 -- true", 2, "either a command"),
    ("--by=line -- true", 2, "function, thread or caller"),
    ("-e time,,cycles -- true", 2, "commas between"),
    ("-e no_such_event -- true", 1, "no_such_event"),
    ("-e time,time -- true", 1, "twice"),
    ("-f no_such_function -- PROGRAM 1", 1, "no function matches 'no_such_function'"),
    ("-m libnone -- PROGRAM 1", 1, "no module that matches 'libnone'"),
    ("-- ./absent", 1, "cannot run ./absent"),
])
def test_mistakes(host, arguments, status, message):
    program = str(host.workload("touch_pages"))
    result = host.shell("cpctrace funcstat " + arguments.replace("PROGRAM", program))
    assert result.status == status and message in result.stderr


def test_too_many_events_for_the_pmu(guest):
    events = "instructions,r8,r08,r008,r0008,0x8,0x08,0x008"
    result = guest.run(guest.cpctrace, "funcstat", "-e", events, "--", "true")
    assert result.status == 1 and "no counter is free" in result.stderr
