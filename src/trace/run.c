#include "trace/run.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "counters/cpu_counter.h"
#include "os/os.h"
#include "providers/pid_site.h"
#include "providers/skips.h"
#include "trace/backlog.h"
#include "trace/consumer.h"

enum {
    /* After this many records the loop gets a turn, however fast they come. */
    RECORDS_PER_TURN = 4096,
    TURN_IS_OVER = -EINTR,
    MILLISECOND = 1000000,
    /* A record or entry may be finished this long after the time that it carries. */
    NAMING_SLACK_NS = 1000 * MILLISECOND,
};

enum { WATCH_RECORDS, WATCH_SIGNALS, WATCH_TARGET, WATCH_SAMPLER, WATCH_COUNT };

struct run {
    struct run_parts parts;
    const struct options *options;
    struct buffers buffers;
    struct consumer consumer;
    struct backlog backlog;
    struct ring_buffer *records;
    struct unwinder *unwinder; /* the namer's, if the script takes user stacks */
    unsigned records_this_turn;
    struct pollfd watched[WATCH_COUNT];
    uint64_t drops_told[DROP_KINDS + 1];
    uint64_t last_gathered, last_told;
};

static int take_record(void *context, void *record, size_t size)
{
    struct run *run = context;
    if (!backlog_take(&run->backlog, record, size))
        consumer_take(&run->consumer, record, size);
    return ++run->records_this_turn < RECORDS_PER_TURN ? 0 : TURN_IS_OVER;
}

/* Returns whether it got through all the records. */
static bool take_turn(struct run *run)
{
    run->records_this_turn = 0;
    bool is_empty = ring_buffer__consume(run->records) != TURN_IS_OVER;
    if (tables_need_gathering(&run->consumer.tables))
        tables_gather(&run->consumer.tables);
    return is_empty;
}

static void take_all(struct run *run)
{
    while (!take_turn(run))
        continue;
    for (GBytes *record; (record = backlog_release(&run->backlog)); g_bytes_unref(record))
        consumer_take(&run->consumer, g_bytes_get_data(record, NULL), g_bytes_get_size(record));
    output_flush(run->parts.output, NULL);
}

static void tell_drops(struct run *run)
{
    static const char *const meanings[DROP_KINDS + 1][2] = {
        [DROP_RECORD] = {"record", "the buffer was full; raise -x bufsize, or record less"},
        [DROP_AGGREGATION] = {"aggregation",
                              "new keys came faster than they were gathered; raise -x aggsize"},
        [DROP_ARRAY_ELEMENT] = {"dynamic variable",
                                "associative arrays are full or contended; assign 0 to "
                                "elements that are done with, or raise -x dynvarsize"},
        [DROP_THREAD] = {"thread variable",
                         "too many threads have self-> variables; raise -x dynvarsize"},
        [DROP_SPECULATION] = {"speculation", "all were in use; raise -x nspec"},
        [DROP_FIRING] = {"firing", "too many were in progress on one CPU"},
        [DROP_COUNTER_READING] = {"counter reading",
                                  "the kernel kept a context switch or a counter from cpctrace, so "
                                  "some of one thread's events were credited to another"},
        [DROP_USER_FRAMES] = {"user frame", "ucaller read 0 or ustackdepth too little, as the "
                                            "stack could not be unwound in time, or at all"},
        [DROP_USER_VALUE] = {"argument", "a pid or USDT probe read 0 from a page that was not in "
                                         "memory"},
        [DROP_LOOP_MARK] = {"loop mark", "an entry probe took a turn of a loop for a call"},
        [DROP_KINDS] = {"speculative", "a speculation was full; raise -x specsize"},
    };
    for (int kind = 0; kind <= DROP_KINDS; kind++) {
        uint64_t total = kind < DROP_KINDS ? run->buffers.control->drops[kind]
                                           : run->consumer.speculations.drops;
        uint64_t count = total - run->drops_told[kind];
        if (count)
            diagnose("%lu %s drop%s: %s", count, meanings[kind][0], count == 1 ? "" : "s",
                     meanings[kind][1]);
        run->drops_told[kind] = total;
    }
}

/* `now` is from before the records were taken, so that nothing older is still to be named. */
static void do_chores(struct run *run, uint64_t now, bool has_all_records)
{
    if (now - run->last_told >= (uint64_t)run->options->statusrate) {
        run->last_told = now;
        tell_drops(run);
        user_probes_check(run->parts.catalog);
        skips_tell(run->parts.catalog);
        buffers_set_wall_clock(&run->buffers);
    }
    if (has_all_records && image_names_user_addresses(run->buffers.image) &&
        now - run->last_gathered >= (uint64_t)run->options->aggrate) {
        run->last_gathered = now;
        tables_gather(&run->consumer.tables);
        bool holds_records =
            g_hash_table_size(run->consumer.speculations.by_token) > 0 || run->backlog.size > 0;
        namer_tidy(run->parts.namer, holds_records ? 0 : now - MIN(now, NAMING_SLACK_NS));
    }
}

static bool is_over(const struct run *run)
{
    return run->buffers.control->has_exited || run->parts.output->failure || run->backlog.is_full ||
           run->watched[WATCH_SIGNALS].revents || run->watched[WATCH_TARGET].revents ||
           run->watched[WATCH_SAMPLER].revents;
}

static void consume_until_over(struct run *run)
{
    run->last_gathered = run->last_told = os_now();
    while (!is_over(run)) {
        poll(run->watched, WATCH_COUNT,
             (int)CLAMP(run->options->switchrate / MILLISECOND, 1, INT_MAX));
        if (is_over(run))
            return;
        uint64_t now = os_now();
        bool has_all_records = take_turn(run);
        user_probes_follow(run->parts.catalog);
        if (has_all_records)
            output_flush(run->parts.output, NULL);
        do_chores(run, now, has_all_records);
    }
}

static bool start_unwinder(struct run *run, GError **error)
{
    struct catalog *catalog = run->parts.catalog;
    const struct btf *kernel = kernel_types_btf(catalog->program->kernel, error);
    run->unwinder =
        kernel ? namer_start_unwinder(run->parts.namer, catalog->loader, kernel, error) : NULL;
    return run->unwinder;
}

static bool prepare(struct run *run, GError **error)
{
    struct catalog *catalog = run->parts.catalog;
    if (image_names_user_addresses(catalog->image) &&
        !namer_watch_processes(run->parts.namer, (pid_t)catalog->program->target, error))
        return false;
    if (clause_needs_stack(&catalog->image->usage, true) && !start_unwinder(run, error))
        return false;
    run->records = ring_buffer__new(run->buffers.records_fd, take_record, run, NULL);
    if (!run->records)
        return fail_errno(error, errno, "cannot map the record buffer");
    if (!catalog_attach(catalog, run->buffers.state, error) ||
        (run->watched[WATCH_SIGNALS].fd = os_catch_signals(error)) < 0)
        return false;
    if (run->unwinder && run->parts.target)
        unwinder_prepare(run->unwinder, target_pid(run->parts.target));
    run->watched[WATCH_RECORDS].fd = run->buffers.records_fd;
    run->watched[WATCH_TARGET].fd = run->parts.target ? target_fd(run->parts.target) : -1;
    run->watched[WATCH_SAMPLER].fd = sampler_failure_fd(catalog->sampler);
    return true;
}

/* The counters start first: a probe that does not fit must stop the script before BEGIN. */
static bool start(struct run *run, GError **error)
{
    struct catalog *catalog = run->parts.catalog;
    if (!sampler_start(catalog->sampler, error) || !os_check_trials(error))
        return false;
    FOR_EACH(const char, report, run->parts.reports)
        if (!run->options->quiet)
            diagnose("%s", report);
    if (!catalog_fire(catalog, PROBE_BEGIN, error))
        return false;
    skips_start(catalog);
    run->buffers.control->is_active = !run->buffers.control->has_exited;
    take_turn(run);
    output_flush(run->parts.output, NULL);
    return !run->parts.target || run->buffers.control->has_exited ||
           target_release(run->parts.target, error);
}

static void tell_target_end(struct run *run)
{
    if (!run->watched[WATCH_TARGET].revents)
        return;
    bool is_signal;
    g_autofree char *end = target_describe_end(run->parts.target, &is_signal);
    if (!run->options->quiet || (is_signal && !run->watched[WATCH_SIGNALS].revents))
        diagnose("%s", end);
}

static void tell_account(struct run *run)
{
    struct sampler *sampler = run->parts.catalog->sampler;
    tell_drops(run);
    namer_tidy(run->parts.namer, 0);
    g_autoptr(GPtrArray) notices = sampler_notices(sampler);
    FOR_EACH(const char, notice, notices)
        diagnose("%s", notice);
    FOR_EACH(struct cpu_counter, counter, run->parts.catalog->counters) {
        g_autofree char *notice = cpu_counter_notice(counter);
        if (notice)
            diagnose("%s", notice);
    }
    if (run->options->cpcstats) {
        g_autofree char *statistics = sampler_statistics(sampler);
        fputs(statistics, stderr);
    }
}

/* What was gathered is printed even if sampling failed; the failure is told after it. */
static bool finish(struct run *run, GError **error)
{
    struct catalog *catalog = run->parts.catalog;
    run->buffers.control->is_active = false;
    skips_tell(catalog);
    bool has_sampled = sampler_stop(catalog->sampler, error);
    buffers_wait_for_firings(&run->buffers);
    take_all(run);
    tell_target_end(run);
    bool has_ended = catalog_fire(catalog, PROBE_END, has_sampled ? error : NULL);
    take_all(run);
    consumer_finish(&run->consumer);
    bool has_written = output_finish(run->parts.output, has_sampled && has_ended ? error : NULL);
    tell_account(run);
    return has_sampled && has_ended && has_written;
}

bool run_script(struct run_parts parts, int *status, GError **error)
{
    struct catalog *catalog = parts.catalog;
    struct run run = {.parts = parts, .options = catalog->program->options};
    for (int i = 0; i < WATCH_COUNT; i++)
        run.watched[i] = (struct pollfd){-1, POLLIN, 0};
    if (!buffers_create(&run.buffers, catalog->image, catalog->loader, error))
        return false;
    backlog_init(&run.backlog, run.options);
    consumer_init(&run.consumer, &run.buffers, catalog->probes, parts.namer, parts.output);

    bool succeeded = prepare(&run, error) && start(&run, error);
    if (succeeded) {
        consume_until_over(&run);
        succeeded = finish(&run, error);
        *status = (int)run.buffers.control->exit_status;
    }
    if (run.watched[WATCH_SIGNALS].fd >= 0)
        close(run.watched[WATCH_SIGNALS].fd);
    ring_buffer__free(run.records);
    consumer_clear(&run.consumer);
    backlog_clear(&run.backlog);
    return succeeded;
}
