"""The sdt provider, and kernel stacks at tracepoints."""

import re

import pytest

TRACING_FRAME = re.compile("bpf|traceiter")


def listed(machine, description):
    rows = machine.run(machine.cpctrace, "-ln", description).check().stdout.splitlines()[1:]
    return [tuple(row.split()[1:]) for row in rows]


def test_every_firing_is_seen_with_typed_arguments(host):
    number = 173 if host.arch == "aarch64" else 110
    result = host.trace(f"""
        sdt:::sys_enter /pid == $target && args[1] == {number}/ {{ @calls = count(); }}
        sdt:sched::sched-process-exit /pid == $target && args[0]->pid == tid/ {{
            printf("name %s beyond=%d\\n", args[0]->comm, arg5); }}
        END {{ printa("seen=%@d\\n", @calls); }}
        """, "-q", "-c", f"{host.workload('getppid_loop')} calls 1000").check()
    assert result.number("seen") == 1000
    assert "name getppid_loop beyond=0" in result.stdout


@pytest.mark.parametrize("description", [
    "sched_switch", "sdt:::sched-switch", "sdt:sched::sched_switch", "sdt:vmlinux::sched_switch",
    "sdt:::sched-[r-t]witch"])
def test_spellings(host, description):
    assert listed(host, description) == [("sdt", "sched", "sched_switch")]


def test_subsystems_agree_with_tracefs(guest):
    events = guest.shell("unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing && "
                         "cat /sys/kernel/tracing/available_events'").check().stdout.split()
    true = dict(reversed(event.split(":")) for event in events if not event.startswith("syscalls:"))
    ours = {name: module for _, module, name in listed(guest, "sdt:::")}
    assert true.keys() <= ours.keys()
    named = {name: ours[name] for name in true if ours[name] != "vmlinux"}
    assert named == {name: true[name] for name in named}
    assert len(named) > len(true) * 0.7


def test_a_modules_tracepoint_has_the_modules_types_and_signed_arguments(guest):
    result = guest.trace("""
        sdt:9pnet::9p_client_res /pid == $target && arg3 == -ENOENT/ {
            printf("msize=%d same=%d\\n", args[0]->msize,
                   ((struct p9_client *)arg0)->msize == args[0]->msize); }
        """, "-q", "-c", "ls missing").check()
    assert "msize=512000 same=1" in result.stdout


def test_many_tracepoints_keep_their_own_names_and_arguments(host):
    result = host.trace("""
        sdt::: /pid == $target/ { @[probename] = count(); }
        sdt::: /pid == $target && probename == "signal_generate" && arg0 == SIGHUP/ {
            printf("fate=%d beyond=%d\\n", arg4, arg5); }
        END { printa("%s=%@d\\n", @); }
        """, "-q", "-c", f"{host.workload('lifecycle')} story").check()
    assert [result.number(name) for name in ("signal_deliver", "task_newtask")] == [1, 2]
    assert (result.number("fate"), result.number("beyond")) == (1, 0)


@pytest.mark.parametrize("probe, beside", [
    ("sdt:::sched_process_exit", ""),
    ("proc:::exit", "proc:::lwp-exit /0/ {}"),  # A second handler adds a frame.
    ("syscall::exit_group:entry", "")])
def test_stacks_start_at_the_probed_place(host, probe, beside):
    result = host.trace(beside + probe + """ /pid == $target/ {
        stack(); printf("depth=%d from %a\\n", stackdepth, caller); stack(1); }
        """, "-q", "-c", "true").check()
    *frames, caller, top = re.findall(r"\w+`\S+", result.stdout)
    assert not TRACING_FRAME.search(result.stdout)
    assert re.search("syscall|el0_svc" if "syscall" in probe else "do_exit", frames[0])
    assert (top, caller, result.number("depth")) == (frames[0], frames[1], len(frames))


def test_misspelt_names_get_suggestions(host):
    for wrong, right in [("sdt:::sched_swich", "sched_switch"), ("sched:::oncpu", "on-cpu"),
                         ("prc:::exec", "proc"), ("getppdi:entry", "getppid"), ("BEGN", "BEGIN")]:
        assert f"did you mean '{right}'" in host.trace(wrong + " {}").stderr


def test_other_providers_do_not_wait_for_the_kernels_types_or_symbols(host):
    script = "BEGIN { exit(0); } tick-1s, cpc:::cpu_clock-all-1000000 {}"
    result = host.trace("""
        syscall::openat:entry /pid == $target/ { self->path = arg1; }
        syscall::openat:return /self->path/ { printf("%s\\n", copyinstr(self->path)); }
        """, "-q", "-c", f"{host.cpctrace} -qn '{script}'").check()
    assert "/proc/loadavg" in result.stdout
    assert "/btf/" not in result.stdout and "kallsyms" not in result.stdout
