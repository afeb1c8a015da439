"""Short ways to run D scripts."""

SEEK = "syscall::lseek:entry /pid == $target/"


def run_quietly(machine, script, *arguments, **options):
    """The output of a script that must succeed and complain of nothing."""
    (machine.scratch / "script.d").write_text(script)
    result = machine.run(machine.cpctrace, "-qs", "script.d", *arguments, **options).check()
    assert result.stderr == ""
    return result.stdout


def begin(machine, body, *arguments, declarations=""):
    """The output of one BEGIN clause, without the newline that ends every run."""
    return run_quietly(machine, f"{declarations} BEGIN {{ {body}; exit(0); }}", *arguments)[:-1]


def assert_values(machine, cases, *arguments, setup="", declarations=""):
    """Checks (expression, expected) pairs in one run."""
    body = "".join(f'trace({expression}); trace("\\n");\n' for expression, _ in cases)
    lines = begin(machine, f"{setup}; {body}", *arguments, declarations=declarations).split("\n")
    assert list(zip([expression for expression, _ in cases], lines)) == [
        (expression, str(expected)) for expression, expected in cases]
    assert len(lines) == len(cases) + 1


def seeking(machine, count, threads=1):
    return "-c", f"{machine.workload('system_calls', '-pthread')} seek {count} {threads}"


def rows(text):
    return [line.split() for line in text.splitlines() if line.strip()]
