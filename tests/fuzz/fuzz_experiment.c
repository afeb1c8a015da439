/*
 * Experiments, through every view and format of `report`. An input is a whole file, or else the
 * records of one block, which spares the fuzzer zlib's checksum.
 */
#include <errno.h>

#include "harness.h"
#include "os/trust.h"
#include "profile/experiment.h"
#include "profile/reporter.h"
#include "profile/store.h"
#include "symbols/builds.h"

static struct wire_span input;

static bool input_is_file(void)
{
    size_t length = strlen(EXPERIMENT_MAGIC);
    return input.size >= length && memcmp(input.at, EXPERIMENT_MAGIC, length) == 0;
}

/* The path "base" is the first three quarters of the input: something to compare it with. */
REPLACES(store_read);
bool __wrap_store_read(const char *path, bool (*take)(struct wire_span records, void *data),
                       void *data, GError **error)
{
    struct wire_span part = {input.at, g_str_equal(path, "base") ? input.size / 4 * 3 : input.size};
    if (input_is_file())
        return __real_store_read(file_holding(part.at, part.size), take, data, error);
    take(part, data);
    return true;
}

/* Of the files that an input names, only the seeds' library is opened. */
static bool may_open(const char *path)
{
    errno = ENOENT;
    return path && g_str_has_suffix(path, "/touch_pages.so");
}

REPLACES(build_open_at);
struct binary *__wrap_build_open_at(const struct build_id *id, const char *path)
{
    return may_open(path) ? __real_build_open_at(id, path) : NULL;
}

REPLACES(os_open_regular);
int __wrap_os_open_regular(const char *path)
{
    return may_open(path) ? __real_os_open_regular(path) : -1;
}

static void report(struct report_request request, const char *format)
{
    GError *error = NULL;
    request.path = "input";
    is_explained(
        reporter_run(&request, &(struct print_options){format, .path = "/dev/null"}, &error),
        &error);
}

static void report_in_every_way(const struct profile *profile)
{
    /* Each input takes one format and one order, so that it stays quick. */
    const char *format = (const char *[]){"text", "csv", "json"}[input.size % 3];
    const char *sort = (const char *[]){"excl", "incl", "name", NULL}[input.size % 4];
    const char *function = PROFILE_AT(profile, function, profile->functions->len - 1)->name;
    for (enum view view = VIEW_FUNCTIONS; view <= VIEW_DISASSEMBLY; view++)
        report((struct report_request){.view = view,
                                       .subject = function ? function : "main",
                                       .sort = sort,
                                       .limit = input.size % 5},
               format);
    report((struct report_request){.base_path = "base", .view = input.size % 7 % (VIEW_DATA + 1)},
           format);
    report((struct report_request){.process = input.size % 2 ? "ap*" : NULL}, "folded");
    report((struct report_request){0}, "pprof");
    report((struct report_request){0}, "html");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = (struct wire_span){data, size};
    GError *error = NULL;
    struct profile *profile = experiment_load("input", true, &error);
    if (is_explained(profile, &error))
        report_in_every_way(profile);
    experiment_free(profile);
    return 0;
}
