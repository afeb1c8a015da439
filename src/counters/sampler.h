/*
 * The sampler owns the perf events behind overflow probes: one pinned event for each probe and
 * online CPU, with a BPF program attached. The program weighs each firing by how far its counter
 * has advanced (bpf/sampler_cell.h), so totals stay right when a firing is skipped, or when the
 * governor lengthens a period to keep interrupts within a share of the CPU's time. The governor has
 * a thread of its own, which also follows CPUs that come and go, and notices evicted events.
 *
 * The order of calls: new, add for each probe, open, attach for each probe, start, stop, then the
 * account, and free. A sampler can be freed at any point.
 */
#pragma once

#include "bpf/sampler_cell.h"
#include "counters/event.h"

struct sampler;

struct sampler_request {
    const char *label;    /* names the probe in messages; copied */
    struct event *event;  /* the sampler takes its own reference */
    enum event_mode mode; /* a clock fires in both modes regardless: its program must filter */
    uint64_t count;
    unsigned fields;      /* of enum event_field */
    bool takes_stacks;    /* the program calls bpf_get_stack or bpf_get_stackid */
    bool wants_precision; /* even where that takes a particular counter */
    bool is_per_thread;   /* for counters/thread_sampler.h */
    bool is_timer;        /* on one CPU only, and never governed */
};

static inline bool sampler_governs(const struct sampler_request *request)
{
    return event_kind(request->event) != EVENT_SOFTWARE && !request->is_timer;
}

struct sampler *sampler_new(void);
void sampler_free(struct sampler *sampler);

/*
 * Whether this machine can sample as requested; if not, the error says why: no PMU, no privilege,
 * a field that the event cannot supply. sampler_add() makes the same check.
 */
bool sampler_check(const struct sampler_request *request, GError **error);

/* Returns the probe's index, counting from 0, or -1. */
int sampler_add(struct sampler *sampler, const struct sampler_request *request, GError **error);

/* perf_event_open's precise_ip, on the kind of core where it is lowest. */
unsigned sampler_precision(const struct sampler *sampler, int index);

/* The most firings a second that one CPU can see for longer than a moment. */
uint64_t sampler_highest_rate(const struct sampler *sampler, int index);

/*
 * Opens the events, disabled. `cells` is zeroed memory that the programs see too, and that outlives
 * the sampler; a probe's cell is cells[index * os_cpu_limit() + cpu].
 */
bool sampler_open(struct sampler *sampler, struct sampler_cell *cells, GError **error);

/* The descriptor must stay open until sampler_stop(), for CPUs that come online later. */
bool sampler_attach(struct sampler *sampler, int index, int program_fd, GError **error);

/* Fails, naming the probe, if there are more probes than counters. */
bool sampler_start(struct sampler *sampler, GError **error);

/* After sampler_open(): becomes readable when sampling has failed. sampler_stop() then says why. */
int sampler_failure_fd(const struct sampler *sampler);

/* No probe fires after this. False if sampling failed since the start; the account still stands. */
bool sampler_stop(struct sampler *sampler, GError **error);

/* One probe's account, summed over CPUs. A clock's covers both modes. */
struct sampler_account {
    const char *label;
    uint64_t count;
    uint64_t events;
    bool events_known; /* false if a counter could not be read */
    uint64_t firings;
    uint64_t periods;     /* the sum of the firings' weights */
    uint64_t repaired;    /* periods whose firing was skipped, credited to the next */
    uint64_t lengthened;  /* periods that the governor merged into longer ones */
    uint64_t undelivered; /* periods counted after the last firing, and so credited to none */
    uint64_t longest_period;
    uint64_t throttled_ns;
    bool throttled_known;  /* false if the kernel dropped its records of throttling */
    uint64_t unwatched_ns; /* at most this long passed before CPUs that came online were noticed */
    bool is_clock;
    bool is_hardware;
};

int sampler_probe_count(const struct sampler *sampler);
struct sampler_account sampler_account(const struct sampler *sampler, int index);

/*
 * What the user must be told, as an array of lines for diagnose(): one for each probe whose numbers
 * need a word, and one if the kernel lowered its sample rate. Usually empty. Unref it.
 */
GPtrArray *sampler_notices(const struct sampler *sampler);

/* The table of -x cpcstats, ending in a newline. Free with g_free. */
char *sampler_statistics(const struct sampler *sampler);
