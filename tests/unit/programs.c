#include "programs.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/binary.h"
#include "unit.h"

static char *scratch;

int scratch_enter(void **state)
{
    (void)state;
    scratch = g_dir_make_tmp("cpctrace-XXXXXX", NULL);
    return scratch ? chdir(scratch) : -1;
}

int scratch_leave(void **state)
{
    (void)state;
    shell("rm -r '%s'", scratch);
    g_free(scratch);
    return chdir("/");
}

static gboolean succeeds(const char *command)
{
    char *argv[] = {"/bin/sh", "-ec", (char *)command, NULL};
    int status;
    return g_spawn_sync(NULL, argv, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL) && status == 0;
}

void shell(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *command = g_strdup_vprintf(format, args);
    va_end(args);
    if (!succeeds(command))
        fail_msg("failed: %s", command);
}

void require(const char *command, const char *reason)
{
    if (succeeds(command))
        return;
    print_message("skipped: %s\n", reason);
    skip();
}

struct program program_start(const char *command)
{
    char *argv[] = {"/bin/sh", "-ec", (char *)command, NULL};
    struct program program;
    int output;
    assert_true(g_spawn_async_with_pipes(NULL, argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                         &program.pid, &program.input, &output, NULL, NULL));
    program.output = fdopen(output, "r");
    return program;
}

struct sighting program_next(struct program *program)
{
    char line[100], *at = line;
    assert_non_null(fgets(line, sizeof line, program->output));
    struct sighting sighting;
    sighting.pid = (pid_t)strtol(at, &at, 10);
    sighting.time = strtoull(at, &at, 10);
    sighting.address = strtoull(at, &at, 16);
    return sighting;
}

void program_finish(struct program *program)
{
    close(program->input);
    int status;
    assert_int_equal(waitpid(program->pid, &status, 0), program->pid);
    assert_int_equal(status, 0);
    fclose(program->output);
}

void for_each_damaged_copy(const char *path, void (*check)(struct binary *binary, void *data),
                           void *data)
{
    g_autofree char *whole = NULL;
    gsize size;
    assert_true(g_file_get_contents(path, &whole, &size, NULL));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 1500; round++) {
        g_autofree char *bytes = g_memdup2(whole, size);
        for (int hits = 1 << round % 8; hits; hits--)
            bytes[g_rand_int(random) % size] = (char)g_rand_int(random);
        gsize length = round % 10 ? size : g_rand_int(random) % size;
        assert_true(g_file_set_contents_full("damaged", bytes, (gssize)length, 0, 0600, NULL));
        struct binary *binary = binary_open("damaged", NULL);
        if (binary)
            check(binary, data);
        binary_unref(binary);
    }
}
