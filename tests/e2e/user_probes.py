"""What the tests of pid and USDT probes share."""

import re
import shlex
import shutil


def counts(result):
    """The rows that `printa("row %s %@d\\n", ...)` printed."""
    return {key: int(value)
            for key, value in re.findall(r"^row (.*) (-?\d+)$", result.check().stdout, re.M)}


def counting(descriptions, key="probefunc"):
    return f'{descriptions} {{ @[{key}] = count(); }} END {{ printa("row %s %@d\\n", @); }}'


def system_calls(machine, name, command, **options):
    """How often a command and its descendants make the call."""
    script = counting(f"syscall::{name}:entry /progenyof($target)/")
    return counts(machine.trace(script, "-q", "-c", shlex.join(map(str, command)), **options))[name]


def install_plugin(machine, path):
    (machine.scratch / path).parent.mkdir(exist_ok=True)
    shutil.copy(machine.workload("plugin", "-shared", "-fPIC"), machine.scratch / path)


def old_go_workload(host, source):
    """Has its runtime's symbols and its DWARF's sections named as Go 1.16 names them."""
    program = host.go_workload(source)
    host.run("objcopy", "--compress-debug-sections=zlib-gnu",
             *(f"--redefine-sym=runtime.{name}.abi0=runtime.{name}" for name in ("goexit", "exit")),
             program).check()
    return program


def trace_running(machine, command, script, *options, then="echo >&3", find="target=$!"):
    """Traces with -p a command that has said "ready", and runs `then` once tracing has begun.

    Descriptor 3 is the command's input. cpctrace's messages go to the file `$told`.
    """
    script = shlex.quote('BEGIN { printf("tracing\\n"); } ' + script)
    return machine.shell(f"""
        await() {{ until grep -q "$1" "$2"; do sleep 0.01; done; }}
        fifo=$(mktemp -u); mkfifo $fifo
        said=$(mktemp); traced=$(mktemp); told=$(mktemp)
        {command} <$fifo >$said &
        exec 3>$fifo; rm $fifo; await ready $said; {find}
        cpctrace -q {' '.join(options)} -p $target -n {script} >$traced 2>$told 3>&- &
        tracer=$!
        until grep -q tracing $traced || ! kill -0 $tracer; do sleep 0.01; done
        {then}
        exec 3>&-; wait $tracer; status=$?
        wait; cat $said $traced; cat $told >&2; rm $said $traced $told; exit $status""")
