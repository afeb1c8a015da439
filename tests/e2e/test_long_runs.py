"""What a long run learns of programs goes when they have gone."""

import shutil

from test_ustack import PRINT, START, count_matching, read_stacks, trace_stacks, unwinding

# Run by cpctrace, so $PPID is its process.
STEPS = """
    held() { ls -l /proc/$PPID/fd | grep -c "$PWD/copy"; }
    for n in 1 2 3 4 5; do cp app copy$n; ./copy$n qsort 10; done
    until [ $(held) -ge 5 ]; do sleep 0.1; done
    ./app qsort 10
    rm copy?
    while [ $(held) -gt 0 ]; do sleep 0.1; done
    sleep 1
    ./app qsort 10"""


def test_deleted_programs_are_let_go_and_others_are_learnt_again(host):
    shutil.copy(unwinding(host), host.scratch / "app")
    (host.scratch / "steps").write_text(STEPS)
    result = host.trace(f"""syscall::getppid:entry /ppid == $target/
                            {{ @[ustack()] = count(); @leaves[ufunc(ucaller)] = count(); }}
                            END {{ trunc(@leaves); }} {PRINT}""", "-q", "-c", "sh steps").check()
    assert count_matching(read_stacks(result), f"getppid leaf .*by_qsort {START}") == 70


def test_files_of_generated_code_do_not_use_up_the_tables(host):
    shutil.copy(unwinding(host), host.scratch / "fresh")
    command = f"sh -c '{unwinding(host)} jit_files 9000; ./fresh qsort 10; true'"
    stacks = trace_stacks(host, command, who="ppid == $target")
    assert count_matching(stacks, f"getppid leaf .*by_qsort {START}") == 10
    assert count_matching(stacks, rf"getppid leaf \? by_jit_files {START}") > 8192
