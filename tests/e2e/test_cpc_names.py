"""Which cpc probes exist, and the one message for each that cannot."""

import pytest


def start_and_exit(machine, probes, *options, **keywords):
    clauses = "".join(f"cpc:::{probe} {{ @ = count(); }}\n" for probe in probes)
    return machine.trace(clauses + "BEGIN { exit(0); }", "-q", *options, **keywords)


def assert_refused(result, *words):
    assert result.status == 1
    assert result.stderr.count("cpctrace: ") == 1
    for word in words:
        assert word in result.stderr


def test_solaris_and_oracle_spellings_are_accepted(machine):
    start_and_exit(machine, ["cpu-clock-all-1000000", "perf_count_sw_cpu_clock-kernel-1000000",
                             "Page_Faults-user-1"]).check()


@pytest.mark.parametrize("probe, words", [
    ("page_fautls-all-100", "did you mean 'page_faults'?"),
    ("page_faults-usr-100", "did you mean 'user'?"),
    ("page_faults-all-10k", "'10k' is not a COUNT"),
    ("page_faults-all-0x1-100", "takes no mask"),
    ("context_switches-user-1", "only in the kernel"),
    ("cpu_clock-all-9999", "minimum of 10000"),
])
def test_a_mistake_is_explained(host, probe, words):
    assert_refused(start_and_exit(host, [probe]), words)


def test_no_pmu_is_explained(host):
    if host.has_pmu:
        pytest.skip("the host has hardware counters")
    assert_refused(start_and_exit(host, ["PAPI_tot_ins-user-100000"]), "no PMU", "cpu_clock")


def test_an_event_that_the_pmu_lacks_is_explained(guest):
    assert_refused(start_and_exit(guest, ["cache_misses-user-100000"]), "cannot count cache_misses")


def test_no_privilege_is_explained(machine):
    assert_refused(start_and_exit(machine, ["cpu_clock-all-1000000"], root=False), "root")


def test_the_probe_that_does_not_fit_is_named(guest):
    probes = [f"instructions-user-{1000000 + i}" for i in range(8)]
    start_and_exit(guest, probes[:6]).check()
    assert_refused(start_and_exit(guest, probes), f"{probes[6]} does not fit")


def test_the_soft_limit_on_descriptors_is_raised_and_the_hard_one_explained(machine):
    (machine.scratch / "many.d").write_text(
        "".join(f"cpc:::page_faults-all-{100 + i} {{ @ = count(); }}\n" for i in range(20))
        + "BEGIN { exit(0); }")
    machine.shell("ulimit -Sn 20; cpctrace -qs many.d").check()
    assert_refused(machine.shell("ulimit -n 40; cpctrace -qs many.d"), "ulimit -n")


def test_the_target_keeps_its_own_limit_on_descriptors(host):
    (host.scratch / "limit.sh").write_text("echo limit=$(ulimit -Sn)")
    result = host.shell("ulimit -Sn 77; cpctrace -qn 'cpc:::page_faults-all-1000 { n++; }' "
                        "-c 'sh limit.sh'").check()
    assert result.number("limit") == 77


def test_an_option_and_a_file_change_the_minimum(guest):
    probes = ["PAPI_tot_ins-user-4000"]
    assert_refused(start_and_exit(guest, probes), "minimum of 5000", "-x cpcmin=")
    start_and_exit(guest, probes, "-x", "cpcmin=instructions:4000").check()

    (guest.scratch / "settings").write_text("cpcmin = instructions:8000\n")
    line = ("CPCTRACE_CONFIG=settings cpctrace "
            "-qn 'cpc:::PAPI_tot_ins-user-6000 {} BEGIN { exit(0); }'")
    assert_refused(guest.shell(line), "minimum of 8000")
    guest.shell(line + " -x cpcmin=instructions:6000").check()


def test_the_listing_has_what_opens_here(machine):
    listing = machine.trace("cpc:::", "-l").check().stdout
    assert "page_faults-" in listing
    assert ("PAPI_tot_ins-" in listing) == machine.has_pmu
