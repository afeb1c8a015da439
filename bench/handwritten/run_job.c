/*
 * Usage: run_job OBJECT JOB {getppid | getsid} COMMAND...
 * Runs the command under those programs of jobs.bpf.c whose names start with JOB, and prints how
 * often they fired.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs.h"

static pid_t start_stopped(char **command)
{
    pid_t pid = fork();
    if (pid == 0) {
        raise(SIGSTOP);
        execvp(command[0], command);
        err(1, "%s", command[0]);
    }
    if (pid < 0 || waitpid(pid, NULL, WUNTRACED) < 0)
        err(1, "cannot start %s", command[0]);
    return pid;
}

static bool attach(struct bpf_object *object, const char *job, struct settings settings)
{
    struct bpf_program *program;
    bpf_object__for_each_program(program, object) bpf_program__set_autoload(
        program, strncmp(bpf_program__name(program), job, strlen(job)) == 0);
    struct bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");
    if (bpf_map__set_initial_value(constants, &settings, sizeof settings) ||
        bpf_object__load(object))
        return false;
    bpf_object__for_each_program(program, object) if (bpf_program__autoload(program) &&
                                                      !bpf_program__attach(program)) return false;
    return true;
}

/* Adds up the first `words` of every value, on every CPU. */
static __u64 total_of(const struct bpf_object *object, const char *name, size_t words)
{
    const struct bpf_map *map = bpf_object__find_map_by_name(object, name);
    size_t cpus = libbpf_num_possible_cpus(), stride = bpf_map__value_size(map) / sizeof(__u64);
    __u64 *values = calloc(cpus * stride, sizeof *values), total = 0;
    struct name key;
    for (void *last = NULL; !bpf_map_get_next_key(bpf_map__fd(map), last, &key); last = &key) {
        if (!values || bpf_map_lookup_elem(bpf_map__fd(map), &key, values))
            err(1, "cannot read %s", name);
        for (size_t i = 0; i < cpus * stride; i++)
            total += i % stride < words ? values[i] : 0;
    }
    free(values);
    return total;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        errx(2, "usage: run_job OBJECT JOB {getppid | getsid} COMMAND...");
    struct bpf_object *object = bpf_object__open(argv[1]);
    if (!object)
        err(1, "%s", argv[1]);
    pid_t pid = start_stopped(argv + 4);
    struct settings settings = {pid, strcmp(argv[3], "getsid") ? SYS_getppid : SYS_getsid};
    bool is_attached = attach(object, argv[2], settings);
    int status;
    kill(pid, is_attached ? SIGCONT : SIGKILL);
    if (waitpid(pid, &status, 0) < 0 || status)
        errx(1, is_attached ? "the command failed" : "cannot attach");
    printf("%llu\n", total_of(object, "counts", 1) + total_of(object, "histograms", POWERS_OF_TWO) +
                         total_of(object, "latencies", 1));
    return 0;
}
