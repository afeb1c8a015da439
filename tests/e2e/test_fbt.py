"""The fbt provider. The 6.1 guest has only kprobes; the 6.12 guest has fentry too.

A guest takes seconds to list its symbols, so each run there shows several things.
"""

import errno
import re

import pytest

REPORT = 'END { printa("%s=%@d\\n", @); }'


def test_arguments_results_flow_and_stacks(guest):
    result = guest.trace("""
        fbt::ksys_write:, fbt::vfs_write: /pid == $target/ { printf("from %a", caller); stack(2); }
        fbt::vfs_write:entry /pid == $target/ {
            @[stringof(args[0]->f_path.dentry->d_name.name)] = sum(args[2]);
            @["beyond"] = sum(arg4); }
        fbt::vfs_write:return /pid == $target/ { @["result"] = sum(args[1]); @["at"] = sum(arg0); }
        sdt:::sched_process_exit /pid == $target/ { stack(1); }
        """ + REPORT, "-F", "-c", "dd if=/dev/zero of=/dev/null bs=777 count=1 status=none").check()
    assert [result.number(name) for name in ("null", "beyond", "result")] == [777, 0, 777]
    assert "at=-1\n" in result.stdout
    assert re.findall(r"^ +0( +)(->|<-) (\w+)", result.stdout, re.M) == [
        ("  ", "->", "ksys_write"), ("    ", "->", "vfs_write"),
        ("    ", "<-", "vfs_write"), ("  ", "<-", "ksys_write")]
    outer = ["__arm64_sys_write", "ksys_write", "__arm64_sys_write"]
    inner = ["ksys_write", "vfs_write", "ksys_write"]
    names = re.findall(r"vmlinux`(\w+)", result.stdout)
    assert names == outer + inner + inner + outer + ["do_exit"]


def test_globs_modules_and_what_the_kernel_refuses_or_skips(guest):
    result = guest.trace("""
        fbt:9pnet:p9_client_wa?k:entry /pid == $target/ { @[probemod] = min(args[0]->clnt->msize); }
        fbt::filename_lookup:return /pid == $target/ { @["least"] = min(arg1); printf("\\n"); }
        fbt::ktime_get_mono_fast_n?:entry /0/ {}
        fbt::copy_from_kernel_nofault:entry /pid == $target/ { flags = curthread->flags; }
        fbt::bpf_ringbuf_output:entry /pid == $target/ { @["inside"] = min(1); }
        """ + REPORT, "-q", "-c", "ls missing").check()
    assert result.number("9pnet") == 512000
    assert f"least=-{errno.ENOENT}\n" in result.stdout
    assert "1 of 5 fbt probes will not fire" in result.stderr
    # The record buffer's own code must not fire a probe that could take its lock again.
    assert "inside" not in result.stdout
    # Reading curthread->flags calls the very function that is probed.
    assert re.search("return probes may count low" if guest.kernel == "6.1"
                     else r"skipped \d+ firings of fbt:vmlinux:copy_from_kernel", result.stderr)


def test_the_pmus_interrupt_path_beside_two_cpc_probes(guest):
    guest.use_overflow_workaround()
    result = guest.trace("""
        cpc:::instructions-user-100000, cpc:::instructions-user-70001 /pid == $target/ {
            @[probename] = count(); }
        armv8pmu_handle_irq:entry /pid == $target/ { @["interrupts"] = count(); }
        """ + REPORT, "-q", "-c", f"{guest.workload('instruction_loop')} 5000000").check()
    first, second = (result.number(f"instructions-user-{count}") for count in (100000, 70001))
    assert 50 <= first <= 54 and 71 <= second <= 76
    assert result.number("interrupts") >= second


def test_a_kernel_that_refuses_says_so_once_and_lists_none(host):
    result = host.trace("fbt::vfs_read:entry {} BEGIN { exit(0); }")
    if result.status == 0:
        pytest.skip("this kernel lets its functions be probed")
    assert result.stderr.count("cpctrace:") == 1
    assert "this kernel's functions cannot be probed" in result.stderr
    assert "cannot be probed" in host.trace("vfs_read:entry {}").stderr
    listing = host.run(host.cpctrace, "-l").check()
    providers = {row.split()[1] for row in listing.stdout.splitlines()}
    assert "fbt" not in providers and {"sdt", "proc", "sched"} <= providers
    assert listing.stderr == ""
