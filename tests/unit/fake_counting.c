#include "fake_counting.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"

#include "commands/commands.h"

static uint64_t (*counter)(const struct fake_event *event);

static void measure(const struct fake_event *event, uint64_t reading[3])
{
    reading[0] = counter(event);
}

void fake_counting_use(const char *machine, uint64_t (*count_of)(const struct fake_event *event))
{
    fake_machine_use(machine);
    counter = count_of;
    fake_kernel.counters = G_MAXUINT;
    fake_kernel.measure = measure;
}

void fake_counting_become(int vendor, int family, int model)
{
    g_autofree char *alias =
        g_strdup_printf("cpu:type:x86,ven%04Xfam%04Xmod%04X:feature:,0000", vendor, family, model);
    fake_machine_write("/sys/devices/system/cpu/modalias", alias);
}

const char *fake_counting_run(const char *line, int status)
{
    static char output[1 << 18];
    g_autofree char *whole = g_strconcat("cpctrace ", line, NULL);
    g_auto(GStrv) argv = g_strsplit(whole, " ", -1);
    int saved[2], files[2];
    fflush(NULL);
    for (int i = 0; i < 2; i++) {
        saved[i] = dup(STDOUT_FILENO + i);
        files[i] = memfd_create("output", 0);
        dup2(files[i], STDOUT_FILENO + i);
    }
    int result = commands_dispatch((int)g_strv_length(argv), argv);
    size_t length = 0;
    for (int i = 0; i < 2; i++) {
        dup2(saved[i], STDOUT_FILENO + i);
        length += pread(files[i], output + length, sizeof output - 1 - length, 0);
        close(saved[i]);
        close(files[i]);
    }
    output[length] = '\0';
    if (result != status)
        fail_msg("%s ended with %d:\n%s", line, result, output);
    return output;
}

void assert_has_row(const char *output, unsigned skipped, const char *rest)
{
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_regex_split_simple("[ |]+", g_strstrip(*line), 0, 0);
        g_autofree char *joined = g_strjoinv(" ", words + MIN(skipped, g_strv_length(words)));
        if (g_str_equal(joined, rest))
            return;
    }
    print_error("%.900s\n", output);
    fail_msg("no row reads \"%s\"", rest);
}
