"""The pid provider."""

import re

import pytest

from user_probes import (counting, counts, install_plugin, old_go_workload, system_calls,
                         trace_running)

BOTH = 'strjoin(probefunc, strjoin(" ", probename))'
THREADS = 7


def trace_calls(machine, script, case="each 8", *options, flags=()):
    return machine.trace(script, *options or ["-q"], "-c",
                         f"{machine.workload('calls', *flags)} {case}")


def boundaries(*functions, module="a.out"):
    return ", ".join(f"pid$target:{module}:{function}:{name}"
                     for function in functions for name in ("entry", "return"))


def balanced(**calls):
    return {f"{function} {name}": count
            for function, count in calls.items() for name in ("entry", "return")}


def test_arguments_and_results(machine):
    result = trace_calls(machine, r"""
        pid$target:a.out:ten:entry {
            printf("%d %d %d %d %d %d %d %d %d %d\n",
                   arg0, arg1, arg2, arg3, arg4, arg5, arg6, arg7, arg8, arg9);
            self->start = uregs[R_PC];
        }
        pid$target:a.out:ten:return {
            printf("value=%d offset_is_right=%d\n", arg1, arg0 == uregs[R_PC] - self->start);
        }""", "each 1").check()
    assert "1 2 3 4 5 6 7 8 9 -10\nvalue=35 offset_is_right=1\n" in result.stdout
    assert result.stderr == ""


def test_each_call_enters_and_returns_once(machine):
    functions = ("rarely", "choose", "through", "through_memory", "if_below_3", "count_down",
                 "catcher", "picked")
    result = trace_calls(machine, counting(boundaries(*functions, "escape"), BOTH))
    assert counts(result) == {**balanced(**dict.fromkeys(functions, 8)),
                              "escape entry": 8, "escape return": 4}


@pytest.mark.parametrize("flags", [("-O0",), ("-Os",), ("-no-pie", "-fno-pic"), ("-static",),
                                   ("-s", "-rdynamic")], ids=" ".join)
def test_however_the_program_was_built(host, flags):
    functions = ("rarely", "choose", "through", "through_memory", "picked")
    result = trace_calls(host, counting(boundaries(*functions), BOTH), flags=flags)
    assert counts(result) == balanced(**dict.fromkeys(functions, 8))


@pytest.mark.parametrize("flags", [(), ("-s", "-rdynamic")], ids=["symbols", "stripped"])
def test_a_cold_part_is_of_its_function(host, flags):
    result = trace_calls(host, counting("pid$target:a.out:rarely:return", "lltostr(arg1)"),
                         flags=flags)
    assert counts(result) == {"-1": 2, **dict.fromkeys("123567", 1)}


def test_a_tail_jump_fires_only_when_taken(machine):
    result = trace_calls(machine, counting("pid$target:a.out:if_*:return /arg1 != 100/"))
    assert counts(result) == {"if_below_3": 3, "if_zero": 1, "if_even": 4}
    assert "can fire at a tail call" in result.stderr


def test_probes_on_one_instruction_fire_in_order(machine):
    result = trace_calls(machine, r"""
        pid$target:a.out:nothing:return, pid$target:a.out:nothing:0,
        pid$target:a.out:nothing:entry { printf("%s,", probename); }""", "each 2").check()
    assert "entry,0,return,entry,0,return," in result.stdout.replace("word=2\n", "")


def test_deep_recursion(host):
    result = trace_calls(host, counting(boundaries("descend"), BOTH), "deep 999")
    assert counts(result) == balanced(descend=1000)
    assert result.number("depth") == 999


def test_aliases_and_ifuncs_fire_once(host):
    result = trace_calls(host, counting(
        "pid$target:a.out:leaf*:entry, pid$target:a.out:pick*:entry"), "each 1")
    assert counts(result) == {"leaf": 7, "picked": 1}


def test_a_function_without_a_name_goes_by_its_address(host):
    program = host.workload("calls")
    symbols = host.run("nm", program).stdout
    address = int(re.search(r"(\w+) . leaf$", symbols, re.M)[1], 16)
    host.run("strip", "-o", "bare", program).check()
    result = host.trace(counting(boundaries(hex(address)), BOTH), "-q", "-c", "./bare each 1")
    assert counts(result) == balanced(**{hex(address): 7})
    undescribed = int(re.search(r"(\w+) . frame_dummy$", symbols, re.M)[1], 16)
    for astray in (address + 1, undescribed + 1, 2**64 - 1):
        refusal = host.trace(counting(f"pid$target:a.out:{astray:#x}:entry"), "-c", "./bare each 1")
        assert refusal.status == 1 and "bare is stripped" in refusal.stderr


def test_a_librarys_ifunc(host):
    script = counting(boundaries("strlen", module="libc"), BOTH)
    few, more = (counts(trace_calls(host, script, f"each {count}")) for count in (1, 9))
    assert {key: more[key] - few[key] for key in more} == balanced(strlen=8)


def test_a_function_in_the_vdso_is_refused(host):
    result = trace_calls(host, "pid$target:libc:gettimeofday:entry")
    assert result.status == 1 and "vDSO" in result.stderr


def test_every_instruction(machine):
    result = trace_calls(machine, counting("pid$target:a.out:atomic:", "probename"))
    probed, skipped = ((["0", "5", "6"], ["1"]) if machine.arch == "x86_64"
                       else (["0", "10", "14"], ["4", "8", "c"]))
    assert counts(result) == dict.fromkeys(["entry", "return", *probed], 8)
    assert re.findall(r"skipping \S+:atomic:(\w+) ", result.stderr) == skipped
    assert result.number("word") == 8


def test_an_unforeseen_refusal_costs_only_its_own_probe(machine):
    result = trace_calls(machine, counting("pid$target:a.out:refused:[0-9]", "probename"))
    probed, skipped = (("0", "1"), "2") if machine.arch == "x86_64" else (("0", "4"), "8")
    assert counts(result) == dict.fromkeys(probed, 8)
    assert re.findall(r":refused:(\w+) .* the kernel refuses the instr", result.stderr) == [skipped]


def test_every_instruction_of_the_c_librarys_strings_does_no_harm(host):
    result = host.trace("pid$target:libc:__str*:, pid$target:libc:__mem*:, pid$target:libc:str*: "
                        "{ @ = count(); }", "-q", "-c", "sort", stdin="pear\napple\nfig\n").check()
    assert re.fullmatch(r"apple\nfig\npear\n\s+[1-9]\d+\s*", result.stdout)


@pytest.mark.parametrize("description, message", [
    ("pid$target:a.out:ten:fff", "no instruction of ten starts at offset 0xfff"),
    ("pid$target:a.out:brunch:entry", "did you mean 'branch'"),
    ("pid$target:libnone:f:entry", "has no module libnone (its program is a.out"),
    ("pid:a.out:ten:entry", "needs a process"),
    ("pid2147483647:a.out:ten:entry", "process 2147483647"),
])
def test_what_cannot_be_probed_is_explained(host, description, message):
    result = trace_calls(host, description)
    assert result.status == 1 and message in result.stderr
    assert "word=" not in result.stdout


def test_a_stripped_program_is_explained(host):
    result = trace_calls(host, "pid$target:a.out:ten:entry", flags=["-s"])
    assert result.status == 1 and "calls is stripped" in result.stderr


def test_a_program_that_a_wrapper_executes(host):
    result = host.trace(counting("pid$target:a.out:ten:entry"), "-qZ", "-c",
                        f"env {host.workload('calls')} each 3")
    assert counts(result) == {"ten": 3}


def test_an_instruction_that_is_named_must_work(host):
    offset = 1 if host.arch == "x86_64" else 4
    result = trace_calls(host, f"pid$target:a.out:atomic:{offset}")
    assert result.status == 1 and "cannot be probed" in result.stderr


@pytest.mark.parametrize("module", ["libc", "libc.so", "libc.so.6", "libc.*", ""])
def test_listing_by_each_name_of_a_module(host, module):
    result = trace_calls(host, f"pid$target:{module}:qsort:entry", "each 1", "-lv").check()
    assert re.findall(r"pid\d+ +(\S+) +(\S+) (\S+)", result.stdout) == [
        ("libc.so.6", "qsort", "entry")]


def test_flow_is_indented(host):
    result = trace_calls(host, f"""
        pid$target:a.out:branch:entry {{ self->is_in = 1; }}
        {boundaries("branch", "leaf")} /self->is_in/ {{}}
        pid$target:a.out:branch:return {{ self->is_in = 0; }}""", "each 1", "-F").check()
    assert re.findall(r"^ *\d+ ( +[<>-]+ \w+)", result.stdout, re.M) == [
        " -> branch", "   -> leaf", "   <- leaf", "   -> leaf", "   <- leaf", " <- branch"]


def test_flow_follows_each_thread(host):
    script = boundaries("touch_and_wander") + " {}"
    result = trace_calls(host, script, "touch 1000", "-F").check()
    assert set(re.findall(r"^ *\d+ ( +[<>-]+)", result.stdout, re.M)) == {" ->", " <-"}


def test_exceptions_and_cxx_names(host):
    result = host.trace(counting(
        boundaries("ns::parser::check", "_ZN2ns6parser5guardEi") +
        ", pid$target:a.out:ns::twice:entry", BOTH), "-q", "-c", host.workload("throwing"))
    assert counts(result) == {
        "ns::parser::check entry": 10, "ns::parser::check return": 5,
        **balanced(_ZN2ns6parser5guardEi=10), "ns::twice<int> entry": 1, "ns::twice<long> entry": 1}
    assert result.number("caught") == 5


def test_go_with_growing_stacks(host):
    program = host.go_workload("growing.go")
    script = r"""
        pid$target:a.out:main.descend:entry { @deepest = max(arg0); }
        END { printa("deepest=%@d\n", @deepest); }"""
    result = host.trace(script + counting(boundaries("main.descend"), BOTH), "-q", "-c", program)
    assert counts(result) == balanced(**{"main.descend": 4000})
    assert (result.number("sum"), result.number("deepest")) == (3996, 999)


def test_a_go_method_is_named_with_backslashes(host):
    descriptions = (r"pid$target:a.out:main.\(\*box\).add:entry, "
                    r"pid$target:a.out:main.\(\*b?x\).add:return, "
                    r"pid$target:a.out:main.\*:entry, pid$target:a.out:main\:\ \\:entry")
    result = host.trace(counting(descriptions, BOTH), "-qZ", "-c", host.go_workload("methods.go"))
    assert counts(result) == balanced(**{"main.(*box).add": 10})


@pytest.mark.parametrize("name", ["main.(*box).add", "net/http.Get"])
def test_a_go_name_without_backslashes_is_told_so(host, name):
    result = host.trace(f"pid$target:a.out:{name}:entry", "-e", "-c", "true")
    assert result.status == 1 and "needs a backslash" in result.stderr


def test_go_assembly_has_its_arguments_and_value_on_the_stack(machine):
    result = machine.trace(r"""
        pid$target:a.out:runtime.exit.abi0:entry { printf("status=%d\n", (int)arg0); }
        pid$target:a.out:runtime.nanotime1.abi0:return { @ = max(arg1); }
        END { printa("value=%@d\n", @); }""", "-q", "-c", machine.go_workload("methods.go")).check()
    assert (result.number("status"), result.number("value")) == (3, 0)
    assert "can leave a value on Go's stack" in result.stderr


def test_old_go_has_all_arguments_on_the_stack(host):
    result = host.trace(r"""
        pid$target:a.out:runtime.exit:entry { printf("status=%d\n", (int)arg0); }
        pid$target:a.out:main.*add:return { value = arg1; }
        """, "-q", "-c", old_go_workload(host, "methods.go")).check()
    assert result.number("status") == 3 and "can leave a value on Go's stack" in result.stderr


def test_a_child_does_not_fire_and_is_unharmed(host):
    result = trace_calls(host, counting("pid$target:a.out:leaf:entry"), "fork 50")
    assert counts(result) == {"leaf": 50}
    assert result.number("child") == 0


def test_all_threads_of_a_running_process_and_no_other(machine):
    program = machine.workload("calls")
    result = trace_running(machine, f"{program} threads 20", counting("pid$target::leaf:entry"),
                           then=f"{program} fork 5; echo >&3")
    assert counts(result) == {"leaf": THREADS * 20}


def test_the_loss_of_the_first_thread_is_told(host):
    result = trace_running(host, f"{host.workload('calls')} orphan 1",
                           counting("pid$target:a.out:leaf:entry"), "-x statusrate=10ms",
                           then="echo >&3; await 'first thread' $told").check()
    assert "its probes may have stopped firing" in result.stderr


def test_a_process_in_other_namespaces(host):
    command = ("/usr/bin/unshare -mpf sh -c 'mount -t tmpfs none hidden && "
               f"cp {host.workload('calls')} hidden && exec hidden/calls threads 20'")
    (host.scratch / "hidden").mkdir()
    result = trace_running(host, command, counting("pid$target:a.out:leaf:entry"),
                           find="target=$(pgrep -P $!)")
    assert counts(result) == {"leaf": THREADS * 20}


def test_a_linked_librarys_constructor_is_seen(host):
    program = host.workload("plugin_host", "-Wl,--no-as-needed",
                            host.workload("plugin", "-shared", "-fPIC"))
    result = host.trace(counting("pid$target::plugin_work:entry"), "-q", "-c", program)
    assert counts(result) == {"plugin_work": 1}


def test_a_library_that_can_be_found_is_probed_before_it_is_loaded(host):
    install_plugin(host, "libplugin.so")
    result = trace_running(host, host.workload("plugin_host"),
                           counting("pid$target:libplugin:plugin_work:entry"),
                           then="echo ./libplugin.so >&3")
    assert counts(result) == {"plugin_work": 11}
    assert result.stderr == ""


def test_a_command_waits_for_the_probes_of_what_it_loads(machine):
    install_plugin(machine, "far/libplugin.so")
    install_plugin(machine, "far/libotherplugin.so")
    result = machine.trace(
        "pid$target::plugin_work:return { @[probename] = count(); }" +
        counting("pid$target:lib*plugin:plugin_work:entry", "probemod"),
        "-qZ", "-c", machine.workload("plugin_host"),
        stdin="far/libplugin.so\nfar/libotherplugin.so\n")
    assert counts(result) == {"libplugin.so": 11, "libotherplugin.so": 11, "return": 22}
    assert result.stderr == ""


def test_a_new_library_does_not_have_the_others_opened_again(host):
    paths = [f"far/lib{number}.so" for number in range(100)]
    for path in paths:
        install_plugin(host, path)
    command = [host.cpctrace, "-qZn", "pid$target::plugin_work:entry { calls++; }",
               "-c", host.workload("plugin_host")]
    assert system_calls(host, "openat", command, stdin="\n".join(paths) + "\n") < 100 * 50


def test_a_running_process_does_not_wait_and_that_is_told(host):
    install_plugin(host, "far/libplugin.so")
    load = "echo far/libplugin.so >&3"
    result = trace_running(host, host.workload("plugin_host"),
                           counting("pid$target:libplugin:plugin_work:entry"), "-Z",
                           then=f"{load}; await 'not counted' $told; {load}")
    assert 10 <= counts(result)["plugin_work"] <= 21


def test_killing_the_tracer_continues_a_command_that_waits(machine):
    install_plugin(machine, "far/libplugin.so")
    result = machine.shell(f"""
        fifo=$(mktemp -u); mkfifo $fifo; said=$(mktemp)
        cpctrace -qZ -c {machine.workload('plugin_host')} <$fifo >$said -n '
            pid$target:libplugin::entry {{ @ = count(); }} BEGIN {{ printf("%d\\n", $target); }}' &
        exec 3>$fifo; rm $fifo
        until grep -q ready $said; do sleep 0.01; done
        kill -STOP $!; echo far/libplugin.so >&3
        until grep -q 'State:.T' /proc/$(head -n 1 $said)/status; do sleep 0.01; done
        kill -KILL $!; exec 3>&-
        until grep sum= $said; do sleep 0.01; done; rm $said""", timeout=20)
    assert result.number("sum") == 55


def test_killing_the_tracer_leaves_a_process_running(host):
    result = trace_running(host, f"{host.workload('calls')} threads 20",
                           boundaries("leaf") + " { @ = count(); }",
                           then="kill -KILL $tracer; echo >&3; wait $target; echo status=$?")
    assert result.number("status") == 0


def test_ustack_at_entry_has_the_direct_caller(machine):
    result = trace_calls(machine, """
        pid$target:a.out:leaf:entry /!seen++/ { ustack(3); }
        pid$target:a.out:leaf:return /seen == 1/ { ustack(3); }""", "each 1").check()
    functions = re.findall(r"calls`(\w+)", result.stdout)
    assert functions[:2] == functions[3:5] == ["leaf", "branch"]


def across(function, reading, condition="1"):
    return f"""
        pid$target:a.out:{function}:entry /{condition}/ {{
            self->start = {reading}; self->is_in = 1;
        }}
        pid$target:a.out:{function}:return /self->is_in/ {{
            printf("read=%d\\n", {reading} - self->start);
        }}"""


def readings(result, name="read"):
    return [int(number) for number in re.findall(name + r"=(-?\d+)", result.check().stdout)]


def test_cpcread_counts_a_functions_faults(machine):
    result = machine.trace(across("touch_pages", 'cpcread("page_faults-user")'), "-q", "-c",
                           f"{machine.workload('touch_pages')} 3000")
    assert readings(result) == [3000]


def test_cpcread_across_sleeps_cpus_and_threads(host):
    script = across("touch_and_wander", 'cpcread("page_faults-user")', "arg1 == 3000")
    result = trace_running(host, f"{host.workload('calls')} touch 3000", script)
    assert readings(result) == [3000] * THREADS


def test_vtimestamp_leaves_out_sleeps(host):
    """The function sleeps for 30 ms."""
    script = across("touch_and_wander", "(timestamp - vtimestamp)", "arg1 == 3000")
    asleep = readings(trace_running(host, f"{host.workload('calls')} touch 3000", script))
    assert len(asleep) == THREADS and min(asleep) > 20000000


def test_instructions_and_time_of_a_loop_among_other_threads(guest):
    """The guest's clock is its instruction count, and interrupts add to it."""
    result = trace_running(guest, f"{guest.workload('calls')} spin 5000000", r"""
        pid$target:a.out:spin:entry {
            self->count = cpcread("instructions-user");
            self->own = vtimestamp; self->all = timestamp;
        }
        pid$target:a.out:spin:return {
            printf("read=%d own=%d all=%d\n", cpcread("instructions-user") - self->count,
                   vtimestamp - self->own, timestamp - self->all);
        }""")
    assert readings(result) == pytest.approx([10000000] * THREADS, abs=5)
    own, elapsed = readings(result, "own"), readings(result, "all")
    assert 10000000 <= min(own) and max(own) < 1.2 * min(own) and max(elapsed) > 2 * max(own)


def test_a_script_that_names_many_functions_finds_each_form(host):
    """After some fifty, names are found through an index."""
    (host.scratch / "many.cc").write_text(
        "namespace ns {" + "".join(f"template <class T> T f{n}(T x) {{ return x; }}"
                                   for n in range(80))
        + "} int main() {" + "".join(f"ns::f{n}(1); ns::f{n}(1L);" for n in range(80)) + "}")
    host.run("g++", "-o", "many", "many.cc").check()
    names = [f'pid$target:a.out:{name}:entry'
             for name in (*(f"ns::f{n}" for n in range(79)), "_ZN2ns3f79IiEET_S1_", "main")]
    result = host.trace(counting(",".join(names), '"all"'), "-q", "-c", "./many")
    assert counts(result) == {"all": 2 * 79 + 2}
